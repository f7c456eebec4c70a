"""Making the folder of a new machine. Its journal is left to whoever first runs it."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from htsm.environment.definition import FILE_NAME
from htsm.environment.loading import parse_document
from htsm.errors import HtsmError
from htsm.os_compat.files import patiently, replace_file, sync_folder
from htsm.runtime.home import Home
from htsm.runtime.settings import EnvironmentFile

MESH_ID_LENGTH = 10
"""Machines draw their keys without asking each other, so in a mesh longer keys make a clash unlikely."""


def read_template(path: Path) -> dict[str, Any]:
    """The content of an environment file, once it has been checked. `path` may be the file's folder."""
    home = Home(path) if path.is_dir() else Home(path.parent, path)
    if not home.environment.is_file():
        raise HtsmError(
            f"There is no template at {home.environment}. Name an environment file.", "unknown_template"
        )
    file = EnvironmentFile(home)
    data = file.read()
    file.load(data)
    template: dict[str, Any] = parse_document(data, file.name).value
    return template


def route_between(home: Path, other: Path) -> str:
    """The way from one home to another's inbox. A relative one survives moving both."""
    try:
        return Path(os.path.relpath(other / "inbox", home)).as_posix()
    except ValueError:
        # Windows has no relative path between drives.
        return str(other / "inbox")


def make_home(folder: Path, id: str, template: dict[str, Any], parent: str, parent_home: Path) -> None:
    """The folder appears whole and durably, so a mesh never finds half a machine."""
    if Home(folder).environment.exists():
        # The folder is named after the new ID, so an interrupted try with the same retry key made this one.
        return
    own = {
        "id": id,
        "routes": template.get("routes", {}) | {parent: route_between(folder, parent_home)},
        "config": {"id_length": MESH_ID_LENGTH} | template.get("config", {}),
    }
    text = json.dumps({"id": id} | template | own, indent=2, ensure_ascii=False)
    draft = folder.with_name(f".{folder.name}.tmp")
    try:
        for name in ("inbox", "outbox"):
            (draft / name).mkdir(parents=True, exist_ok=True)
        replace_file(draft / FILE_NAME, f"{text}\n".encode())
        patiently(lambda: os.rename(draft, folder))
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    sync_folder(folder.parent)
