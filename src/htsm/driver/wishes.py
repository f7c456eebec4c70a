"""A further question, for kinds that list `lookalikes`: what does the writer want?

A plan can only call a message a request for the kind, a question or small talk. So a small model takes a story that
ends in a request for small talk, and a wish for an exchange for a refund. With a name for each other wish, it errs
far less.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from htsm.driver import prompt
from htsm.driver.asking import Asker
from htsm.driver.choices import object_schema, one_of
from htsm.driver.examples import kinds_to_create
from htsm.driver.protocol import BadReply, ChatMessage
from htsm.driver.words import spoken, words_of
from htsm.environment.definition import Environment, ObjectType
from htsm.text import listed

T = TypeVar("T")


def kinds_with_lookalikes(environment: Environment) -> dict[str, ObjectType]:
    return {kind: declared for kind, declared in kinds_to_create(environment).items() if declared.lookalikes}


def _spread(groups: Sequence[Sequence[T]]) -> list[T]:
    """All the items, with those of each group evenly spaced. So any part of the list has a share of each."""
    places = sorted(
        ((n + 0.5) / len(group), at, n) for at, group in enumerate(groups) for n in range(len(group))
    )
    return [groups[at][n] for _, at, n in places]


def _question(text: str) -> str:
    return f'"{text}"\nWhat does the writer want?'


def _examples(kinds: dict[str, ObjectType], room: int) -> list[ChatMessage]:
    """They end with a lookalike, since a small model leans towards what it saw last."""
    requests = _spread([[(each.text, spoken(kind)) for each in it.examples] for kind, it in kinds.items()])
    others = _spread(
        [[(text, wish) for text in texts] for it in kinds.values() for wish, texts in it.lookalikes.items()]
    )
    last_first = [others[0], *_spread([others[1:], requests])]
    exchanges = [prompt.exchange(_question(text), {"wants": wish})[::-1] for text, wish in last_first]
    return prompt.fitting(exchanges, room)[::-1]


def wanted_kind(asker: Asker, environment: Environment, text: str) -> str | None:
    """The kind that the model takes `text` to ask for, of those that have lookalikes. None for a lookalike."""
    kinds = kinds_with_lookalikes(environment)
    offered: dict[str, str | None] = {spoken(kind): kind for kind in kinds}
    offered = dict.fromkeys(wish for it in kinds.values() for wish in it.lookalikes) | offered

    def messages(room: int) -> list[ChatMessage]:
        meanings = [f"{spoken(kind)}: {it.description}" for kind, it in kinds.items() if it.description]
        task = "\n".join(["Say what the writer wants now, as JSON.", *meanings])
        opening = prompt.system(prompt.cut(task, room // 5), environment.config.model.instructions)
        last = prompt.user(_question(prompt.cut(text, room // 2)))
        return [opening, *_examples(kinds, room - prompt.size([opening, last])), last]

    def read(given: dict[str, Any]) -> str | None:
        said = words_of(str(given.get("wants")))
        for wish, kind in reversed(offered.items()):
            if words_of(wish) == said:
                return kind
        raise BadReply(f'"wants" must be one of: {listed(map(repr, offered), "or", 60)}.')

    return asker.ask(messages, object_schema({"wants": one_of(offered)}), read)
