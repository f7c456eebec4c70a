"""Whether a model may run a command. The row says what the command needs, and the reader what the model has."""

from typing import Any

from htsm.commands.context import Context
from htsm.commands.spec import Command, Spec
from htsm.core.outcome import Refusal
from htsm.core.phases import require_working
from htsm.remedies import Advice, remedy


def check_rights(context: Context, spec: Spec, command: Command[Any]) -> None:
    """Raises a Refusal. `decide` checks the phase again under the lock."""
    access = spec.access_of(command)
    if access == "operator":
        what = f"/{spec.name}" if isinstance(spec.access, str) else f"This form of /{spec.name}"
        raise Refusal("forbidden", f"{what} is the operator's. Ask them, and go on with other work.")
    changes_surface = spec.tool_group == "continuity" and access == "write"
    if (changes_surface or spec.changes_phase_with(command)) and not context.reader.keeps_surfaces:
        why = f"/{spec.name} concerns every thread, and you work in {context.author.thread} alone. "
        raise Refusal("forbidden", Advice(why, remedy("rehydrate", peek=True), " shows your own work."))
    # These two show such a reader only its own thread.
    if (
        spec.tool_group == "continuity"
        and spec.name not in ("rehydrate", "output")
        and context.hides_surfaces
    ):
        why = f"The surfaces may tell of any thread, and you work in {context.author.thread} alone. "
        raise Refusal("forbidden", Advice(why, remedy("rehydrate", peek=True), " shows your own work."))
    if access == "write":
        with context.reading() as view:
            require_working(view.phase)
