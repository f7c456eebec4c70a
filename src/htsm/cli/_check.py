"""`htsm check`: validate an environment file without running it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from htsm.cli import output
from htsm.cli.arguments import add_home
from htsm.environment.inspection import inspect_environment
from htsm.errors import EnvironmentFileError
from htsm.runtime.home import find_home
from htsm.runtime.settings import EnvironmentFile


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="an environment file, or a machine's folder")
    parser.add_argument("--json", action="store_true", help="print the problems as JSON")
    parser.add_argument("--schema", action="store_true", help="print the JSON Schema for editors instead")
    add_home(parser)


def read_environment(named: str | None, arguments: Namespace) -> tuple[bytes, str]:
    """The environment file that the command line means, and its name."""
    is_folder = named is not None and Path(named).is_dir()
    home = find_home(named, None) if is_folder else find_home(arguments.home, named or arguments.env)
    if not home.environment.exists():
        raise EnvironmentFileError(
            f"There is no environment file at {home.environment}. htsm init writes one."
        )
    return EnvironmentFile(home).read(), str(home.environment) if is_folder or not named else named


def run(arguments: Namespace) -> int:
    if arguments.schema:
        from htsm.environment.schema import environment_schema

        output.say_json(environment_schema(), 2)
        return 0
    data, source = read_environment(arguments.file, arguments)
    problems = inspect_environment(data, source)
    failed = any(problem.severity == "error" for problem in problems)
    text = "\n".join(map(str, problems)) or f"{source} is sound."
    if arguments.json:
        rows = [
            {"severity": each.severity, "path": each.path, "line": each.line, "text": each.text}
            for each in problems
        ]
        verdict = {"outcome": "refused", "code": EnvironmentFileError.code} if failed else {"outcome": "done"}
        output.say_json(verdict | {"text": text, "problems": rows})
    else:
        output.say(text)
    return int(failed)
