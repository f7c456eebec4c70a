"""Applying `read` to what reaches a thread beside any call's reply, such as an MCP server's resources and logs."""

import re
from itertools import product
from typing import Any

from htsm.core.calls.accounting import Accounts, is_asked_of
from htsm.core.calls.addresses import words_in_arguments
from htsm.core.calls.answers import MustFetch
from htsm.core.calls.grounding import may_read
from htsm.core.calls.hiding import Sieve
from htsm.core.calls.keys import EVERYTHING, subject_of
from htsm.core.calls.knowledge import Knowledge
from htsm.core.calls.recognising import Unreadable, guarded_kinds
from htsm.core.calls.storing import parsed
from htsm.core.calls.wrappings import Unwrapped
from htsm.core.draft import Draft
from htsm.core.inputs import Author, LookUps, Reply
from htsm.environment.tools import Tool
from htsm.runtime.runtime import Runtime

_LABEL = re.compile("(?:event_)?(?:kind|type)|event|name|tool_name|tool_call_id")


def screened(runtime: Runtime, thread: str, value: Any, attached: tuple[Any, ...] = ()) -> Any:
    """The JSON value without its hidden rows, or None if it must be withheld. Nothing is looked up or stored."""
    return _sifted(runtime, thread, value, attached, None)


def is_plainly_readable(runtime: Runtime, thread: str, value: Any, attached: tuple[Any, ...] = ()) -> bool:
    """Whether the JSON value hides nothing, and is about no object that would first have to be looked up."""
    try:
        return bool(_sifted(runtime, thread, value, attached, {}) == value)
    except MustFetch as needed:
        with runtime.journal.read() as view:
            began = [write.n for write in view.locking_writes([EVERYTHING]) if write.thread == thread]
            stale = [view.object(fetch.id) for fetch in needed.fetches]
            # What a sub-agent has just written goes by its last owner, as in any write's own result.
            are_its_own = began and all(it and view.last_written(subject_of(it)) > min(began) for it in stale)
    return bool(are_its_own) and bool(
        _sifted(runtime, thread, value, attached, None, is_strict=False) == value
    )


def hides_nothing(runtime: Runtime, thread: str, value: Any) -> bool:
    """By what was last known. It is for a value that has just been judged with its call's result."""
    return bool(_sifted(runtime, thread, value, (), None, is_strict=False) == value)


def is_accounted_for(
    runtime: Runtime,
    thread: str,
    value: Any,
    name: str,
    args: dict[str, Any],
    is_a_tool: bool = True,
    is_content: bool = False,
) -> bool:
    """For a value that hides no known record: whether it is known whose it is, as it must be of a read's result.

    A resource, a prompt or a log, which is no tool, may have an entry under its `name` all the same.
    `is_content` is for a resource or a prompt. Like a read's result, that may be about anyone even in stock words.
    """
    with runtime.journal.read() as view:
        environment = view.environment
        if environment.config.tools.mode == "observe" or (is_a_tool and not is_asked_of(environment, name)):
            return True
        draft = Draft(view, Author("model", "model", thread), runtime.now(), runtime.entropy)
        knowledge, tool = Knowledge(draft, None), environment.entry_for(name) or Tool()
        sieve, inside = Sieve(knowledge, "", Tool(reads=True), {}, [], is_live=True), parsed(value)
        sieve.shown(Reply("returned", value), inside, False)
        parts = Unwrapped(Reply("returned", None, () if is_a_tool else (value,)), None)
        accounts = Accounts(knowledge, sieve.kinds, sieve.admits, name, tool, args, [])

        def is_old_news(each: Any) -> bool:
            return not is_content and accounts.known.has_answer(each)

        try:
            accounts.require(
                [_without_labels(inside)] if is_a_tool else parts.data, parts.extras, is_old_news
            )
        except Unreadable:
            return False
    return True


def _without_labels(chunk: Any) -> Any:
    """An event has fields that say what sort of event it is."""
    if not isinstance(chunk, dict):
        return chunk
    labels = (name for name, item in chunk.items() if _LABEL.fullmatch(name) and " " not in str(item))
    return {name: chunk[name] for name in chunk.keys() - set(labels)}


def may_name(runtime: Runtime, thread: str, requests: list[dict[str, Any]]) -> bool:
    """Whether each set of arguments names only objects known to be readable, and no other owner."""
    with runtime.journal.read() as view:
        if view.environment.config.tools.mode == "observe":
            return True
        draft = Draft(view, Author("model", "model", thread), runtime.now(), runtime.entropy)
        knowledge = Knowledge(draft, None, is_strict=True)
        for kind, given in product(guarded_kinds(draft, "", Tool(reads=True)), requests):
            keys = {word.text for word in words_in_arguments(given) if kind.is_named_by(word)}
            if not all(
                may_read(knowledge, kind.kind, key, {kind.key: key} if kind.key else {}) for key in keys
            ):
                return False
            fields = kind.renamed(given)
            # Such arguments are always text, though an owner may be a number.
            as_numbers = {name: parsed(item) for name, item in fields.items()}
            if kind.decides_by(fields) and not any(
                may_read(knowledge, kind.kind, None, each) for each in (fields, as_numbers)
            ):
                return False
    return True


def _sifted(
    runtime: Runtime,
    thread: str,
    value: Any,
    attached: tuple[Any, ...],
    looked_up: LookUps | None,
    is_strict: bool = True,
) -> Any:
    with runtime.journal.read() as view:
        if not view.environment.read_guards or view.environment.config.tools.mode == "observe":
            return value
        draft = Draft(view, Author("model", "model", thread), runtime.now(), runtime.entropy)
        sieve = Sieve(
            Knowledge(draft, looked_up, is_strict=is_strict), "", Tool(reads=True), {}, [], is_live=True
        )
        shown = sieve.shown(Reply("returned", None, (value,), attached), None, False).reply
    return None if shown is None else shown.parts[0]
