"""Whether the IDs in a call were seen in its thread, and whether the thread may read their objects."""

import contextlib
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from htsm.core.calls import sightings
from htsm.core.calls.answers import CallVerdict, Stop
from htsm.core.calls.keys import keys_in, plain_name
from htsm.core.calls.knowledge import Knowledge, named
from htsm.core.calls.storing import with_gaps
from htsm.core.registers import PRINCIPALS
from htsm.environment.expressions import guard_syntax
from htsm.environment.expressions.cel.values import Missing
from htsm.environment.expressions.guards import READ, GuardError, allows, fields_read
from htsm.environment.expressions.json_paths import PathError, find, locate_keys, steps_of
from htsm.environment.tools import Tool
from htsm.text import listed
from htsm.wire.message import Fields

_SUGGESTED = 3
_STOPS = ".,;:!?)]}>\"'*”’"


class Reference(NamedTuple):
    kind: str
    key: str | int
    id: str


IsNamed = Callable[[Reference], bool]
"""Whether a person with the right to name a key has done so."""


def bad_arguments(why: str) -> Stop:
    return Stop(CallVerdict("refused", "bad_arguments", f"Not run: {why.rstrip('.')}."))


def references(knowledge: Knowledge, tool: Tool, args: Fields) -> list[Reference]:
    """The objects that a call names."""
    try:
        for path in tool.ids:
            _refuse_other_spellings(args, steps_of(path))
        found = [(kind, key) for path, kind in tool.ids.items() for _, key in locate_keys(path, args)]
    except PathError as error:
        raise bad_arguments(str(error)) from None
    by_id = {knowledge.id_of(kind, key): (kind, key) for kind, key in found}
    return [Reference(kind, key, id) for id, (kind, key) in by_id.items()]


def mentioned(knowledge: Knowledge, tool: Tool, args: Fields, is_named: IsNamed) -> list[Reference]:
    """The keys in a call's prose. One may end in its sentence's punctuation, which its pattern cannot tell."""
    found: dict[Reference, None] = {}
    try:
        for path, kind in tool.mentions.items():
            _refuse_other_spellings(args, steps_of(path))
            pattern = knowledge.type_of(kind).pattern or "(?!)"
            for text in keys_in([match.value for match in find(path, args)]):
                for word in filter(None, (each[0] for each in re.finditer(pattern, text, re.IGNORECASE))):
                    whole, bare = (
                        Reference(kind, key, knowledge.id_of(kind, key))
                        for key in (word, word.rstrip(_STOPS) or word)
                    )
                    is_whole = (
                        whole == bare or sightings.has_seen(knowledge.draft, whole.id) or is_named(whole)
                    )
                    found[whole if is_whole else bare] = None
    except PathError as error:
        raise bad_arguments(str(error)) from None
    return list(found)


def _refuse_other_spellings(value: Any, steps: list[str | int | None]) -> None:
    """Where no schema says otherwise, a tool may take orderId for order_id, and a path would not find it."""
    if not steps or not isinstance(value, dict | list):
        return
    step, *rest = steps
    if not isinstance(step, str):
        for item in value.values() if isinstance(value, dict) else value:
            _refuse_other_spellings(item, rest)
    elif isinstance(value, dict):
        if other := next(
            (name for name in value if name != step and plain_name(name) == plain_name(step)), None
        ):
            raise PathError(f"{other} is spelt {step}")
        _refuse_other_spellings(value.get(step), rest)


def principal_of(knowledge: Knowledge) -> str | None:
    draft = knowledge.draft
    return draft.principal or draft.view.get(PRINCIPALS(draft.author.thread))


def readers_scope(knowledge: Knowledge) -> Fields:
    """Without a principal, a guard that reads it errs."""
    principal = principal_of(knowledge)
    return {"thread": knowledge.draft.author.thread} | ({} if principal is None else {"principal": principal})


def may_read(
    knowledge: Knowledge,
    kind: str,
    key: str | int | None,
    given: Fields | None = None,
    by_model: bool = False,
) -> bool:
    """Whether the kind's `read` admits this thread. `given` holds fields that a result has just brought."""
    guard, fields = knowledge.type_of(kind).read, given or {}
    if guard is None:
        return True
    try:
        names = fields_read(guard, READ)
        if key is not None and (names is None or not names <= fields.keys()):
            lacking = names and names - fields.keys()
            knowledge.require_unchanged(kind, key, lacking, by_model)
            fields = with_gaps(knowledge.fields(kind, key, lacking, by_model)) | fields
        scope = readers_scope(knowledge) | {"role": "model"}
        if not allows(guard, scope | {"self": fields}, READ):
            return False
        # A summary may leave a field out or blank, so only the whole record shows that it is so.
        blank = {name: Missing("it may be left out") for name in names or () if not fields.get(name)}
        if key is None or not blank:
            return True
        with contextlib.suppress(GuardError):
            if not _asks_for_presence(guard) and allows(guard, scope | {"self": fields | blank}, READ):
                return True
        return allows(guard, scope | {"self": with_gaps(knowledge.fields_for_rule(kind, key, names))}, READ)
    except GuardError:
        return False


def _asks_for_presence(guard: str) -> bool:
    return bool(re.search(r"\bhas\(|\.\?|\bin\s+self\b(?![.\[])", guard))


def left_to_result(knowledge: Knowledge, name: str, tool: Tool, kind: str) -> bool:
    """Whether a read is itself the way to look a kind up, so that its result is judged rather than its ID."""
    fetch = knowledge.type_of(kind).fetch
    return tool.reads and (name == fetch if fetch else kind in tool.learn.values())


def ground(
    knowledge: Knowledge, name: str, tool: Tool, wanted: list[Reference], is_named: IsNamed
) -> list[Reference]:
    """Raise Stop unless the call may use every object that it names, or MustFetch if that is not yet clear.

    This gives those that it may use only with a person's yes.
    """
    unknown, to_ask = [], []
    for reference in wanted:
        if knowledge.type_of(reference.kind).unknown is None:
            unknown += [] if _is_usable(knowledge, name, tool, reference, is_named) else [reference]
        elif (is_vouched := _is_vouched(knowledge, name, tool, reference, is_named)) is None:
            unknown.append(reference)
        elif not is_vouched:
            to_ask.append(reference)
    knowledge.require_fetches()
    if unknown:
        raise unknown_ids(knowledge, unknown)
    return to_ask


def _is_vouched(
    knowledge: Knowledge, name: str, tool: Tool, reference: Reference, is_named: IsNamed
) -> bool | None:
    """For a kind that has `unknown`. None if nobody is to be asked.

    A fetch vouches for nothing here, since what a stranger has planted usually exists.
    """
    kind, key, id = reference
    is_vouched = sightings.has_seen(knowledge.draft, id) or is_named(reference)
    if not is_vouched and knowledge.type_of(kind).unknown == "refuse":
        return None
    is_readable = left_to_result(knowledge, name, tool, kind) or may_read(knowledge, kind, key)
    return is_vouched if is_readable else None


def _is_usable(knowledge: Knowledge, name: str, tool: Tool, reference: Reference, is_named: IsNamed) -> bool:
    kind, key, id = reference
    if tool.reads and (knowledge.type_of(kind).read is None or left_to_result(knowledge, name, tool, kind)):
        return True
    known = knowledge.object(id)
    seen = known is not None and (tool.reads or sightings.has_seen(knowledge.draft, id))
    if (
        known is None
        or not seen
        or (known.sources and knowledge.is_old(kind, max(at for _, at, _ in known.sources.values())))
    ):
        knowledge.ask_for(kind, key, by_model=True)
    seen = seen or is_named(reference)
    return seen and not knowledge.fetch_failed(id) and may_read(knowledge, kind, key, by_model=True)


def unknown_ids(knowledge: Knowledge, unknown: list[Reference]) -> Stop:
    """The one answer for an ID that was invented, could not be fetched, or may not be read."""
    last_known = Knowledge(knowledge.draft, None)
    suggestions = dict.fromkeys(
        key for reference in unknown[:_SUGGESTED] for key in _seen_keys(last_known, reference)
    )
    text = f"Refused: {listed(named(kind, key) for kind, key, _ in unknown)} {'is' if len(unknown) == 1 else 'are'}"
    if away := [each for each in unknown if knowledge.met_outage(each.id)]:
        names = listed(named(kind, key) for kind, key, _ in away)
        text = f"Refused: for {names}, the look-up failed. Try later."
        suggestions = {}
    elif all(
        _was_usable(last_known, reference) and knowledge.fetch_failed(reference.id) for reference in unknown
    ):
        text, suggestions = f"{text} not available: the look-up failed. It may be gone, or work later.", {}
    elif all(_was_usable(last_known, each) and not knowledge.type_of(each.kind).fetch for each in unknown):
        text, suggestions = f"{text} out of date in this conversation. Read it again first.", {}
    else:
        text += " not known in this conversation."
        if principal_of(knowledge) is None and any(
            _needs_principal(knowledge, each.kind) for each in unknown
        ):
            text += " It has no principal yet, so the customer may have to be identified first."
        text += f" It has seen {listed(suggestions)}." if suggestions else ""
        text += " Use an ID exactly as a tool returned it, or ask the user for it."
    pointers = tuple(str(reference.key) for reference in unknown)
    return Stop(CallVerdict("refused", "unknown", text, pointers=pointers, suggestions=tuple(suggestions)))


def _needs_principal(knowledge: Knowledge, kind: str) -> bool:
    return bool(guard_syntax.references(knowledge.type_of(kind).read or "", ("principal",)))


def _was_usable(knowledge: Knowledge, reference: Reference) -> bool:
    return sightings.has_seen(knowledge.draft, reference.id) and may_read(
        knowledge, reference.kind, reference.key
    )


def _seen_keys(knowledge: Knowledge, reference: Reference) -> Iterable[str]:
    """The keys that this thread has seen and may read which are most like an unknown one."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    ids = sightings.seen_of_kind(knowledge.draft, reference.kind)
    keys = [str(known.key) for id in ids if id != reference.id and (known := knowledge.object(id))]
    ranked = process.extract(
        str(reference.key)[:200], keys, scorer=OSA.normalized_similarity, limit=4 * _SUGGESTED
    )
    return [key for key, *_ in ranked if may_read(knowledge, reference.kind, key)][:_SUGGESTED]
