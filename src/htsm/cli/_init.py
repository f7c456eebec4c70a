"""`htsm init [DIR]`: set a folder up as a machine. It overwrites nothing, so it is safe to repeat."""

import json
import os
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from htsm.accepted import Accepted
from htsm.cli import output
from htsm.cli.arguments import named_folder
from htsm.cli.project import layout_of
from htsm.continuity import git, git_setup
from htsm.continuity.surface import Layout
from htsm.continuity.usual_check import usual_check
from htsm.environment.definition import FILE_NAME, FILE_NAMES, YAML_FILE_NAME
from htsm.environment.loading import is_yaml, load_environment
from htsm.errors import EnvironmentFileError, HtsmError, UsageError
from htsm.hooks.agents import AGENTS
from htsm.hooks.guard.rule_file import add_rules, remove_rules
from htsm.hooks.install import install, is_set_up, uninstall
from htsm.hooks.program import find_program
from htsm.hooks.settings import Choices
from htsm.os_compat.files import replace_file
from htsm.runtime import trust
from htsm.runtime.home import PRIVATE, Home, find_home, journal_file
from htsm.runtime.settings import IDENTITY_FILE, EnvironmentFile
from htsm.text import printable
from htsm.wire.ids import is_address

_PACKAGE = Path(__file__).parent.parent
_SCHEMA = "environment.schema.json"
_YAML_STARTER = """\
routes: {}  # Where mail goes, by ID or pattern.
inventory: {}  # The objects that the machine owns from the start.
types: {}  # The fields and the lifecycle of each kind.
tools: {}  # What the gate requires of each of your tools.
config:
  trusted: [ENVIRONMENT]  # The senders that may introduce IDs.
  read: own  # Each conversation sees only its own objects."""
_LEFT_BY_A_RUN = {PRIVATE, "inbox", "outbox", "rejected", "__pycache__"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", metavar="DIR", help="the folder (else $HTSM_HOME, else this one)"
    )
    parser.add_argument("--home", metavar="DIR", help="another way to name the folder")
    parser.add_argument("--id", metavar="ID", help="an identity to write into the environment file")
    parser.add_argument("--yaml", action="store_true", help="write the environment file as YAML, not JSON")
    parser.add_argument("--example", metavar="NAME", help=f"copy an example: {', '.join(_examples())}")
    parser.add_argument("--agent", choices=AGENTS, help="register htsm with a coding agent")
    parser.add_argument(
        "--strict",
        action="store_true",
        help="with claude-code or codex: block its edits until it has reoriented",
    )
    parser.add_argument(
        "--guard", action="store_true", help="put the agent's own tools behind the gate's rules"
    )
    parser.add_argument("--allow-checks", action="store_true", help="let the agent run checks without asking")
    parser.add_argument("--tools", choices=("continuity", "all"), help="the agent's tools (continuity)")
    parser.add_argument(
        "--remove",
        action="store_true",
        help="take htsm out of that agent's settings, or out of all and git's",
    )


def run(arguments: Namespace) -> int:
    folder = named_folder(arguments)
    _check_usage(arguments)
    home = find_home(folder or os.environ.get("HTSM_HOME") or ".").folder
    if arguments.remove:
        return _remove(home, arguments.agent)
    if arguments.id is not None:
        _check_identity(home, arguments.id)
    files = _example(arguments.example) if arguments.example is not None else _starter(home, arguments)
    if arguments.example is not None:
        _check_no_other_environment(home, files)
    if not journal_file(home).exists() and (clash := git_setup.clashes(Layout(home)).get("inbox")):
        raise HtsmError(f"{clash} Nothing was changed.", "bad_home")
    home.mkdir(parents=True, exist_ok=True)
    # The agent's settings come first, since a refusal there promises that nothing was changed.
    choices = Choices(arguments.strict, arguments.allow_checks, arguments.tools, arguments.guard)
    advice = install(home, arguments.agent, choices) if arguments.agent else []
    for name, data in files.items():
        output.say(_create(home, name, data, arguments.example is not None))
    for line in [*(add_rules(home) if arguments.guard else ()), *_accept(home, arguments)]:
        output.say(line)
    for name in files:
        if name.name in FILE_NAMES and len(name.parts) <= 2:
            for line in _prepare_home(home / name.parent, home, propose=arguments.example is None):
                output.say(line)
    then = "README.md there shows what to try." if arguments.example else "Run htsm there for the prompt."
    output.say("\n".join([f"{home} is ready. {then}" if not advice else f"{home} is ready.", *advice]))
    return 0


def _accept(home: Path, arguments: Namespace) -> list[str]:
    if not (arguments.guard or arguments.allow_checks or Accepted(home).file):
        return []
    if not (change := trust.Change(home)):
        return []
    change.accept()
    accepted = f"Accepted {change.name}. A change to it takes effect once you run htsm trust."
    return [accepted] if change.is_first else [printable(change.difference()), accepted]


def _remove(home: Path, agent: str | None) -> int:
    lines = uninstall(home, [AGENTS[agent]] if agent else list(AGENTS.values()))
    if not any(is_set_up(home, it) for it in AGENTS.values() if it.name != agent and agent):
        lines += remove_rules(home) if Home(home).environment.exists() else []
        lines += ["Removed the record of what you accepted and approved"] * trust.forget(home)
    if agent is None and home.is_dir() and git_setup.remove_driver(layout_of(find_home(home))):
        lines.append("Removed the merge driver from this clone")
    kept = "The surfaces, the journal, the environment file and git's lines for them are kept."
    output.say("\n".join([*lines, kept]) if lines else "There was nothing to remove.")
    return 0


def _check_usage(arguments: Namespace) -> None:
    for name in ("strict", "guard", "allow_checks", "tools", "id", "example", "yaml"):
        option = f"--{name.replace('_', '-')}"
        if getattr(arguments, name) and arguments.remove:
            raise UsageError(f"--remove takes all of htsm out of an agent's settings. Leave out {option}.")
        if getattr(arguments, name) and not arguments.agent and name not in ("id", "example", "yaml"):
            raise UsageError(f"{option} is for a coding agent. Add --agent claude-code.")
    if arguments.id is not None and arguments.example:
        raise UsageError("An example comes with its own identity. Leave out --id.")
    if arguments.yaml and arguments.example:
        raise UsageError("An example comes with its own environment file. Leave out --yaml.")
    if arguments.id is not None and not is_address(arguments.id):
        raise UsageError(
            f"{arguments.id!r} cannot be a machine's identity. Use an ID such as MACHINE#desk01."
        )


def _check_identity(home: Path, id: str) -> None:
    stored, file = home / PRIVATE / IDENTITY_FILE, Home(home).environment
    if stored.exists() and (known := stored.read_text(encoding="utf-8", errors="replace").strip()) != id:
        raise HtsmError(
            f"The machine in {home} is {known} already. Give {id} a folder of its own.", "identity_conflict"
        )
    if file.exists() and load_environment(EnvironmentFile(Home(home)).read(), str(file)).id != id:
        raise HtsmError(
            f'{file} exists, and init overwrites nothing. Set "id": "{id}" in it yourself, or leave out --id.',
            "identity_conflict",
        )


def _check_no_other_environment(home: Path, files: dict[Path, bytes]) -> None:
    """An example works only with its own environment file, and init never replaces one that is there."""
    for name, data in files.items():
        path = Home(home / name.parent).environment
        if name.name in FILE_NAMES and path.is_file() and (path.name, path.read_bytes()) != (name.name, data):
            raise HtsmError(
                f"{path} exists, and is not the example's. Give the example a new folder.", "exists"
            )


def _starter(home: Path, arguments: Namespace) -> dict[Path, bytes]:
    """Under the name of the file that is there, if there is one, so that a second is never made."""
    there, id, check = Home(home).environment, arguments.id, usual_check(home)
    name = there.name if there.exists() else YAML_FILE_NAME if arguments.yaml else FILE_NAME
    if is_yaml(name):
        lines = [f"# yaml-language-server: $schema=./{PRIVATE}/{_SCHEMA}", *([f"id: {id}"] if id else [])]
        lines += [_YAML_STARTER, *([f"  checks: {json.dumps({'tests': check})}"] if check else [])]
        return {Path(name): "\n".join([*lines, ""]).encode()}
    # Without an "id", each clone of a repository gets an identity of its own.
    head = {"$schema": f"./{PRIVATE}/{_SCHEMA}"} | ({"id": id} if id else {})
    rest: dict[str, dict[str, object]] = {
        "routes": {},
        "inventory": {},
        "types": {},
        "config": {"trusted": ["ENVIRONMENT"], "read": "own"},
    }
    if check:
        rest["config"] |= {"checks": {"tests": check}}
    return {Path(FILE_NAME): f"{json.dumps(head | rest, indent=2)}\n".encode()}


def _examples() -> dict[str, Path]:
    # An editable install runs from the checkout, where the examples lie beside src/.
    folder = _PACKAGE / "examples"
    folder = folder if folder.is_dir() else _PACKAGE.parent.parent / "examples"
    return {readme.parent.name: readme.parent for readme in sorted(folder.glob("*/README.md"))}


def _example(name: str) -> dict[Path, bytes]:
    examples = _examples()
    if name not in examples:
        raise UsageError(f"There is no example {name!r}. Choose {' or '.join(examples)}.")
    found = {path.relative_to(examples[name]): path for path in sorted(examples[name].rglob("*"))}
    return {
        name: path.read_bytes()
        for name, path in found.items()
        if path.is_file() and _LEFT_BY_A_RUN.isdisjoint(name.parts)
    }


def _create(home: Path, name: Path, data: bytes, compare: bool) -> str:
    path = home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with open(path, "xb") as file:
            file.write(data)
    except FileExistsError:
        differs = compare and (not path.is_file() or path.read_bytes() != data)
        return f"Kept {name.as_posix()}" + (", which is not the example's" if differs else "")
    except OSError:
        # Remove the partial file, or the next run would keep it as the user's own.
        path.unlink(missing_ok=True)
        raise
    return f"Created {name.as_posix()}"


def _prepare_home(home: Path, top: Path, propose: bool) -> Iterator[str]:
    """Make the folders and htsm's own copy of the schema for editors, and set git up. Yields lines for the user."""
    file = Home(home).environment.name
    try:
        layout = layout_of(find_home(home))
    except EnvironmentFileError:
        layout = Layout(home)
        yield f"{file} has a mistake, which htsm check shows. Run this again once it is mended."
    for name in ("inbox", "outbox", *(os.path.dirname(path) for path in layout.paths.values())):
        (home / name).mkdir(parents=True, exist_ok=True)
    replace_file(home / PRIVATE / _SCHEMA, (_PACKAGE / _SCHEMA).read_bytes())
    yield from (f"Warning: {clash}" for clash in git_setup.clashes(layout).values())
    for path in git_setup.prepare_git(layout):
        yield f"Prepared {path.relative_to(top).as_posix()}"
    try:
        if not git.is_ignored(home, file) and git_setup.install_driver(layout, find_program()):
            yield "Prepared git to merge the surfaces. Each clone needs htsm init for that."
    except HtsmError as error:
        yield f"Git will merge the surfaces as plain text. {error}"
    check = usual_check(home) if propose else None
    if check and not layout.config.checks:
        yield f'To let /verify run the tests, add to config in {file}: "checks": {json.dumps({"tests": check})}'
    elif check and layout.config.checks.get("tests") == tuple(check):
        yield f"/verify tests runs `{shlex.join(check)}`. If that is not right, change config.checks in {file}."
