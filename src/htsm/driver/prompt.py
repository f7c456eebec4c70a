"""A step's prompt: examples, the packet, the candidates, the message in hand and the last few steps."""

import json
from collections.abc import Sequence
from typing import Any

from htsm.continuity.packet import clip, tokens
from htsm.core.records import Mail
from htsm.core.turns import TurnProgress
from htsm.driver.candidates import Candidates
from htsm.driver.choices import word_for
from htsm.driver.examples import MODEL_AUTHOR, Example
from htsm.driver.protocol import ChatMessage
from htsm.environment.definition import Environment, ObjectType
from htsm.wire.ids import kind_of

CLOSING = "(Now conclude with your reply to the sender. An empty text sends nothing.)"
_STEPS_IN_FULL = 4
_TOKENS_A_MESSAGE = 4
_INSTRUCTIONS = """\
You operate a machine. Answer each request with one step, as JSON. Copy names from the request or from the \
known things; write any other name as {"other": NAME}. Never swap an unknown thing for a similar one.
Set "more" to true to see the result and take another step.
Besides the steps in the examples there are these, where offered: \
search (text); bind (target) when a held name meant a known thing; \
delegate (to, action, fields, that) to ask an outside object's owner to act; \
remember (surface, text); conclude (text), which ends your turn and is your reply."""


def size(messages: Sequence[ChatMessage]) -> int:
    return sum(tokens(message["content"]) + _TOKENS_A_MESSAGE for message in messages)


def user(text: str) -> ChatMessage:
    return {"role": "user", "content": text}


def assistant(reply: dict[str, Any]) -> ChatMessage:
    return {"role": "assistant", "content": json.dumps(reply, ensure_ascii=False)}


def _rules(kind: str, declared: ObjectType) -> str:
    """A server does not show the schema to the model, so this is where it learns the verbs."""
    verbs = {
        f"{rule.on} when {' or '.join(rule.sources) or 'in any state'}".lower(): None
        for rule in declared.transitions
        if rule.on and MODEL_AUTHOR.fits(rule.by)
    }
    fields = f" has {', '.join(declared.fields)}" if declared.fields else ""
    return f"A {kind.lower()}{fields}. {'Verbs: ' + ', '.join(verbs) + '.' if verbs else ''}".strip()


def opening(environment: Environment) -> ChatMessage:
    kinds = "\n".join(_rules(kind, declared) for kind, declared in environment.types.items())
    rules = _cut(kinds, environment.config.model.context // 8)
    parts = (_INSTRUCTIONS, rules, environment.config.model.instructions)
    return {"role": "system", "content": "\n\n".join(filter(None, parts))}


def unknown(name: str, suggestions: Sequence[str]) -> str:
    similar = f" Different things with similar names: {', '.join(suggestions)}." if suggestions else ""
    return f"{name} is not known, so the step waits.{similar}"


def _heading(sender: str | None) -> str:
    return f"Request from {sender}: " if sender else "Request: "


def shown(environment: Environment, example: Example) -> list[ChatMessage]:
    """An example as chat messages."""
    messages = [
        user(_heading(example.sender) + example.request),
        assistant({"step": example.step, "more": False}),
    ]
    name, verb = example.step.get("target") or example.step.get("to", ""), example.step["verb"]
    if example.missing:
        result = f"held. {unknown(name, [f'late {name.split()[-1]}'])}"
        text = f"I do not know {name}."
    elif example.refused:
        result = f"refused. {example.kind}#w4k8zp is PARKED; it allows RESUME and DROP."
        text = f"I cannot {verb} {name} now."
    elif example.sender:
        result = f"done. {verb.upper()} {example.kind}#r5n1vd applied.\n{CLOSING}"
        text = f"As you asked, {name} has been dealt with."
    else:
        return messages
    step = {"verb": word_for(environment, "reply")[0], "text": text}
    return [*messages, user(f"Result: {result}"), assistant({"step": step, "more": False})]


def fitting(environment: Environment, examples: Sequence[Example], room: int) -> list[Example]:
    """As many examples from the start as there is room for."""
    for count, example in enumerate(examples):
        room -= size(shown(environment, example))
        if room < 0:
            return list(examples[:count])
    return list(examples)


def state(packet: str, candidates: Candidates) -> list[ChatMessage]:
    """The packet and the candidates, as a separate exchange: beside the request they distract a small model."""
    groups: dict[str, list[str]] = {}
    for each in candidates.all:
        groups.setdefault(f"{each.status} {kind_of(each.id)}".strip().lower(), []).append(each.handle)
    lines = [f"{sort}: {', '.join(handles)}" for sort, handles in sorted(groups.items())]
    heading = "Known things:" if candidates.complete else "Some known things (search finds others):"
    text = "\n".join(
        ["The examples are over. This is the real machine.", packet, heading, *(lines or ["none"])]
    )
    return [user(text), {"role": "assistant", "content": "OK"}]


def request_of(mail: Mail) -> str:
    applied = f"Its actions ({mail.outcome}, do not repeat them): {mail.summary}\n" if mail.summary else ""
    return f"{applied}{mail.narrative}".strip()


def work(request: str, sender: str | None, progress: TurnProgress, room: int) -> list[ChatMessage]:
    """The message in hand and the steps taken. `room` is the tokens that any one text may take."""
    full = min(_STEPS_IN_FULL, progress.count - progress.compacted, len(progress.last))
    earlier, recent = progress.last[: len(progress.last) - full], progress.last[len(progress.last) - full :]
    text = _heading(sender) + _cut(request, room)
    lines = [f"- {taken.outcome}: {clip(taken.command, 90)}" for taken in earlier]
    while lines and tokens("\n".join(lines)) > room // 2:
        del lines[0]
    if progress.count > full:
        text += "\n".join([f"\n\nYou have taken {progress.count - full} steps before, ending with:", *lines])
    messages = [user(text)]
    for taken in recent:
        messages += [assistant(taken.reply), user(f"Result: {taken.outcome}. {_cut(taken.text, room // 2)}")]
    return messages


def with_note(messages: list[ChatMessage], note: str) -> list[ChatMessage]:
    """Append a note to the last message, because some chat templates refuse two user messages in a row."""
    return [*messages[:-1], user(f"{messages[-1]['content']}\n{note}")] if note else messages


def _cut(text: str, room: int) -> str:
    if tokens(text) <= room:
        return text
    kept = len(text) * room // tokens(text)
    return f"{text[:kept]} [{len(text) - kept} more characters were cut: do not guess them]"
