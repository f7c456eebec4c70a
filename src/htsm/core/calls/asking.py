"""Who is asked about a call that its rules and limits allow: first its principal, and then the operator."""

from msgspec import Struct
from msgspec.structs import replace

from htsm.core.calls import standing
from htsm.core.calls.answers import Stop
from htsm.core.calls.approvals import (
    CONFIRMED,
    FOLLOWS,
    WAITS_BECAUSE,
    Asked,
    Request,
    facts_for_the_operator,
)
from htsm.core.calls.arguments import whole_numbers
from htsm.core.calls.grounding import Reference
from htsm.core.calls.judging import Judge
from htsm.core.calls.limits import Over
from htsm.core.calls.provenance import first_appearance
from htsm.core.calls.setting import Setting
from htsm.core.calls.storing import Storing, written_out
from htsm.core.draft import Draft
from htsm.core.inputs import BeginCall
from htsm.core.retry_keys import digest
from htsm.text import one_line
from htsm.wire.message import Fields

_EXPLAINED = 10


class Asking(Struct, kw_only=True):
    """For one call."""

    draft: Draft
    call: BeginCall
    """As it is stored."""
    worked_out: Fields
    """What validation has set."""
    defaults: Fields
    """What the tool will take for the arguments that are left out."""
    filled: Fields
    """All that the tool will take, the same whether or not a default is written out."""
    storing: Storing
    setting: Setting
    judge: Judge
    objects: tuple[str, ...]
    """Its keys, as a standing approval names them."""
    unvouched: list[Reference]
    question: str | None
    """The tool's own, if its `confirm` holds."""
    needs_approval: bool
    """By the tool's own `approval`."""
    over: dict[str, Over]
    """The limits that it would pass."""
    why: str
    """Any other reason to ask that is not the usual one."""
    is_own_case: bool
    """It may repeat a write, or rests on one that is unclear. No approval of other calls covers that."""
    follows: int | None
    """A write that it may repeat. What was asked before there was that doubt does not count."""
    may_repeat: bool
    """It may be a replay or a reworded retry, so it needs a yes of its own, from either."""
    covered_by: int | None = None
    """The standing approval that has let it through."""

    def require_answers(self, request: Request) -> None:
        """Raises Stop unless everyone has said yes."""
        read = self.judge.read | ({"": self.worked_out} if self.worked_out else {})
        values = digest(whole_numbers(self.filled), 16)
        confirmed, after = "", [*filter(None, [self.follows])]
        if (keys := self._keys_for("confirm")) or self.question is not None:
            shown = (values, read, self.question, [*(each.id for each in keys), *after])
            confirmed = f"{CONFIRMED}{digest(shown, 16)}"
            if not request.is_confirmed(confirmed):
                question = self._question(keys)
                asked = Asked(
                    confirmed, self._detail([]), question=question, outer_threads=self.setting.threads[1:]
                )
                held = request.wait(self.call, bool(self.worked_out), asked).verdict
                raise Stop(replace(held, rules=self.judge.rules_that_ask))
        keys = self._keys_for("approve")
        if not (
            self.needs_approval
            or keys
            or self.over
            or self.is_own_case
            or (self.may_repeat and not confirmed)
        ):
            return
        reasons = [*(each.id for each in keys), *self.over, *after]
        asked = Asked(
            f"{confirmed} {digest((read, reasons) if reasons else read, 16)}".lstrip(), "",
            objects=self.objects, is_by_approval=self.needs_approval,
            over={name: each.used for name, each in self.over.items()},
            read={
                f"{it}.{name}": digest(value)
                for it, each in (*self.judge.read.items(), ("by default", self.defaults))
                for name, value in each.items()
            } | ({FOLLOWS: str(self.follows)} if self.follows else {}),
            values=values,
        )  # fmt: skip
        if request.is_approved(asked):
            return
        if not (self.over or self.is_own_case or self.may_repeat or request.was_ever_denied(self.call)):
            self.covered_by = standing.covering(self.draft, self.call.tool, self.objects, self.needs_approval)
        if self.covered_by is None:
            whys = [self.why, *(each.why for each in self.over.values())]
            whys += [f"nobody has named {text}" for text in self._explained(keys)]
            raise request.wait(self.call, bool(self.worked_out), asked._replace(detail=self._detail(whys)))

    @property
    def _written_out(self) -> str:
        text = written_out(self.call.tool, self.call.args)
        return f"{text}, with by default {written_out('', self.defaults)[1:-1]}" if self.defaults else text

    def _keys_for(self, answer: str) -> list[Reference]:
        return [each for each in self.unvouched if self.draft.environment.types[each.kind].unknown == answer]

    def _explained(self, keys: list[Reference]) -> list[str]:
        """The call itself is shown beside these, so a key that is left out here is still seen."""
        view, threads = self.draft.view, self.setting.own_threads
        texts = [
            f"the {kind} {one_line(str(key))}. {first_appearance(view, threads, key)}"
            for kind, key, _ in keys[:_EXPLAINED]
        ]
        return [*texts, f"{len(keys) - _EXPLAINED} more in this call."] if len(keys) > _EXPLAINED else texts

    def _question(self, keys: list[Reference]) -> str:
        lines = [f"You have not named {text}" for text in self._explained(keys)]
        if keys or not self.question:
            lines.insert(0, f"May this be done? {self._written_out}")
        lines += ["This may have been done once already."] * self.may_repeat
        return self.storing.text("\n".join([*filter(None, [self.question]), *lines]))

    def _detail(self, whys: list[str]) -> str:
        lines = [*facts_for_the_operator(self.judge.read), *(f"{WAITS_BECAUSE}{why}" for why in whys if why)]
        return "\n".join([self._written_out, *map(self.storing.text, lines)])
