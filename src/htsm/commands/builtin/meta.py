"""The commands about the command language itself: /help and /quit."""

from htsm.commands.context import Context
from htsm.commands.layout import columns
from htsm.commands.results import Result
from htsm.commands.spec import Arg, Command, Spec


class HelpCommand(Command[Result], frozen=True):
    command: str | None = None


class QuitCommand(Command[Result], frozen=True):
    pass


def _help(context: Context, command: HelpCommand) -> Result:
    # The table holds this row, so it cannot be imported before this module is.
    from htsm.commands.table import GROUPS, find_spec

    if command.command:
        spec = find_spec(command.command)
        args = columns([(f"  {arg.usage.strip('[]')}", arg.help) for arg in spec.args])
        example = f"Example: {spec.example}" if spec.example else ""
        return Result(text="\n".join(filter(None, [spec.usage, spec.summary, spec.details, args, example])))
    lines = []
    for title, specs in GROUPS.items():
        shown = [spec for spec in specs if context.author.role == "operator" or spec.access != "operator"]
        lines += [title, *(f"  /{spec.name:<11}{spec.summary}" for spec in shown)] if shown else []
    return Result(text="\n".join([*lines, "/help COMMAND shows its arguments. The slash is optional."]))


SPECS = (
    Spec(
        "help", HelpCommand, Result, _help, "read",
        "List the commands, or explain one.",
        (Arg("command", "word", "COMMAND", "The command to explain.", completes="command"),),
    ),
    Spec("quit", QuitCommand, Result, lambda _context, _command: Result(), "read", "Leave the prompt."),
)  # fmt: skip
