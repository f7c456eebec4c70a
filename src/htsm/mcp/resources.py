"""The surfaces as MCP resources. Reading one changes nothing."""

from mcp import MCPError, types

from htsm.commands.context import Context
from htsm.commands.continuity.changes import focus_of
from htsm.continuity.surface import PATHS, SurfaceError, SurfaceFile
from htsm.text import printable
from htsm.toolset.calls import run_tool

_SCHEME = "htsm://"
_SURFACES = {
    "map": ("application/yaml", "The objective, constraints, decisions, rejected paths and next action."),
    "scratch": ("text/markdown", "Notes for the open subgoal."),
    "evidence": ("application/jsonl", "Findings that changed belief, oldest first."),
    "plan": ("text/markdown", "The ordered steps ahead."),
    "system": ("text/markdown", "How the live code works; each claim cites a file."),
    "handoff": ("text/markdown", "The re-entry packet, as of the last compaction."),
    "output": ("text/plain", "The latest replies, mail sent and artifacts of checks."),
}


def listing() -> list[types.Resource]:
    return [
        types.Resource(uri=_SCHEME + name, name=name, description=description, mime_type=mime_type)
        for name, (mime_type, description) in _SURFACES.items()
    ]


def read(context: Context, uri: str) -> types.ReadResourceResult:
    name = uri.removeprefix(_SCHEME)
    if name not in _SURFACES:
        known = ", ".join(_SCHEME + each for each in _SURFACES)
        raise MCPError(types.INVALID_PARAMS, f"There is no such resource. The resources are {known}.")
    try:
        if name in PATHS:
            text = printable(
                SurfaceFile(context.runtime.home.folder, focus_of(context).layout.paths[name]).text()
            )
        else:
            text = run_tool(context, name, {})[1]
    except SurfaceError as error:
        raise MCPError(types.INTERNAL_ERROR, str(error)) from None
    contents = types.TextResourceContents(uri=uri, mime_type=_SURFACES[name][0], text=text)
    return types.ReadResourceResult(contents=[contents])
