"""Running a typed command. Rights are checked here; `decide` checks the gate again under the lock."""

from typing import cast

from msgspec.structs import astuple, replace

from htsm.commands.context import Context, R, from_outcome
from htsm.commands.results import Result
from htsm.commands.spec import Command, Spec
from htsm.commands.table import GROUPS, SHARED, spec_of
from htsm.core.inputs import MAIN
from htsm.core.outcome import Refusal
from htsm.core.phases import require_working
from htsm.core.registers import PHASE
from htsm.errors import HtsmError, JournalError, UsageError

_LARGEST = 1 << 62


def execute(context: Context, command: Command[R]) -> R:
    spec = spec_of(command)
    kind = cast(type[R], spec.result)
    try:
        _check_values(spec, command)
        if command.thread is not None or command.key is not None:
            context = _narrow(context, command)
        if context.author.role != "operator":
            _check_rights(context, spec, command)
        return cast(R, spec.run(context, command))
    except Refusal as refusal:
        return from_outcome(kind, refusal.outcome)
    except JournalError as error:
        return kind(outcome="failed", text=str(error), code=error.code)
    except HtsmError as error:
        return kind(outcome="refused", text=str(error), code=error.code)
    except OSError as error:
        return kind(outcome="failed", text=f"{error}. Check the disk's space and permissions.", code="io")


def _check_values(spec: Spec, command: Command[R]) -> None:
    for arg in spec.args:
        value = getattr(command, arg.name)
        if isinstance(value, Result):
            raise UsageError(f"/{spec.name} was given a whole result for {arg.name}. Pass its .id or .n.")
        if arg.required and value is None:
            raise UsageError(
                f"/{spec.name} was given None for {arg.name}. Was the result that it came from refused?"
            )
    for value in astuple(command):
        if type(value) is str and not value.isascii():
            try:
                value.encode("utf-8")
            except UnicodeEncodeError:
                raise UsageError("The command holds bytes that are not text. Send it as UTF-8.") from None
        elif type(value) is int and not 0 <= value < _LARGEST:
            raise UsageError(f"{str(value)[:30]} is out of range. Give a whole number from 0 up.")


def check_thread(thread: str) -> None:
    if not 0 < len(thread) <= 400 or not thread.isprintable():
        raise UsageError("A thread's name is one short line of text, such as CUSTOMER#k3x9qa.")


def _narrow(context: Context, command: Command[R]) -> Context:
    if command.thread is None:
        return replace(context, key=command.key)
    check_thread(command.thread)
    if context.confined and command.thread != context.author.thread:
        raise Refusal("forbidden", f"You work in the thread {context.author.thread}. Leave out --thread.")
    return replace(
        context, author=replace(context.author, thread=command.thread), chose_thread=True, key=command.key
    )


def _check_rights(context: Context, spec: Spec, command: Command[R]) -> None:
    access = spec.access if isinstance(spec.access, str) else spec.access(command)
    if access == "operator":
        what = f"/{spec.name}" if isinstance(spec.access, str) else f"This form of /{spec.name}"
        raise Refusal("forbidden", f"{what} is the operator's. Ask them, and go on with other work.")
    # A stranger's words can steer this model, so it must not rewrite the objective or stop other threads.
    confined = context.confined and context.author.thread != MAIN
    turns_phase = spec in GROUPS["Compaction"] and not getattr(command, "peek", False)
    if confined and spec.name in SHARED and (access == "write" or turns_phase):
        raise Refusal(
            "forbidden",
            f"/{spec.name} concerns every thread, and you work in {context.author.thread} alone. "
            "/rehydrate --peek shows the objective.",
        )
    if access == "write":
        with context.runtime.journal.read() as view:
            require_working(view.get(PHASE))
