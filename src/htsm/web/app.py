"""The inspector's routes: the page's files, and the way from the page to the command table."""

import contextlib
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import msgspec
from msgspec import Struct
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from htsm.api.actor import context_of
from htsm.api.machine import Machine
from htsm.commands.parsing import build
from htsm.commands.results import Result
from htsm.commands.table import SPECS, find_spec
from htsm.continuity.surface import PATHS, Layout
from htsm.errors import HtsmError, UsageError
from htsm.runtime.discovery import is_routed, stamp
from htsm.text import storable
from htsm.web.mesh_folder import MeshFolder
from htsm.web.progress import Progress
from htsm.wire.message import MAX_MESSAGE

# Not `mimetypes`: on Windows it follows the registry, which often calls a script plain text.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_LARGEST = 8 * MAX_MESSAGE

Served = Machine | MeshFolder


class _Call(Struct, forbid_unknown_fields=True):
    machine: str = ""
    """Its folder in the mesh."""
    line: str = ""
    command: str | None = None
    values: dict[str, Any] = {}
    row: tuple[int, str] | None = None
    """The number and the mark of the row in /pending that the command is for."""


_Answer = Callable[[Served, _Call], dict[str, Any]]


def _machine(served: Served, call: _Call) -> contextlib.AbstractContextManager[Machine]:
    return served.machine(call.machine) if isinstance(served, MeshFolder) else contextlib.nullcontext(served)


def _surfaces(machine: Machine) -> dict[str, str]:
    return Layout(machine.home, context_of(machine).runtime.environment.config).paths


def _start(served: Served, _: _Call) -> dict[str, Any]:
    commands = [{"name": name, "usage": spec.usage, "summary": spec.summary} for name, spec in SPECS.items()]
    surfaces = PATHS if isinstance(served, MeshFolder) else _surfaces(served)
    return {
        "mesh": isinstance(served, MeshFolder),
        "commands": commands,
        "surfaces": surfaces,
        "home": storable(str(served.home)),
    }


def _run(served: Served, call: _Call) -> dict[str, Any]:
    with _machine(served, call) as machine:
        if call.command is None:
            return machine.parse_input(call.line).as_json()
        command = build(find_spec(call.command), call.values)
        if call.row is None:
            return machine.run(command).as_json()
        # Minting or binding acts on a name, and would do so even if the work that waited for it had ended.
        n, mark = call.row
        with context_of(machine).runtime.locked():
            if mark in (row.mark for row in machine.pending(n=n).pending):
                return machine.run(command).as_json()
        text = f"{n} has ended or changed since it was shown, so nothing was done."
        return Result(outcome="refused", text=text, code="changed").as_json()


def _pulse(progress: Progress, served: Served, call: _Call) -> dict[str, Any]:
    """What the page polls to learn whether to redraw: /status, and a mark of the files outside the journal."""
    with _machine(served, call) as machine:
        mark = [stamp(str(machine.home / name)) for name in ("rejected", *_surfaces(machine).values())]
        routing = {"routing": is_routed(machine.home)} if isinstance(served, MeshFolder) else {}
        return machine.status().as_json() | {"mark": str(mark), "stalled": progress.stalled()} | routing


def _mesh(served: Served, _: _Call) -> dict[str, Any]:
    if not isinstance(served, MeshFolder):
        raise UsageError("This inspector serves one machine. For a mesh, run htsm ui on its folder.")
    return served.overview()


def read_call(body: bytes) -> _Call:
    try:
        return msgspec.json.decode(body, type=_Call)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UsageError(f"The request cannot be read: {error}.") from None


async def _read_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST:
            raise UsageError("The command is longer than 1 MiB. Put the text in a file, and name the file.")
    return bytes(body)


def answers(progress: Progress) -> dict[str, _Answer]:
    """What the page can ask, by name."""
    return {"start": _start, "run": _run, "pulse": partial(_pulse, progress), "mesh": _mesh}


def _refusal(error: HtsmError) -> dict[str, Any]:
    return Result(outcome="refused", text=str(error), code=error.code).as_json()


def answered(answer: _Answer, served: Served, call: _Call) -> dict[str, Any]:
    try:
        return answer(served, call)
    except HtsmError as error:
        return _refusal(error)


def file(request: Request) -> Response:
    name = request.path_params.get("name", "index.html")
    found = next((each for each in (files("htsm.web") / "page").iterdir() if each.name == name), None)
    media_type = _TYPES.get(PurePath(name).suffix)
    if found is None or media_type is None:
        return PlainTextResponse("The inspector has no such page.", 404)
    return Response(found.read_bytes(), media_type=media_type)


def make_app(served: Served, progress: Progress) -> Starlette:
    def api(name: str, answer: _Answer) -> Route:
        async def respond(request: Request) -> Response:
            try:
                result = await run_in_threadpool(answer, served, read_call(await _read_body(request)))
            except HtsmError as error:
                result = _refusal(error)
            return Response(msgspec.json.encode(result), media_type="application/json")

        # POST only, because `Access` lets a GET through on the cookie alone.
        return Route(f"/api/{name}", respond, methods=["POST"])

    calls = [api(name, answer) for name, answer in answers(progress).items()]
    return Starlette(routes=[*calls, Route("/", file), Route("/{name}", file)])
