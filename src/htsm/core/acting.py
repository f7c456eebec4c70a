"""Applying grounded actions, in order, each to the memory that its target lives in."""

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from htsm.core.draft import Draft
from htsm.core.inputs import Send
from htsm.core.names import spelling
from htsm.core.names.grounding import refuse_retired, with_references
from htsm.core.names.minting import mint
from htsm.core.outcome import Refusal
from htsm.core.records import Object
from htsm.core.retry_keys import digest
from htsm.core.rules import consequences, lifecycle
from htsm.core.rules.transitions import state_of
from htsm.environment.expressions.templates import placeholders
from htsm.remedies import Advice, Blank, remedy
from htsm.text import brief
from htsm.wire.actions import format_action
from htsm.wire.ids import is_id, kind_of
from htsm.wire.message import Action

_LONG_VALUE = 100


class Approval(Struct, frozen=True):
    grant: str
    """A mark of the exact step that is allowed, so that approving it cannot let a different one through."""
    detail: str
    id: str | None = None
    subject: object = None
    """What would be done, as a value that is the same for a repeat however that is worded."""
    denied: str | None = None
    """The verb that follows a denial."""
    sender: str | None = None
    """If it is a sender who is asked, and not the operator. `detail` is then the question."""


def in_full(action: Action) -> str:
    """An action for the approver. Long values come last, so that none can push another out of sight."""
    fields = sorted(action.fields.items(), key=lambda field: len(repr(field[1])) > _LONG_VALUE)
    return format_action(replace(action, fields=dict(fields)))


class ActionRunner(Struct):
    """Applies the actions of one piece of work. After a refusal, the caller must undo the draft."""

    _draft: Draft
    _narrative: str = ""
    _minted: dict[str, str] = {}
    approvals: list[Approval] = []
    lines: list[str] = []
    touched: dict[str, Object] = {}

    def apply(self, action: Action, kind: str | None = None, new: bool = False) -> None:
        draft = self._draft
        if self._minted:
            action = self._with_minted(action)
        # A name to be minted may be spelt like an ID that is hidden from its author.
        old = draft.visible_object(action.target) if action.verb == "MINT" else draft.object(action.target)
        refuse_retired(old)
        status = old and old.fields.get("status")
        if action.verb == "MINT" and not (old and old.owner == draft.author.name):
            result = mint(draft, action, kind, new)
            name = spelling.canonical(action.target)
            self._minted[name] = result.id
            self.lines.append(f"Minted {name} as {result.id}.")
        elif old and old.memory == "inventory":
            result = self._act_on_own(old, action)
            self._describe(status, result, action)
        else:
            result = self._take_news(old or draft.introduce(action.target, "cache", "trusted"), action)
            self._describe(status, result, action)
        self.touched[result.id] = result

    def with_minted_in(self, send: Send) -> Send:
        to = self._minted.get(spelling.canonical(send.to), send.to)
        return replace(send, to=to, action=send.action and self._with_minted(send.action))

    def _with_minted(self, action: Action) -> Action:
        """Replace each name that an earlier action of this same work has minted with its new ID."""
        minted, target = self._minted, action.target
        if action.verb == "MINT":
            kind = spelling.implied_kind(target, self._draft.kinds())
        else:
            target = minted.get(spelling.canonical(target), target)
            kind = kind_of(target)
        action = with_references(
            self._draft, kind, action, lambda name: minted.get(spelling.canonical(name), name)
        )
        return replace(action, target=target)

    def _act_on_own(self, old: Object, action: Action) -> Object:
        new, rule, to_confirm = lifecycle.apply(self._draft, old, action, self._narrative)
        if to_confirm:
            subject = ("confirm", action.verb, old.id, new.fields)
            grant = f"{len(self.lines)}:confirm:{digest(to_confirm)}"
            self.approvals.append(
                Approval(grant, to_confirm.question, old.id, subject, sender=to_confirm.sender)
            )
        if rule:
            self._draft.spend(self._draft.size(old.id))
            detail = f"From {state_of(old)}: {in_full(Action(rule.on or '', old.id, new.fields))}"
            if self._narrative and "action.narrative" in placeholders(to_builtins((rule.do, rule.send))):
                detail += f"\nIts rule passes on this narrative: {self._narrative}"
            grant = f"{len(self.lines)}:{rule.on}:{state_of(old)}:{state_of(new)}"
            self.approvals.append(Approval(grant, detail, old.id, (rule.on, old.id, new.fields), rule.denied))
        return new

    def _take_news(self, old: Object, action: Action) -> Object:
        draft = self._draft
        if old.memory == "cache":
            _check_may_report(draft, old)
        elif action.verb == "RETIRE":
            raise Refusal("forbidden", f"{old.id} is this machine, and cannot be retired.", id=old.id)
        new = lifecycle.record_action(draft, old, action.verb, action.fields, not draft.environment.reactions)
        if draft.environment.reactions:
            consequences.react(draft, old, new, action, self._narrative)
        return new

    def _describe(self, before: object, new: Object, action: Action) -> None:
        status = new.fields.get("status")
        if new.retired:
            self.lines.append(f"{new.id} is retired.")
        elif status != before and not (new.memory == "self" and self._draft.restricted):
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
