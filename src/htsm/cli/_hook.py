"""`htsm hook`: answer one event of a coding agent, given as JSON on standard input."""

import os
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path

from htsm.api.machine import Machine
from htsm.cli import output
from htsm.cli.arguments import add_home, require_named_machine
from htsm.cli.project import project_home
from htsm.errors import HtsmError
from htsm.hooks import events, quick
from htsm.hooks.agents import AGENTS
from htsm.hooks.reading import Event
from htsm.runtime.home import is_machine


def configure(parser: ArgumentParser) -> None:
    add_home(parser)
    parser.add_argument(
        "--agent", choices=AGENTS, default="claude-code", help="whose event it is (claude-code)"
    )
    parser.add_argument("--allow-checks", action="store_true", help="let Claude Code run verify unasked")
    parser.add_argument("--guard", action="store_true", help="put the agent's own tools through the gate")
    parser.add_argument("--resident", action="store_true", help=SUPPRESS)


def _guard(arguments: Namespace, event: Event) -> str:
    from htsm.hooks.guard import answers, entrance

    try:
        from htsm.accepted import Accepted
        from htsm.hooks.guard import adapter, resident
        from htsm.runtime.trust import Change

        require_named_machine(arguments)
        is_named = arguments.home or arguments.env or os.environ.get("HTSM_HOME")
        if (home := str(project_home(arguments)) if is_named else entrance.home_of(event)) is None:
            return ""
        if not entrance.concerns_a_rule(event, Accepted(home)):
            return ""
        # In a fresh clone or worktree, nothing would otherwise hold the rules still.
        if Accepted(home).file is None:
            Change(Path(home)).accept()
        with Machine.open(home, env=arguments.env) as machine:
            said = adapter.answer(machine, event)
        if not arguments.env:
            resident.start(Path(home))
        return said
    except Exception as error:
        return answers.failure(event, error)


def run(arguments: Namespace) -> int:
    if arguments.resident:
        from htsm.hooks.guard import resident

        resident.serve(project_home(arguments))
        return 0
    if sys.stdin is None or sys.stdin.isatty():
        raise HtsmError("A coding agent runs this, with an event on standard input. See htsm init --agent.")
    try:
        event = Event(sys.stdin.buffer.read(), arguments.agent)
    except ValueError as error:
        example = '{"hook_event_name": "SessionStart"}'
        raise HtsmError(
            f"Standard input is not a hook event ({error}). Give JSON such as {example}.", "bad_event"
        ) from None
    if arguments.guard:
        if answer := _guard(arguments, event):
            output.say(answer)
        return 0
    require_named_machine(arguments)
    home = project_home(arguments, event.starts())
    said = quick.answer(
        event, str(home) if arguments.env or is_machine(home) else None, arguments.allow_checks
    )
    if said is None:
        with Machine.open(home, env=arguments.env) as machine:
            said = events.answer(machine, event)
    if said:
        output.say(said)
    return 0
