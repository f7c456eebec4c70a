"""Finding the machine of the project that a coding agent works in."""

import os
from argparse import Namespace
from pathlib import Path

from htsm.continuity.surface import Layout
from htsm.environment.loading import load_environment
from htsm.hooks.reading import nearest_machine, project_starts
from htsm.runtime.home import Home, find_home
from htsm.runtime.settings import EnvironmentFile


def layout_of(home: Home) -> Layout:
    """Where the environment file puts the surfaces. No journal is opened, or made."""
    data = EnvironmentFile(home).read()
    return (
        Layout(home.folder, load_environment(data, str(home.environment)).config)
        if data.strip()
        else Layout(home.folder)
    )


def project_home(arguments: Namespace, starts: list[str] | None = None) -> Path:
    """The usual search for a home, but from a coding agent's folders.

    Where there is no machine, this is the folder in which one belongs.
    """
    if arguments.home or arguments.env or os.environ.get("HTSM_HOME"):
        return find_home(arguments.home, arguments.env).folder
    starts = starts or project_starts()
    return Path(nearest_machine(starts) or starts[0])
