"""Running a typed command: its values are checked, then its rights, and a refusal becomes a result."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

from msgspec.structs import replace

from htsm.commands import values
from htsm.commands.context import Context, R, from_error
from htsm.commands.results import Result
from htsm.commands.rights import check_rights
from htsm.commands.spec import Command, OneRequest, Spec
from htsm.commands.table import spec_of
from htsm.core.outcome import Refusal
from htsm.errors import ArgumentError, HtsmError, UsageError
from htsm.runtime.commits import Submission
from htsm.text import is_short_line


def execute(context: Context, command: Command[R]) -> R:
    """A refusal or a failure is a result. A value of the wrong type raises ArgumentError."""
    spec = spec_of(command)
    try:
        context, command = _admit(context, spec, command)
        if not isinstance(spec.run, OneRequest):
            context.runtime.follow_environment()  # Submitting a request does this by itself.
        return cast(R, spec.run(context, command))
    except Exception as error:
        if isinstance(answer := _answer_to(spec, error), Exception):
            raise
        return cast(R, answer)


def can_share_a_commit(command: Command[Any]) -> bool:
    return isinstance(spec_of(command).run, OneRequest)


def execute_together(
    calls: Sequence[tuple[Context, Command[Any]]],
) -> Iterator[dict[int, Result | Exception]]:
    """Run independent commands of one machine, in order and with one wait for the disk.

    Each must be one that `can_share_a_commit`. This yields what `execute` would have returned or raised, by
    each call's place. Those with mail to deliver come in a second lot, so that a slow folder delays no other.
    """
    runtime = calls[0][0].runtime
    answers: dict[int, Result | Exception] = {}
    started: dict[int, tuple[Context, Command[Any], Submission]] = {}
    for place, (context, command) in enumerate(calls):
        spec = spec_of(command)
        try:
            context, command = _admit(context, spec, command)
            request = context.request(cast(OneRequest, spec.run).input(context, command))
            started[place] = context, command, Submission(request, context.on_decided)
        except Exception as error:
            answers[place] = _answer_to(spec, error)
    submissions = [submission for *_, submission in started.values()]
    try:
        if submissions:
            runtime.commit(submissions)
    except (HtsmError, OSError) as error:
        for submission in submissions:
            submission.result = error
    later = {place: each for place, each in started.items() if each[2].has_effects}
    yield answers | {place: _finish(*each) for place, each in started.items() if place not in later}
    if later:
        runtime.run_effects()
        yield {place: _finish(*each) for place, each in later.items()}


def _finish(context: Context, command: Command[Any], submission: Submission) -> Result | Exception:
    spec = spec_of(command)
    try:
        return cast(OneRequest, spec.run).answer(context, command, submission.step())
    except Exception as error:
        return _answer_to(spec, error)


def check_thread(thread: str) -> None:
    if not is_short_line(thread):
        raise UsageError("A thread's name is one short line of text, such as CUSTOMER#k3x9qa.")


def check_session(session: str) -> None:
    if not is_short_line(session):
        raise UsageError("A session's name is one short line of text, such as reviewer.")


def _admit(context: Context, spec: Spec, command: Command[R]) -> tuple[Context, Command[R]]:
    """The command with its values checked, and its own context: its name, its retry key and its thread."""
    command = values.checked(spec, command)
    context = replace(context, command=spec.name, key=command.key)
    if command.thread is not None:
        check_thread(command.thread)
        reader = context.reader.in_thread(command.thread)
        context = replace(context, author=replace(context.author, thread=reader.thread), reader=reader)
    if context.author.role != "operator":
        check_rights(context, spec, command)
    return context, command


def _answer_to(spec: Spec, error: Exception) -> Result | Exception:
    """The result that an error stands for, or the error itself if it is for the caller to see raised."""
    if isinstance(error, Refusal | HtsmError | OSError) and not isinstance(error, ArgumentError):
        return from_error(spec.result, error)
    return error
