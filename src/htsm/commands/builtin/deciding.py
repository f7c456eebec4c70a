"""The operator's answers to what waits: /approve, /deny, /revoke and /resolve."""

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec.structs import replace

from htsm.accepted import Accepted
from htsm.commands.builtin.answers import object_answer
from htsm.commands.builtin.pending_results import DecisionResult, RevokeResult, StandingRow
from htsm.commands.builtin.pending_rows import mark_of
from htsm.commands.context import Context, from_error
from htsm.commands.layout import columns
from htsm.commands.results import ObjectResult, Result
from htsm.commands.spec import Arg, Command, Spec
from htsm.commands.values import Numbers
from htsm.core import inputs
from htsm.core.outcome import Refusal
from htsm.errors import UsageError
from htsm.remedies import Advice, remedy
from htsm.runtime.step import StepResult
from htsm.text import brief
from htsm.wire.compiler import timestamp
from htsm.wire.message import Fields

_LONGEST_NAME = 100


class ApproveCommand(Command[DecisionResult], frozen=True):
    n: Numbers
    by: str = ""
    mark: str = ""
    set: Fields = {}
    always: bool = False


class RevokeCommand(Command[RevokeResult], frozen=True):
    n: int | None = None
    by: str = ""


class DenyCommand(Command[DecisionResult], frozen=True):
    n: Numbers
    reason: str = ""
    by: str = ""
    mark: str = ""


class ResolveCommand(Command[Result], frozen=True):
    n: int
    ending: Literal["happened", "failed"]
    by: str = ""


def _name(by: str) -> str:
    if len(by) > _LONGEST_NAME or not by.isprintable():
        raise UsageError(f"--by takes a name on one line, of up to {_LONGEST_NAME} characters.")
    return by.strip()


def context_for(context: Context, n: int, numbers: Numbers) -> Context:
    """Each of several numbers has a retry key of its own, made from the command's."""
    return replace(context, key=f"{context.key}/{n}") if context.key and len(numbers) > 1 else context


def summed_up(results: Sequence[ObjectResult], numbers: Numbers) -> DecisionResult:
    if len(results) == 1:
        return DecisionResult(**{name: getattr(results[0], name) for name in ObjectResult.__struct_fields__})
    for n, result in zip(numbers, results, strict=True):
        result.n = n
    undone = [result for result in results if not result.ok]
    lines = [f"{len(results) - len(undone)} of {len(results)} are done."]
    # What was not done comes first, so that it cannot be lost below a long list.
    lines += [
        f"{result.n} {'has' if result.outcome == 'failed' else 'is'} {result.outcome}: {result.text}"
        for result in undone
    ]
    lines += [result.text for result in results if result.ok]
    worst = min(undone, key=lambda result: result.outcome == "held", default=ObjectResult())
    return DecisionResult(outcome=worst.outcome, code=worst.code, text="\n".join(lines), each=list(results))


def _present_mark(context: Context, n: int) -> str | None:
    with context.reading() as view:
        waiting = view.hold(n) or view.failed_effect(n)
        return mark_of(view, waiting) if waiting else None


def _changed(n: int) -> ObjectResult:
    why = f"{n} has changed since it was shown, so nothing was done with it. "
    return from_error(
        ObjectResult, Refusal("changed", Advice(why, remedy("pending", n=n), " shows it as it is."))
    )


def _answer(context: Context, step: StepResult) -> ObjectResult:
    """A denial is not done if the verb that was to follow it is refused, since the customer has then heard nothing."""
    result = object_answer(context, None, step)
    if step.entries[:1] and step.entries[0].kind == "deny":
        verbs = (entry for entry in step.entries if (entry.kind, entry.role) == ("act", "operator"))
        if any(entry.verdict == "refused" for entry in verbs):
            result.outcome, result.code = "failed", "denied_verb_refused"
            result.text = f"The denial stands, but the verb that follows it was refused.\n{result.text}"
    return result


def _decide(
    context: Context, command: ApproveCommand | DenyCommand, answer: Callable[[int], inputs.Input]
) -> DecisionResult:
    """Each number is decided by itself, in the order given, and all commit together."""
    numbers, given = command.n, command.mark.split(",") if command.mark else []
    if given and len(given) != len(numbers):
        raise UsageError("--mark takes one mark for each number, joined by commas in the same order.")
    steps: list[StepResult | None] = []
    with context.runtime.batch():
        context.runtime.fire_overdue()
        # Deciding one may change another, and that is then no longer what the operator meant.
        marks: Sequence[str | None] = given or [_present_mark(context, n) for n in numbers]
        for n, mark in zip(numbers, marks, strict=True):
            is_same = _present_mark(context, n) in (None, mark)
            steps.append(context_for(context, n, numbers).submit(answer(n)) if is_same else None)
    results = [
        _answer(context, step) if step else _changed(n) for n, step in zip(numbers, steps, strict=True)
    ]
    return summed_up(results, numbers)


def _note_outside_the_project(context: Context, numbers: Sequence[int]) -> None:
    """A coding agent's hook takes an approval only with this note, which the agent's sandbox keeps it from writing."""
    accepted = Accepted(context.runtime.home.folder)
    try:
        for n in numbers if accepted.file else ():
            accepted.note_approval(n)
    except OSError as error:
        why = f"Nothing was approved, since {accepted.folder} cannot be written: {error.strerror}."
        raise Refusal(
            "forbidden", f"{why} The user has to approve it, outside the agent's sandbox."
        ) from None


def _approve(context: Context, command: ApproveCommand) -> DecisionResult:
    by = _name(command.by)
    if command.set and len(command.n) > 1:
        raise UsageError("--set is for one call. Give one number.")
    _note_outside_the_project(context, command.n)
    return _decide(context, command, lambda n: inputs.Approve(n, by, command.set, command.always))


def _revoke(context: Context, command: RevokeCommand) -> RevokeResult:
    if command.n is not None:
        return context.answer(RevokeResult, context.submit(inputs.Revoke(command.n, _name(command.by))))
    with context.reading() as view:
        found = view.standing_approvals()
    rows = [StandingRow(it.n, it.thread, it.tool, list(it.objects), it.by, timestamp(it.at)) for it in found]
    lines = [
        (str(it.n), it.tool, brief(", ".join(it.objects)) or "any arguments", it.thread, it.by) for it in rows
    ]
    text = columns([("n", "tool", "on", "thread", "by"), *lines]) if rows else "No approval is standing."
    return RevokeResult(text=text, standing=rows)


def _deny(context: Context, command: DenyCommand) -> DecisionResult:
    by = _name(command.by)
    return _decide(context, command, lambda n: inputs.Deny(n, command.reason.strip(), by))


def _resolve(context: Context, command: ResolveCommand) -> Result:
    answer = inputs.ResolveCall(command.n, command.ending == "happened", _name(command.by))
    return context.answer(Result, context.submit(answer))


_NUMBERS = Arg("n", "word", "N", "Its number in /pending, or several joined by commas.", True, "pending")
_BY = Arg(
    "by", "option", "NAME", "Who is deciding. The journal keeps it, and nothing checks it.", ends_text=True
)
_MARK = Arg(
    "mark",
    "option",
    "MARK",
    "Act only if it still has this mark, which /pending N shows. One for each number.",
    ends_text=True,
)

SPECS = (
    Spec(
        "approve", ApproveCommand, DecisionResult, _approve, "operator",
        "Let work that waits for approval run.",
        (
            _NUMBERS, _BY, _MARK,
            Arg("set", "setting", "FIELD=VALUE", "Approve a tool call with this argument in place of the model's."),
            Arg("always", "flag", "", "Also approve later calls of that tool on the same objects in that thread."),
        ),
        "An approval is for one version of the object: any change to it voids the request. Of several numbers, "
        "each is decided by itself. Rules and limits still apply after --set and --always.",
        "/approve 3,4,7 --by Dana",
    ),
    Spec(
        "deny", DenyCommand, DecisionResult, _deny, "operator",
        "End held work, or give up a failed delivery or handler call.",
        (_NUMBERS, Arg("reason", "text", "REASON", "What its author is told."), _BY, _MARK),
        "If the transition names a verb as `denied`, that follows, with the reason. "
        "--by and --mark may come before the reason or after it.",
        "/deny 3 --by Dana The order was delivered.",
    ),
    Spec(
        "revoke", RevokeCommand, RevokeResult, _revoke, "operator",
        "Take back a call's approval that is unused or was given with --always, or list the latter.",
        (Arg("n", "word", "N", "The number that was approved."), _BY),
        "",
        "/revoke 3",
    ),
    Spec(
        "resolve", ResolveCommand, Result, _resolve, "operator",
        "Say how a tool's write ended, when its outcome is unknown.",
        (
            Arg("n", "word", "N", "Its number in /pending.", True, "pending"),
            Arg("ending", "word", "ENDING", "happened, or failed.", True, ("happened", "failed")),
            _BY,
        ),
        "Until then, that tool is refused on the same objects. A write that failed no longer counts in any rule.",
        "/resolve 3 happened",
    ),
)  # fmt: skip
