"""Finding the machine of the project that a coding agent works in."""

import os
from argparse import Namespace
from pathlib import Path

from htsm.continuity.surface import Layout
from htsm.environment.definition import Environment
from htsm.environment.loading import load_environment
from htsm.hooks.reading import nearest_machine, project_starts
from htsm.runtime.home import Home, find_home
from htsm.runtime.settings import EnvironmentFile


def rules_in_force(home: Home) -> Environment:
    """No journal is opened, or made."""
    file = EnvironmentFile(home, as_accepted=True)
    data = file.read()
    return load_environment(data, file.name) if data.strip() else Environment()


def layout_of(home: Home) -> Layout:
    return Layout(home.folder, rules_in_force(home).config)


def project_home(arguments: Namespace, starts: list[str] | None = None) -> Path:
    """The usual search for a home, but from a coding agent's folders.

    Where there is no machine, this is the folder in which one belongs.
    """
    if arguments.home or arguments.env or os.environ.get("HTSM_HOME"):
        return find_home(arguments.home, arguments.env).folder
    starts = starts or project_starts()
    return Path(nearest_machine(starts) or starts[0])
