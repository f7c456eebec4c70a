"""Reading the command line, and opening the machine that it names."""

import itertools
import os
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from importlib import import_module
from itertools import pairwise
from types import ModuleType
from typing import TYPE_CHECKING

from htsm import __version__
from htsm.cli import output
from htsm.cli.subcommands import SUBCOMMANDS
from htsm.errors import HtsmError, UsageError

if TYPE_CHECKING:
    from pathlib import Path

    from htsm.api.machine import Machine

_FLAGS = ("--json", "--repl", "--help", "--version", "-h")


def build(name: str | None) -> tuple[ArgumentParser, ModuleType]:
    """The parser and the module of a subcommand, or of plain `htsm`."""
    if name:
        parser = ArgumentParser(f"htsm {name}", description=SUBCOMMANDS[name], allow_abbrev=False)
    else:
        listing = "\n".join(f"  {each:<9}{summary}" for each, summary in SUBCOMMANDS.items())
        parser = ArgumentParser(
            "htsm",
            description="A Hallucination-Tolerant State Machine. Without a subcommand, it runs commands.",
            epilog=f"subcommands (each has its own --help):\n{listing}\n\n"
            "exit status: 0 done, 1 refused or failed, 2 wrong usage, 3 held",
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        parser.add_argument("--version", action="version", version=f"htsm {__version__}")
    module = import_module(f"htsm.cli._{name or 'commands'}")
    module.configure(parser)
    return parser, module


def split(argv: list[str]) -> tuple[str | None, list[str]]:
    """The subcommand is the first word that is not an option's value, so options may stand before it."""
    index = 0
    while index < len(argv) and argv[index].startswith("-"):
        index += 1 if "=" in argv[index] or argv[index] in _FLAGS else 2
    return (argv[index], argv[:index] + argv[index + 1 :]) if index < len(argv) else (None, argv)


def parse(argv: list[str]) -> tuple[Callable[[Namespace], int], Namespace]:
    name, argv = split([*argv[1:2], "--help"] if argv[:1] == ["help"] else argv)
    if name is not None and name not in SUBCOMMANDS:
        raise UsageError(f"There is no subcommand {name!r}. {_hint(name, argv)}")
    parser, module = build(name)
    if "--" in argv and parser.get_default("command") is not None:
        end = argv.index("--")
        parser.set_defaults(command=argv[end + 1 :])
        argv = argv[:end]
    return module.run, parser.parse_args(argv)


def _hint(word: str, others: list[str]) -> str:
    from htsm.commands.table import SPECS
    from htsm.text import nearest

    is_command = word.removeprefix("/").partition(" ")[0] in SPECS
    commands = [value for option, value in pairwise(others) if option == "--exec"]
    if is_command or commands:
        begun = word if is_command else f"{commands[-1]} {word}"
        return f'To run a command, put all of it in quotes: htsm --exec "{begun} …".'
    close = nearest(word, SUBCOMMANDS)
    return f"Did you mean htsm {close}?" if close else "htsm --help lists them."


def add_home(parser: ArgumentParser) -> None:
    """The options that say which machine is meant."""
    parser.add_argument(
        "--home", metavar="DIR", help="the machine's folder (else $HTSM_HOME, else the nearest)"
    )
    parser.add_argument("--env", metavar="FILE", help="the environment file")


def add_machine(parser: ArgumentParser) -> None:
    """The options for `open_machine`."""
    add_home(parser)
    parser.add_argument("--id", metavar="ID", help="the identity of a new machine, such as MACHINE#desk01")


def add_session(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--session",
        metavar="NAME",
        help="one agent's context, with its own phase and next action",
    )


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model-url", metavar="URL", help="an OpenAI-compatible server (else config.model.url)"
    )
    parser.add_argument("--model", metavar="NAME", help="the model's name there (else config.model.name)")


def named_folder(arguments: Namespace) -> str | None:
    """The folder of a subcommand that takes it either as DIR or as --home."""
    if arguments.folder and arguments.home:
        raise UsageError("DIR and --home both name the folder. Give one of them.")
    folder: str | None = arguments.folder or arguments.home
    return folder


def _machine_nearby(home: "Path") -> "Path | None":
    """A machine that the user may have meant: one just below the folder, or beside it with a similar name."""
    from htsm.runtime.home import is_machine
    from htsm.text import nearest

    try:
        below = [path for path in itertools.islice(home.glob("*"), 200) if is_machine(path)]
        beside = [
            path for path in itertools.islice(home.parent.iterdir(), 200) if path != home and is_machine(path)
        ]
    except OSError:
        return None
    # A folder such as desk2 beside desk1 is a new machine on purpose, and not a typo.
    stem = home.name.rstrip("0123456789")
    others = [path.name for path in beside if not path.name.startswith(stem)]
    like = nearest(home.name, others, 0.75) if others else None
    return min(below, default=home.parent / like if like else None)


def require_named_machine(arguments: Namespace) -> None:
    """A folder that is named must be a machine already. A new one in a mistyped folder would have no history."""
    from htsm.runtime.home import find_home, is_machine

    if arguments.home == "":
        raise UsageError("--home is empty. Name the machine's folder.")
    source = "--home" if arguments.home else "$HTSM_HOME"
    if arguments.home or (os.environ.get("HTSM_HOME") and not arguments.env):
        home = find_home(arguments.home, arguments.env)
        holds_file = arguments.env and home.environment.resolve().parent == home.folder
        if not (holds_file or is_machine(home.folder)):
            import shlex

            other = _machine_nearby(home.folder)
            hint = f"Did you mean {other}?" if other else "Check the path."
            raise HtsmError(
                f"There is no machine in {home.folder}, which {source} names. {hint} "
                f"To make one there, run: htsm init {shlex.quote(str(home.folder))}",
                "no_machine",
            )


def open_machine(arguments: Namespace, in_project: bool = False, is_visitor: bool = False) -> "Machine":
    """`in_project` looks for it as a coding agent's commands do. A visitor leaves running replicas their rules."""
    from htsm.api.machine import Machine
    from htsm.runtime.home import PRIVATE, find_home
    from htsm.runtime.runtime import Runtime

    require_named_machine(arguments)
    home = arguments.home
    if in_project:
        from htsm.cli.project import project_home

        home = project_home(arguments)
    runtime = Runtime(find_home(home, arguments.env), arguments.id, is_visitor=is_visitor)
    machine = Machine(runtime)
    if runtime.created:
        output.note(f"Created {machine.id} in {machine.home}")
        if not runtime.home.environment.exists() and (other := _machine_nearby(machine.home)):
            output.note(
                f"If you meant the machine in {other}, remove {machine.home / PRIVATE} and use --home."
            )
    for warning in runtime.warnings:
        output.note(warning)
    return machine
