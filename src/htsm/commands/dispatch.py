"""Running a typed command: its values are checked, then its rights, and a refusal becomes a result."""

from typing import cast

from msgspec.structs import astuple, replace

from htsm.commands.context import Context, R, from_error
from htsm.commands.results import Result
from htsm.commands.rights import check_rights
from htsm.commands.spec import Command, OneRequest, Spec
from htsm.commands.table import spec_of
from htsm.core.outcome import Refusal
from htsm.errors import HtsmError, UsageError

_LARGEST = 1 << 62


def execute(context: Context, command: Command[R]) -> R:
    spec = spec_of(command)
    kind = cast(type[R], spec.result)
    try:
        _check_values(spec, command)
        context = _narrow(context, spec, command)
        check_rights(context, spec, command)
        if not isinstance(spec.run, OneRequest):
            context.runtime.follow_environment()  # Submitting a request does this by itself.
        return cast(R, spec.run(context, command))
    except (Refusal, HtsmError, OSError) as error:
        return from_error(kind, error)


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


def _narrow(context: Context, spec: Spec, command: Command[R]) -> Context:
    """The context for one command, with its name, its retry key and its thread."""
    context = replace(context, command=spec.name, key=command.key)
    if command.thread is None:
        return context
    check_thread(command.thread)
    reader = context.reader.in_thread(command.thread)
    return replace(context, author=replace(context.author, thread=reader.thread), reader=reader)
