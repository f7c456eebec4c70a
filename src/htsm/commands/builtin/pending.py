"""The commands for what waits: /pending, /approve, /deny, /retry and /resolve."""

from typing import Literal

from htsm.commands.builtin.answers import object_answer, with_deliveries
from htsm.commands.context import Context
from htsm.commands.layout import indented
from htsm.commands.results import ObjectResult, PendingResult, PendingRow, RejectedRow, Result
from htsm.commands.spec import Arg, Command, OneRequest, Spec
from htsm.core import effects, inputs
from htsm.core.holds.explaining import detail_for
from htsm.core.records import Effect, Hold
from htsm.errors import UsageError
from htsm.remedies import Advice, Blank, remedy
from htsm.runtime.home import restored_until
from htsm.runtime.reading import StateView
from htsm.text import brief, listed
from htsm.wire.compiler import timestamp


class PendingCommand(Command[PendingResult], frozen=True):
    limit: int = 200


class ApproveCommand(Command[ObjectResult], frozen=True):
    n: int


class DenyCommand(Command[Result], frozen=True):
    n: int
    reason: str = ""


class RetryCommand(Command[Result], frozen=True):
    n: int | None = None
    file: str | None = None


class ResolveCommand(Command[Result], frozen=True):
    n: int
    ending: Literal["happened", "failed"]


def _hold_row(view: StateView, hold: Hold) -> PendingRow:
    outcome, name = view.explain(hold)
    return PendingRow(
        n=hold.n,
        waits_for=hold.waits_for,
        kind=hold.reason,
        summary=hold.summary,
        text=outcome.text,
        detail=name.sentence if name else detail_for(hold, view.reader.role),
        author=hold.author.name,
        thread=hold.author.thread,
        at=timestamp(hold.at),
        pointers=list(hold.pointers),
        suggestions=list(outcome.suggestions),
        remedies=list(outcome.remedies),
    )


def _effect_row(effect: Effect) -> PendingRow:
    n, what = effect.n or 0, effects.describe(effect)
    then = "It has no attempts left" if effect.due is None else "It will be tried again"
    retry, deny = remedy("retry", n=n), remedy("deny", n=n)
    advice = Advice(f"Failed: {effect.error}. {then}; ", retry, " tries now, and ", deny, " gives it up.")
    return PendingRow(
        n=n,
        waits_for="handler" if effect.event else "delivery",
        kind="handler" if effect.event else "delivery",
        summary=what,
        text=advice.text,
        detail=effect.error or "",
        remedies=list(advice.remedies),
    )


def _pending(context: Context, command: PendingCommand) -> PendingResult:
    context.runtime.flag_abandoned_writes()
    with context.reading() as view:
        rows = [_hold_row(view, hold) for hold in view.holds(command.limit)]
        restored = restored_until(context.runtime.home.folder) if rows else 0
        more = view.count_holds() - len(rows)
        rows += map(_effect_row, view.failed_effects(command.limit))
        files = view.rejected_files(min(command.limit, 20))
    rows.sort(key=lambda row: row.n)
    rejected = [RejectedRow(file.name, file.reason.strip(), timestamp(file.at)) for file in files]
    lines = []
    for row in rows:
        where = f" in {row.thread}" if row.thread not in (None, inputs.MAIN, row.author) else ""
        who = f"{row.author}{where}: " if row.author else ""
        lines += [f"{row.n}  {who}{row.summary}", indented(row.text)]
    lines += [f"{more} more are held."] if more else []
    if old := [str(row.n) for row in rows if row.n <= restored and row.author]:
        lines.append(
            f"Restored from a copy: {listed(old)}. Check that none of it ran after the copy was made."
        )
    lines += [f"rejected/{brief(row.file)}\n{indented(row.reason)}" for row in rejected]
    return PendingResult(
        text="\n".join(lines) or "Nothing is pending.", pending=rows, rejected=rejected, more=more
    )


def _approve(_: Context, command: ApproveCommand) -> inputs.Approve:
    return inputs.Approve(command.n)


def _deny(context: Context, command: DenyCommand) -> Result:
    step = context.submit(inputs.Deny(command.n, command.reason.strip()))
    context.runtime.run_effects()
    return with_deliveries(context, context.answer(Result, step), step)


def _retry(context: Context, command: RetryCommand) -> Result:
    runtime = context.runtime
    if command.file is not None and command.n is None:
        with runtime.lock:
            runtime.inbox.retry(command.file)
        return Result(text=f"{brief(command.file)} is back in the inbox.")
    if command.n is None or command.file is not None:
        by_file = remedy(None, {"file": Blank("NAME")})
        raise UsageError(
            Advice(
                "/retry takes a number from ",
                remedy("pending"),
                ", or ",
                by_file,
                " for a file in rejected/.",
            )
        )
    step = context.submit(inputs.RetryEffect(command.n))
    result = with_deliveries(context, context.answer(Result, step), step)
    runtime.run_effects()
    with context.reading() as view:
        again = view.failed_effect(command.n)
    if result.ok and again and again.attempts and again.event is None:
        row = _effect_row(again)
        return Result(
            outcome="failed", code="effect_failed", n=command.n, text=row.text, remedies=row.remedies
        )
    return result


def _resolve(context: Context, command: ResolveCommand) -> Result:
    return context.answer(Result, context.submit(inputs.ResolveCall(command.n, command.ending == "happened")))


_N = Arg("n", "word", "N", "Its number in /pending.", True, "pending")

SPECS = (
    Spec(
        "pending", PendingCommand, PendingResult, _pending, "read",
        "List held work, failed deliveries and handler calls, and rejected files.",
        (Arg("limit", "option", "N", "At most this many of each (200)."),),
        tool_group="objects", read_only=True,
    ),
    Spec(
        "approve", ApproveCommand, ObjectResult, OneRequest(_approve, object_answer), "operator",
        "Let work that waits for approval run.",
        (_N,),
        "An approval is for one version of the object: any change to it voids the request.",
    ),
    Spec(
        "deny", DenyCommand, Result, _deny, "operator",
        "End held work, or give up a failed delivery or handler call.",
        (_N, Arg("reason", "text", "REASON", "What its author is told.")),
        example="/deny 3 The order was delivered.",
    ),
    Spec(
        "retry", RetryCommand, Result, _retry, "operator",
        "Try a stalled step, a failed delivery or a handler call now, or put a rejected file back in the inbox.",
        (
            Arg("n", "word", "N", "Its number in /pending.", completes="pending"),
            Arg("file", "option", "NAME", "A file in rejected/."),
        ),
    ),
    Spec(
        "resolve", ResolveCommand, Result, _resolve, "operator",
        "Say how a tool's write ended, when its outcome is unknown.",
        (_N, Arg("ending", "word", "ENDING", "happened, or failed.", True, ("happened", "failed"))),
        "Until then, that tool is refused on the same objects. A write that failed no longer counts in any rule.",
        "/resolve 3 happened",
    ),
)  # fmt: skip
