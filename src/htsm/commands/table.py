"""The one table of commands. Parsing, help, completion, tool schemas and the reference all come from it."""

from typing import Any

from htsm.commands.builtin import (
    ask,
    calls,
    conversation,
    deciding,
    history,
    limits,
    mail,
    meta,
    naming,
    overview,
    pending,
    reading,
    retrying,
    spawning,
)
from htsm.commands.continuity import compaction, findings, mapping, milestones, notes, output, upkeep
from htsm.commands.spec import Command, Spec
from htsm.errors import UsageError, wrong_type
from htsm.remedies import Advice, remedy
from htsm.text import brief, nearest

_IN_THE_SHELL = (
    "htsm init demo serve token parse check diagram mcp proxy replay draft hook doctor trust merge mesh ui "
    "backup export import prune fork"
)


def spec_of(command: Command[Any]) -> Spec:
    spec = _BY_RECORD.get(type(command))
    if spec is None:
        raise wrong_type(command, "The argument of run()", "a command's record (parse_input takes a line)")
    return spec


def find_spec(word: str) -> Spec:
    """The row for a command's name, with or without its slash."""
    name = word.removeprefix("/").lower()
    if spec := SPECS.get(name) or _BY_ALIAS.get(name):
        return spec
    if name in _IN_THE_SHELL.split():
        raise UsageError(
            f"{name} is run from the shell, and not at this prompt. htsm --help lists such commands."
        )
    starting = [known for known in SPECS if name and known.startswith(name)]
    close = starting[0] if len(starting) == 1 else nearest(name, SPECS)
    hint = (
        Advice("Did you mean ", remedy(close), "?")
        if close
        else Advice(remedy("help"), " lists the commands.")
    )
    raise UsageError(Advice(f"There is no command /{brief(name, 40)}. ", hint))


SECTIONS: dict[str, tuple[Spec, ...]] = {
    "Names and objects": (*naming.SPECS, *spawning.SPECS),
    "Mail": mail.SPECS,
    "Held work": (*pending.SPECS, *deciding.SPECS, *retrying.SPECS),
    "Looking": (
        *reading.SPECS,
        *history.SPECS,
        *conversation.SPECS,
        *calls.SPECS,
        *limits.SPECS,
        *overview.SPECS,
    ),
    "Surfaces": (
        *mapping.SPECS,
        *milestones.SPECS,
        *notes.SPECS,
        *findings.SPECS,
        *output.SPECS,
        *upkeep.SPECS,
    ),
    "Compaction": compaction.SPECS,
}
"""The rows under their headings in /help and the reference. A heading decides nothing else."""
SECTIONS["Other"] = (*ask.SPECS, *meta.specs(SECTIONS, find_spec))
SPECS: dict[str, Spec] = {spec.name: spec for section in SECTIONS.values() for spec in section}
_BY_RECORD = {spec.record: spec for spec in SPECS.values()}
_BY_ALIAS = {alias: spec for spec in SPECS.values() for alias in spec.aliases}
