"""`htsm merge`: resolve the conflicts that git left in the surfaces, or merge one as git's merge driver."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from htsm.cli import output
from htsm.cli.arguments import add_home
from htsm.cli.project import layout_of
from htsm.continuity import merging, resolving
from htsm.continuity.git_setup import CONFLICTS
from htsm.continuity.three_way import Sides
from htsm.errors import HtsmError, UsageError
from htsm.runtime.home import find_home, is_machine


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="from git: the base, ours, theirs, and the surface's path"
    )
    add_home(parser)


def run(arguments: Namespace) -> int:
    if len(arguments.files) == 4:
        return _drive(*map(Path, arguments.files))
    if arguments.files:
        raise UsageError("Name no file: htsm merge finds the surfaces that have conflicts.")
    resolved = resolving.resolve(layout_of(find_home(arguments.home, arguments.env)))
    for name, clean in resolved.items():
        output.say(
            f"Merged {name}. Look it over, then git add it." if clean else f"{name} needs merging by hand."
        )
    output.say(
        f"The files as they were are in {resolving.COPIES}/." if resolved else "No surface has a conflict."
    )
    return 0 if all(resolved.values()) else 1


def _drive(base: Path, ours: Path, theirs: Path, path: Path) -> int:
    path = path.absolute()
    for folder in filter(is_machine, path.parents):
        layout = layout_of(find_home(folder))
        for surface, name in layout.paths.items():
            if folder / name == path:
                versions = Sides(base.read_bytes(), ours.read_bytes(), theirs.read_bytes())
                merged, clean = merging.merge(layout, surface, versions)
                ours.write_bytes(merged)
                return 0 if clean else CONFLICTS
    raise HtsmError(
        f"{path} is no machine's surface, so it is merged as text. Run htsm init again.", "bad_surface"
    )
