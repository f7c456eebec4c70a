"""Applying grounded actions, in order, each to the memory that its target lives in."""

from msgspec import Struct
from msgspec.structs import replace

from htsm.core.draft import Draft
from htsm.core.names import spelling
from htsm.core.names.grounding import reference_fields, refuse_retired
from htsm.core.names.minting import mint
from htsm.core.outcome import Refusal
from htsm.core.records import Object
from htsm.core.rules import consequences, lifecycle
from htsm.core.rules.transitions import state_of
from htsm.remedies import Advice, Blank, remedy
from htsm.text import brief
from htsm.wire.actions import format_action
from htsm.wire.ids import is_id, kind_of
from htsm.wire.message import Action


class Approval(Struct, frozen=True):
    grant: str
    """A mark of the exact step that is allowed, so that approving it cannot let a different one through."""
    detail: str
    id: str | None = None


class ActionRunner:
    """Applies the actions of one piece of work. After a refusal, the caller must undo the draft."""

    __slots__ = ("_draft", "_minted", "_narrative", "approvals", "lines", "touched")

    def __init__(self, draft: Draft, narrative: str = "") -> None:
        self._draft = draft
        self._narrative = narrative
        self._minted: dict[str, str] = {}
        self.approvals: list[Approval] = []
        self.lines: list[str] = []
        self.touched: dict[str, Object] = {}

    def apply(self, action: Action, kind: str | None = None, new: bool = False) -> None:
        draft = self._draft
        if self._minted:
            action = self._with_minted(action)
        # A name to be minted may be spelt like an ID that is hidden from its author.
        old = draft.visible_object(action.target) if action.verb == "MINT" else draft.object(action.target)
        refuse_retired(old)
        if action.verb == "MINT" and not (old and old.owner == draft.author.name):
            result = mint(draft, action, kind, new)
            name = spelling.canonical(action.target)
            self._minted[name] = result.id
            self.lines.append(f"Minted {name} as {result.id}.")
        elif old and old.memory == "inventory":
            result = self._act_on_own(old, action)
        else:
            result = self._take_news(old or draft.introduce(action.target, "cache", "trusted"), action)
        self.touched[result.id] = result

    def _with_minted(self, action: Action) -> Action:
        """Replace each name that an earlier action of this same work has minted with its new ID."""
        minted, target = self._minted, action.target
        if action.verb == "MINT":
            kind = spelling.implied_kind(target, self._draft.kinds())
        else:
            target = minted.get(spelling.canonical(target), target)
            kind = kind_of(target)
        links = reference_fields(self._draft, kind, action)
        ids = {
            name: minted.get(spelling.canonical(action.fields[name]), action.fields[name]) for name in links
        }
        return replace(action, target=target, fields=action.fields | ids)

    def _act_on_own(self, old: Object, action: Action) -> Object:
        new, to_approve = lifecycle.apply(self._draft, old, action, self._narrative)
        if to_approve:
            values = format_action(Action(to_approve.on or "", old.id, new.fields))
            grant = f"{len(self.lines)}:{to_approve.on}:{state_of(old)}:{state_of(new)}"
            self.approvals.append(Approval(grant, f"From {state_of(old)}: {values}", old.id))
        self._describe(old, new, action)
        return new

    def _take_news(self, old: Object, action: Action) -> Object:
        draft = self._draft
        if old.memory == "cache":
            _check_may_report(draft, old)
        elif action.verb == "RETIRE":
            raise Refusal("forbidden", f"{old.id} is this machine, and cannot be retired.", id=old.id)
        new = lifecycle.record_action(draft, old, action.verb, action.fields)
        if draft.environment.reactions:
            consequences.react(draft, old, new, action, self._narrative)
        self._describe(old, new, action)
        return new

    def _describe(self, old: Object, new: Object, action: Action) -> None:
        status = new.fields.get("status")
        if new.retired:
            self.lines.append(f"{new.id} is retired.")
        elif status != old.fields.get("status") and not (new.memory == "self" and self._draft.restricted):
            self.lines.append(f"{new.id} is now {brief(str(status), 60)}.")
        else:
            self.lines.append(f"{action.verb} {new.id} applied.")


def _check_may_report(draft: Draft, target: Object) -> None:
    author, id = draft.author, target.id
    if author.role == "trusted":
        return
    if author.role != "sender":
        why = f"{id} is an outside object, and only mail changes the cache."
        ask = Advice(" To ask its owner, use ", remedy("send", id=id, action=Blank("VERB")), ".")
        raise Refusal("not_owned", Advice(why, ask if is_id(id) else ""), id=id)
    if author.by_model:
        raise Refusal(
            "forbidden",
            f"A model's mail reports on nothing, and {id} is not in this machine's inventory. "
            f"Act on {draft.view.identity} or one of its objects, and name {id} in a field or the narrative.",
            id=id,
        )
    if author.name not in (id, target.owner):
        raise Refusal(
            "forbidden", f"{author.name} may report only on itself and on what it owns, not on {id}.", id=id
        )
