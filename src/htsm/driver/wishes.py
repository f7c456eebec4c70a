"""A further question: what does the writer want? This kind, one of its `lookalikes`, or a delay?

A plan can only call a message a request for the kind, a question or small talk. So a small model takes a story that
ends in a request for small talk, and a wish for an exchange for a refund. With a name for each other wish, it errs
far less.
"""

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any, TypeVar

from htsm.driver import prompt
from htsm.driver.asking import Asker
from htsm.driver.choices import object_schema, one_of
from htsm.driver.examples import kinds_to_create, recalling, requests_for, spoken_answer
from htsm.driver.protocol import BadReply, ChatMessage
from htsm.driver.words import spoken, with_article, words_of
from htsm.environment.definition import Environment, ObjectType
from htsm.text import listed

T = TypeVar("T")
_TASK = "Say what the writer wants now, as JSON."


def has_lookalikes(environment: Environment) -> bool:
    return any(declared.lookalikes for declared in kinds_to_create(environment).values())


def spread(groups: Sequence[Sequence[T]]) -> list[T]:
    """All the items, with those of each group evenly spaced. So any part of the list has a share of each."""
    places = sorted(
        ((n + 0.5) / len(group), at, n) for at, group in enumerate(groups) for n in range(len(group))
    )
    return [groups[at][n] for _, at, n in places]


def _question(text: str) -> str:
    return f'"{text}"\nWhat does the writer want?'


def _shown(examples: Sequence[tuple[str, str]], room: int) -> list[ChatMessage]:
    """As many as fit, counted from the end."""
    exchanges = [
        prompt.exchange(_question(prompt.cut(text, room // 4)), {"wants": wish})[::-1]
        for text, wish in reversed(examples)
    ]
    return prompt.fitting(exchanges, room)[::-1]


def _examples(kinds: dict[str, ObjectType]) -> list[tuple[str, str]]:
    """They end with a lookalike, since a small model leans towards what it saw last."""
    requests = spread(
        [[(each.text, spoken(kind)) for each in requests_for(kind, it)] for kind, it in kinds.items()]
    )
    others = spread(
        [[(text, wish) for text in texts] for it in kinds.values() for wish, texts in it.lookalikes.items()]
    )
    return [others[0], *spread([others[1:], requests])][::-1]


def _answers(kind: str, declared: ObjectType, asked: Sequence[str]) -> list[tuple[str, str]]:
    """What may follow our question: an answer, or a turn to something else."""
    value = spoken_answer(declared, asked)
    answers = [
        (text, spoken(kind))
        for text in (f"Sorry, it is {value}.", f"I have checked, and it was {value}, thank you")
    ]
    others = [(texts[0], wish) for wish, texts in declared.lookalikes.items()][-2:]
    return [(recalling(kind, asked) + text, wish) for text, wish in spread([answers, others])]


def wanted_kind(
    asker: Asker, environment: Environment, text: str, kind: str = "", asked: Sequence[str] = ()
) -> str | None:
    """The kind that the model takes `text` to ask for, or None for a lookalike.

    `asked` are the fields of `kind` that `text` may be an answer about.
    """
    kinds = kinds_to_create(environment)
    offered: dict[str, str | None] = dict.fromkeys(wish for it in kinds.values() for wish in it.lookalikes)
    offered |= {spoken(each): each for each in kinds}
    examples = _examples(kinds) + (_answers(kind, environment.types[kind], asked) if asked else [])

    def messages(room: int) -> list[ChatMessage]:
        meanings = [f"{spoken(each)}: {it.description}" for each, it in kinds.items() if it.description]
        task = "\n".join([_TASK, *meanings])
        opening = prompt.system(prompt.cut(task, room // 5), environment.config.model.instructions)
        lead = recalling(kind, asked) if asked else ""
        last = prompt.user(_question(lead + prompt.cut(text, room // 2)))
        return [opening, *_shown(examples, room - prompt.size([opening, last])), last]

    return offered[_ask(asker, messages, list(offered))]


def wants_a_delay(asker: Asker, kind: str, declared: ObjectType, text: str) -> bool:
    """Whether a request for a new object says not to apply its `then` yet.

    Asked only for a yes or a no, a model says yes to most mail that tells a story.
    """
    wish, noun, verb = spoken(kind), with_article(spoken(kind)), spoken(declared.then)
    delay = "delay" if wish != "delay" else "pause"
    own = cycle(each.text for each in requests_for(kind, declared))
    examples = (
        (f"Start {noun}, but do not {verb} it yet", delay),
        (f"I want {noun}. Don't phone me about it.", wish),
        (next(own), wish),
        (f"Draft {noun} for me and hold it until I say so", delay),
        (f"{next(own)} But please wait until I have checked.", delay),
        (f"No need for a letter, just {noun} please", wish),
        (next(own), wish),
        (f"{next(own)} Don't go ahead with it before Monday.", delay),
        (f"Note down {noun}. There is no need to {verb} it.", delay),
    )

    def messages(room: int) -> list[ChatMessage]:
        opening, last = prompt.system(_TASK), prompt.user(_question(prompt.cut(text, room // 2)))
        return [opening, *_shown(examples, room - prompt.size([opening, last])), last]

    return _ask(asker, messages, [wish, delay]) == delay


def _ask(asker: Asker, messages: Callable[[int], list[ChatMessage]], offered: list[str]) -> str:
    def read(given: dict[str, Any]) -> str:
        said = str(given.get("wants"))
        for wish in sorted(offered, key=lambda each: each != said):
            if wish == said or words_of(wish) == words_of(said) != []:
                return wish
        raise BadReply(f'"wants" must be one of: {listed(map(repr, offered), "or", 60)}.')

    return asker.ask(messages, object_schema({"wants": one_of(offered)}), read)
