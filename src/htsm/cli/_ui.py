"""`htsm ui`: serve the inspector for one machine or a mesh folder."""

import contextlib
import signal
import time
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from htsm.api.extras import require
from htsm.cli import output
from htsm.cli.arguments import add_machine, add_model, named_folder, open_machine
from htsm.errors import UsageError

if TYPE_CHECKING:
    from htsm.runtime.discovery import Survey
    from htsm.runtime.tick import Tick


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", metavar="DIR", help="a mesh folder, or a machine's")
    parser.add_argument(
        "--port", type=int, metavar="N", help="the port (else the same as last time, if free)"
    )
    add_machine(parser)
    add_model(parser)


def _find_mesh(arguments: Namespace) -> "Survey | None":
    """The machines under the folder, or None if the folder is to be served as one machine."""
    from htsm.runtime.discovery import Survey
    from htsm.runtime.home import find_home, is_machine

    folder = find_home(arguments.home, arguments.env).folder
    if not folder.exists() or (not arguments.folder and (arguments.env or is_machine(folder))):
        return None
    survey = Survey(folder)
    # An empty folder that was named may be a mesh that is still to be filled.
    holds_others = any(found.home != folder for found in survey.found())
    return survey if holds_others or (arguments.folder and not is_machine(folder)) else None


def _serve_mesh(survey: "Survey", arguments: Namespace) -> None:
    from htsm.cli.driving import lend_model
    from htsm.web.mesh_folder import MeshFolder
    from htsm.web.server import Inspector

    folder = MeshFolder(survey, lambda machine: lend_model(machine, arguments))
    with contextlib.closing(folder), Inspector(folder, arguments.port) as inspector:
        output.note(f"Inspecting the machines under {survey.root}; htsm mesh runs them. Ctrl-C stops it.")
        output.say(inspector.url)
        while True:
            time.sleep(60)


def _serve_machine(arguments: Namespace) -> None:
    from htsm.api.actor import context_of
    from htsm.cli.driving import lend_model
    from htsm.runtime.problems import ProblemReporter
    from htsm.web.server import Inspector

    with open_machine(arguments, is_visitor=True) as machine, Inspector(machine, arguments.port) as inspector:
        lend_model(machine, arguments)
        output.note(f"Serving {machine.id} from {machine.home}. Ctrl-C stops it.")
        output.say(inspector.url)
        report = ProblemReporter(context_of(machine).runtime, output.note)

        def after(tick: "Tick") -> None:
            inspector.progress(tick)
            report(tick)

        machine.serve(after)


def run(arguments: Namespace) -> int:
    if not 0 <= (arguments.port or 0) <= 65535:
        raise UsageError(f"There is no port {arguments.port}. Give a number up to 65535.")
    arguments.home = named_folder(arguments)
    require("web")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if survey := _find_mesh(arguments):
            _serve_mesh(survey, arguments)
        else:
            _serve_machine(arguments)
    except KeyboardInterrupt:
        output.note("Stopped.")
    return 0
