"""The second question, which comes before a change: what would you reply to these words?

A small model takes "Is it closed?" and "Don't close it" for "Close it" too often to be believed once. Asked in
another way it errs in other places, and a change is made only if both answers agree.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from htsm.driver import prompt
from htsm.driver.asking import Asker
from htsm.driver.choices import Sort, Step, object_schema, one_of, verbs_of, words_for
from htsm.driver.examples import Shown, kinds_to_create, plans, recalling, spoken_answer
from htsm.driver.planning import MOST_EXAMPLES
from htsm.driver.protocol import BadReply, ChatMessage
from htsm.driver.words import FILLER, after_greeting, spoken, words_of
from htsm.environment.definition import Environment, ObjectType
from htsm.text import listed

Intent = tuple[Sort, str]
"""A sort of step, with its verb or kind if it has one."""

_QUESTIONS = {
    word: f"{word.capitalize()}? Let me look" for word in ("is", "what", "who", "has", "how", "will")
}
_REPLIES: dict[Sort, str] = {
    "set": "OK, change",
    "tell": "OK, tell",
    "leave": "No, I won't",
    "thanks": "You are welcome",
    "other": "Hello",
}


def intent_of(step: Step) -> Intent:
    sort: Sort = "tell" if step.sort == "delegate" else step.sort
    return sort, {"do": step.verb, "create": step.kind}.get(sort, "")


def is_spelt_out(environment: Environment, step: Step, request: str, *values: object) -> bool:
    """Whether the request has no word but the step's own, and so nothing that a second question could weigh."""
    verbs = words_for(environment, step.sort) if step.sort in ("set", "create") else []
    own = words_of(" ".join(map(str, [*verbs, *values, step.verb if step.sort != "create" else ""])))
    words = [word for word in words_of(request) if word != "please"]
    opens_with_verb = bool(words) and words[0] in (*verbs, *words_of(step.verb)[: step.sort != "create"])
    return opens_with_verb and "?" not in request and set(words) <= FILLER | set(own)


def _reply(intent: Intent) -> str:
    sort, meaning = intent
    return {"do": f"OK, {spoken(meaning)}", "create": f"OK, new {spoken(meaning)}"}.get(sort) or _REPLIES[
        sort
    ]


def _example(shown: Shown) -> list[ChatMessage]:
    question = _QUESTIONS.get(shown.steps[0]["verb"], _QUESTIONS["what"])
    reply = question if shown.sort == "show" else _reply((shown.sort, shown.meaning))
    return prompt.exchange(shown.request, {"reply": shown.reply or reply})


def _after_a_question(
    environment: Environment, kind: str, asked: Sequence[str]
) -> tuple[str, list[ChatMessage]]:
    """Words that recall our question, and examples of what may follow them."""
    lead, accepted = recalling(kind, asked), _reply(("create", kind))
    value = spoken_answer(environment.types.get(kind) or ObjectType(), asked)
    examples = (
        ("I will look it up in 2 days", _REPLIES["other"]),
        (f"Sorry, it is {value}.", accepted),
        ("Don't bother, it can wait 6 months", _REPLIES["leave"]),
        (f"Thanks for asking. They told me {value}", accepted),
        ("Will it take more than 14 days?", _QUESTIONS["will"]),
        ("Never mind about the 20", _REPLIES["leave"]),
        (f"I have checked, and it was {value}, thank you", accepted),
    )
    return lead, [each for text, reply in examples for each in prompt.exchange(lead + text, {"reply": reply})]


def second_opinion(
    asker: Asker, environment: Environment, text: str, planned: Intent, asked: Sequence[str] = ()
) -> Intent:
    """What the model takes `text` to ask for. It is not told what was `planned`, which only has to be on offer.

    `asked` are the fields of the planned kind that `text` may be an answer about.
    """
    lead, answers = _after_a_question(environment, planned[1], asked) if asked else ("", [])
    intents: list[Intent] = [(sort, "") for sort in _REPLIES]
    intents += [("do", verb) for verb in verbs_of(environment)]
    intents += [("create", kind) for kind in kinds_to_create(environment)]
    offered: dict[str, Intent] = dict.fromkeys(_QUESTIONS.values(), ("show", ""))
    shown = [each for each in plans(environment, MOST_EXAMPLES) if len(each.steps) == 1]
    offered["OK, set"] = ("set", "")
    offered |= {each.reply: (each.sort, "") for each in shown if each.reply}
    offered |= {_reply(intent): intent for intent in (*intents[:200], planned)}

    def messages(text: str, room: int) -> list[ChatMessage]:
        meanings = [
            f"{spoken(name)}: {description}"
            for kind, declared in environment.types.items()
            for name, description in ((kind, declared.description), *declared.verb_descriptions.items())
            if description
        ]
        opening = prompt.system(
            "You work at a help desk. Reply to each message, as JSON.",
            prompt.cut("\n".join(meanings), room // 5),
        )
        last = prompt.user(lead + prompt.cut(text, room // 2))
        rest = [*prompt.fitting([answers], room - prompt.size([opening, last])), last]
        examples = [_example(each) for each in shown]
        return [opening, *prompt.fitting(examples, room - prompt.size([opening, *rest])), *rest]

    def read(given: dict[str, Any]) -> str:
        said = words_of(str(given.get("reply")))
        for reply in offered:
            if words_of(reply) == said:
                return reply
        raise BadReply(f"The reply must be one of: {listed(map(repr, offered), 'or', 60)}.")

    schema = object_schema({"reply": one_of(offered)})
    reply = asker.ask(partial(messages, text), schema, read)
    # A model returns a greeting whatever follows it, so it is asked again about the rest.
    if reply == _REPLIES["other"] and (rest := after_greeting(text)):
        reply = asker.ask(partial(messages, rest), schema, read)
    return offered[reply]
