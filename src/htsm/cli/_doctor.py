"""`htsm doctor`: check that a project is set up for coding agents, and say how to mend what is not."""

import os
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import partial

from htsm.accepted import Accepted
from htsm.cli import output
from htsm.cli.arguments import add_home, require_named_machine
from htsm.cli.project import rules_in_force
from htsm.continuity import git, git_setup
from htsm.continuity.evidence import EvidenceFile
from htsm.continuity.map import MapFile
from htsm.continuity.surface import Layout, SurfaceError, SurfaceFile
from htsm.errors import HtsmError
from htsm.hooks import doctor
from htsm.hooks.agents import AGENTS
from htsm.hooks.install import is_set_up
from htsm.hooks.program import cannot_start, first_word
from htsm.runtime.home import find_home, is_machine
from htsm.runtime.trust import unaccepted
from htsm.text import listed

_OK = {"codex": "ok, if you have trusted the project and its hooks in Codex"}


def configure(parser: ArgumentParser) -> None:
    add_home(parser)
    parser.add_argument("--json", action="store_true", help="print the problems of each part as JSON")


def run(arguments: Namespace) -> int:
    require_named_machine(arguments)
    home = find_home(arguments.home, arguments.env)
    if not (arguments.env or is_machine(home.folder)):
        raise HtsmError(
            f"There is no machine in {home.folder} or above it. Run htsm init --agent.", "bad_home"
        )
    rules = rules_in_force(home)
    layout = Layout(home.folder, rules.config)
    agents = [agent for agent in AGENTS.values() if is_set_up(home.folder, agent)]
    found = {"surfaces": list(_surfaces(layout)), "checks": list(_checks(layout)), "git": list(_git(layout))}
    found |= {agent.name: list(doctor.problems(home.folder, agent, rules)) for agent in agents}
    if Accepted(home.folder).file:
        found["trust"] = unaccepted(home.folder)
    if not agents:
        found["agents"] = [f"None is set up. Run htsm init --agent with {listed(AGENTS, 'or')}."]
    if arguments.json:
        output.say_json({"outcome": "failed" if any(found.values()) else "done", "problems": found})
    else:
        output.say(
            "\n".join(
                f"{part}: {line}" for part, lines in found.items() for line in lines or [_OK.get(part, "ok")]
            )
        )
    return int(any(found.values()))


def _surfaces(layout: Layout) -> Iterator[str]:
    map = MapFile(layout)
    readers: dict[str, Callable[[], object]] = {"map": map.read, "evidence": EvidenceFile(layout).load}
    for surface, name in layout.paths.items():
        try:
            readers.get(surface, partial(SurfaceFile.text, SurfaceFile(layout.home, name)))()
        except SurfaceError as error:
            yield str(error)
    yield from map.unread_keys()


def _checks(layout: Layout) -> Iterator[str]:
    if not layout.config.checks:
        yield 'There are none, so nothing can be verified. Name one in config.checks, like {"tests": ["pytest", "-q"]}.'
    for name, (program, *_) in layout.config.checks.items():
        if not shutil.which(layout.home / program if os.path.dirname(program) else program):
            yield f"{name} runs {program}, which was not found. Install it, or mend config.checks.{name}."


def _git(layout: Layout) -> Iterator[str]:
    if git.private_path(layout.home, "config") is None:
        yield "This is in no git repository, so the packet cannot say what has changed. Run git init, then htsm init."
        return
    yield from git_setup.clashes(layout).values()
    if files := git_setup.unprepared(layout):
        yield f"Some of htsm's lines are missing from {listed(files)}. Run htsm init."
    driver = git_setup.driver(layout)
    if not driver or git_setup.undriven(layout):
        yield "This clone would merge the surfaces as plain text. Run htsm init."
    elif cannot_start(first_word(driver)):
        yield f"The merge driver runs {first_word(driver)}, which is gone. Run htsm init."
