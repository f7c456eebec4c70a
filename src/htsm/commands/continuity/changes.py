"""What every change to a surface shares: the write lock, a line in the journal, and `--key`."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import to_builtins
from msgspec.structs import replace

from htsm.commands.context import Context, from_outcome
from htsm.commands.continuity.results import SurfaceResult
from htsm.commands.spec import Command
from htsm.core import retry_keys
from htsm.core.inputs import AddEntry
from htsm.core.outcome import Outcome
from htsm.core.registers import FirstUse
from htsm.core.retry_keys import digest
from htsm.text import brief

if TYPE_CHECKING:
    from htsm.commands.continuity.focus import Focus

S = TypeVar("S", bound=SurfaceResult)
_LATER_FIELDS = ("reason", "session")
"""Commands gained these after retry keys for them had been stored."""


def focus_of(context: Context) -> "Focus":
    from htsm.commands.continuity.focus import Focus

    return Focus(context)


def change(
    context: Context,
    command: Command[S],
    kind: type[S],
    work: Callable[["Focus"], S],
    data: Any = None,
    is_record: bool = False,
    reads_code: bool = False,
) -> S:
    """Run `work`, which edits files, under the lock, and then record that in the journal.

    The registers that `work` sets go in the same entry. If the process is killed between the two, the files are
    changed and the registers are not. `is_record` says that the command accounts for the work so far, as a
    finding or a next action does.
    """
    focus = focus_of(context)
    if (is_record or reads_code) and focus.code.in_git:
        _ = focus.code.now  # Git can be slow, and no other writer should wait for it.
    with context.runtime.locked():
        if (first := repeat(context, command, kind)) is not None:
            return first
        result = work(focus)
        if is_record:
            focus.note_record()
        # The entry is read later, when the code may have changed.
        registers, text = focus.registers, brief(timeless(result.text.partition("\n")[0]))
        if context.key:
            outcome = Outcome(result.outcome, text, result.code)
            registers |= retry_keys.register_for(context.author, context.key).to(
                FirstUse(_content(context, command), outcome)
            )
        record = AddEntry(
            context.command, text, registers, data or to_builtins(command), "done" if result.ok else "failed"
        )
        replace(context, key=None).submit(record)
    return result


def timeless(text: str) -> str:
    return text.replace(" (still current)", "", 1)


def repeat(context: Context, command: Command[S], kind: type[S]) -> S | None:
    """The first answer, if the command's key has been used."""
    if not context.key:
        return None
    with context.reading() as view:
        first = view.get(retry_keys.register_for(context.author, context.key))
    if first is None:
        return None
    return from_outcome(kind, retry_keys.repeated_answer(first, context.key, _content(context, command)))


def _content(context: Context, command: Command[Any]) -> str:
    """What a retry key stands for. Stored keys hold this digest, so its form cannot change."""
    data = {name: value for name, value in to_builtins(command).items() if value or name not in _LATER_FIELDS}
    return digest(AddEntry(context.command.capitalize(), "", data=data))


def too_large(focus: "Focus", surface: str) -> list[str]:
    """A warning while the surface grows, rather than only at the next /audit."""
    from htsm.continuity.budgets import excess

    found = excess(focus.layout, surface)
    return [f"{found}. /audit finds what to cut."] if found else []


def warned(result: S, warnings: Iterable[str]) -> S:
    result.warnings = list(warnings)
    result.text = "\n".join([result.text, *(f"Warning: {warning}" for warning in result.warnings)])
    return result


def numbered(number: int | str, text: str) -> str:
    """An entry in full. Its further lines are indented, so that they cannot pass for other entries."""
    return f"{number:>3}  {text}".replace("\n", "\n       ")
