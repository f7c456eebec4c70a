"""Saying why work is held, and what would release it."""

from msgspec.structs import replace

from htsm.core.draft import Draft
from htsm.core.holds.placing import parts_of
from htsm.core.inputs import BeginCall, Mint, Role
from htsm.core.names.grounding import is_like_id
from htsm.core.names.spelling import implied_kind
from htsm.core.names.suggestions import suggest
from htsm.core.outcome import Outcome
from htsm.core.waiting import (
    ApprovalHold,
    CallApprovalHold,
    Hold,
    OutcomeHold,
    PointerHold,
    QuestionHold,
    QueueHold,
    StalledHold,
    pointers_of,
    watched_by,
)
from htsm.remedies import Advice, Blank, Remedy, one_of, remedy
from htsm.text import brief, listed, nearest
from htsm.wire.ids import is_id, kind_of, matches

_POINTERS_EXPLAINED = 5
RAN_SEVERAL_TIMES = "This call has run more than once, and it happened if any of those runs did"
_TEMPLATES_OFFERED = 3


def explain(draft: Draft, hold: Hold, reader: Role, whole: bool = False) -> Outcome:
    """The answer for held work, worded for a reader in the given role. `whole` cuts nothing that is to be approved."""
    n = hold.n
    deny = [remedy("deny", n=n, reason=Blank("REASON"))] if reader == "operator" else []
    if isinstance(hold, OutcomeHold):
        check = (
            how_to_resolve(n)
            if deny
            else "It began, and nobody knows how it ended. The operator has to check."
        )
        runs = f" {RAN_SEVERAL_TIMES}." if deny and hold.detail.endswith(RAN_SEVERAL_TIMES) else ""
        return _held(hold, "outcome_unknown", Advice(check, runs))
    if isinstance(hold, QuestionHold):
        how = Advice(" For them, you can use ", one_of(remedy("approve", n=n), *deny), ".") if deny else ""
        return _held(
            hold,
            "confirm",
            Advice(f"Held as {n} for the user's yes to: {hold.question}", how),
            id=next(iter(watched_by(hold)), None),
        )
    if isinstance(hold, ApprovalHold | CallApprovalHold):
        detail = (
            " ".join(detail_for(hold, reader).split("\n")) if whole else brief(detail_for(hold, reader), 2000)
        )
        what = f"Held as {n} for the operator's approval. {detail.rstrip('.')}. "
        how = one_of(remedy("approve", n=n), *deny) if deny else Advice("There is no need to ask again")
        if reader == "rule":
            # Whoever set the rule off reads this, and may be the operator.
            how = Advice("The operator can allow it with ", remedy("approve", n=n))
        return _held(hold, "approval", Advice(what, how, "."), id=next(iter(watched_by(hold)), None))
    if isinstance(hold, StalledHold):
        what = f"Held as {n}, since a rule's step cannot be done now: {hold.summary}. {hold.detail}"
        how = Advice(" ", remedy("retry", n=n), " tries again, and ", remedy("deny", n=n), " gives it up.")
        return _held(hold, "stalled", Advice(what, how if deny else ""), id=hold.author.about)
    if isinstance(hold, QueueHold):
        text = f"Held as {n}, behind earlier work on the same target ({hold.behind}). It runs when that one ends."
        return _held(hold, "queued", Advice(text, also=deny))

    near = {pointer: suggest(draft, pointer) for pointer in hold.pointers[:_POINTERS_EXPLAINED]}
    suggestions = tuple(dict.fromkeys(id for ids in near.values() for id in ids))
    text = f"Held as {n}: {listed(hold.pointers)} {'is' if len(hold.pointers) == 1 else 'are'} not known."
    if suggestions:
        text += f" Did you mean {listed(suggestions, 'or')}?"
    hidden = next((id for id in hold.pointers if draft.hides(id) and draft.object(id)), None)
    if hidden and reader == "operator":
        show = remedy("bind", {"thread": hold.author.thread}, name=hidden, id=hidden)
        by_guard = kind_of(hidden) in draft.environment.read_guards
        how = Advice(" by its type's `read`") if by_guard else Advice(". ", show, " shows it there")
        advice = Advice(f"Held as {n}: {hidden} exists, but is hidden from its thread", how, ".", also=deny)
    elif reader in ("trusted", "sender"):
        advice = Advice(text, _nearly_trusted(draft, hold), _for_a_sender(hold))
    else:
        first, *others = near
        if reader == "model" and is_like_id(draft, first):
            ways = _for_a_model(draft, first)
        elif reader == "rule" and hold.author.may_have_invented(first) and is_like_id(draft, first):
            ways = Advice(" It waits for the operator.")
        else:
            by_mail = (
                ["mail that introduces the ID"]
                if is_id(first) and not hold.author.may_have_invented(first)
                else []
            )
            ways = Advice(" Release it with ", one_of(*_ways(draft, hold, first, reader), *by_mail), ".")
        unmentioned = [way for pointer in others for way in _ways(draft, hold, pointer, reader)]
        likely = [remedy("bind", name=pointer, id=id) for pointer, ids in near.items() for id in ids]
        advice = Advice(text, _nearly_trusted(draft, hold), ways, also=unmentioned + deny)
        # A near match comes first: minting a mistyped ID is seldom what anyone wants.
        advice = Advice(advice.text, also=[*likely, *advice.remedies])
    return _held(hold, "unresolved", advice, suggestions=suggestions)


def detail_for(hold: Hold, reader: Role) -> str:
    """After its first line, a tool call's detail has what its rules read, which may be anyone's."""
    is_private = isinstance(hold.work, BeginCall) and reader != "operator"
    return hold.detail.partition("\n")[0] if is_private else hold.detail


def how_to_resolve(n: int) -> Advice:
    ways = one_of(remedy("resolve", n=n, ending="happened"), remedy("resolve", n=n, ending="failed"))
    return Advice(
        "This write began, and nobody knows how it ended. Look in the tool's own records, then use ",
        ways,
        ".",
    )


def _held(
    hold: Hold, code: str, advice: Advice, id: str | None = None, suggestions: tuple[str, ...] = ()
) -> Outcome:
    return Outcome(
        "held", advice.text, code, id,
        n=hold.n, pointers=pointers_of(hold), suggestions=suggestions, remedies=advice.remedies,
    )  # fmt: skip


def _for_a_model(draft: Draft, pointer: str) -> Advice:
    """A model's unknown ID is a slip or an invention, so it is pointed to what exists."""
    kind = implied_kind(pointer, draft.kinds())
    looks = [remedy("list", kind=kind) if kind in draft.kinds() else remedy("list")]
    if is_id(pointer) and any(matches(pattern, pointer) for pattern in draft.environment.routes):
        looks.append(remedy("send", id=pointer, action="QUERY"))
    bind = remedy("bind", name=pointer, id=Blank("ID"))
    return Advice(
        " Look it up with ", one_of(*looks), ". If you meant another object, say so with ", bind, "."
    )


def _ways(draft: Draft, hold: PointerHold, pointer: str, reader: Role) -> list[Remedy]:
    """The commands that make one pointer real, the likeliest first."""
    implied = implied_kind(pointer, draft.kinds())
    kind = _wanted_kind(draft, hold, pointer) or implied
    bind = remedy("bind", name=pointer, id=Blank("ID"))
    route = [remedy("route", id=pointer)] if is_id(pointer) and reader == "operator" else []
    # Minting a machine would make an object that nobody runs.
    if is_id(pointer) and "MACHINE" in (kind, implied):
        return [*route, bind]
    templates = draft.config.spawn.templates
    has_template = (implied or "").lower() in map(str.lower, templates)
    if not is_id(pointer) and (kind == "MACHINE" or (has_template and kind == implied)):
        if has_template:
            return [remedy("spawn", name=pointer), bind]
        named = [_spawn_from(pointer, template) for template in list(templates)[:_TEMPLATES_OFFERED]]
        return [bind, *(named or [remedy("spawn", name=pointer)] * (reader == "operator"))]
    if reader == "model" and is_like_id(draft, pointer):
        return [bind]
    return [remedy("mint", {} if kind == implied else {"kind": kind}, name=pointer), bind, *route]


def _spawn_from(pointer: str, template: str) -> Remedy:
    typed = remedy("spawn", {"from": template}, name=pointer)
    return replace(typed, arguments={"name": pointer, "template": template})


def _wanted_kind(draft: Draft, hold: PointerHold, pointer: str) -> str | None:
    """The declared kind of a field that the pointer is to fill. An object of any other would be refused there."""
    for action in parts_of(hold.work)[0]:
        target = hold.resolved_ids.get(action.target)
        owner = kind_of(target) if target else implied_kind(action.target, draft.kinds())
        declared = draft.environment.types.get(
            (isinstance(hold.work, Mint) and hold.work.kind) or owner or ""
        )
        for name in declared.references.intersection(action.fields) if declared else ():
            value = action.fields[name]
            if declared and pointer in (value if isinstance(value, list) else [value]):
                return "".join(declared.fields[name])
    return None


def _nearly_trusted(draft: Draft, hold: Hold) -> str:
    """A hint for a sender whose name looks like a slip for a trusted one."""
    sender = hold.author.name
    meant = nearest(sender, draft.config.trusted, 0.75) if hold.author.role == "sender" else None
    if meant and meant != sender and "#" not in meant:
        return f" {sender} is not a trusted sender, as {meant} is, so it cannot introduce an ID."
    return ""


def _for_a_sender(hold: PointerHold) -> str:
    """A sender has no commands, so it is told what it can do by mail."""
    if set(hold.queued_targets) <= set(hold.pointers):
        then = "To go on now, send it again with a known ID."
    else:
        then = "Until then, your later mail about the same object waits behind it."
    return f" It runs if the operator mints or binds the name. {then}"
