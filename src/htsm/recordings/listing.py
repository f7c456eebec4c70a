"""A first environment file from an MCP server's list of tools, by their names, annotations and schemas."""

from collections.abc import Iterator
from typing import Any

from htsm.recordings import naming
from htsm.recordings.drafting import Place

_DEEPEST = 6


def _keys(place: Place, schema: Any, root: dict[str, Any], depth: int = 0) -> Iterator[Place]:
    """The places in a JSON Schema that are named like keys."""
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return
    named = root.get("$defs", {}).get(str(schema.get("$ref")).removeprefix("#/$defs/"))
    for option in (named, *schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        yield from _keys(place, option, root, depth + 1)
    for name, field in schema.get("properties", {}).items():
        yield from _keys(Place(place.tool, (*place.steps, name)), field, root, depth + 1)
    yield from _keys(Place(place.tool, (*place.steps, None)), schema.get("items"), root, depth + 1)
    types = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    if ("string" in types or "integer" in types) and naming.names_a_key(place.name):
        yield place


def _hint(tool: dict[str, Any], name: str) -> object:
    return (tool.get("annotations") or {}).get(name)


def _reads(tool: dict[str, Any], namespace: str) -> bool:
    """A server's word that a tool only reads is taken unless it says, or the name says, that it destroys."""
    if _hint(tool, "destructiveHint") is True or _hint(tool, "readOnlyHint") is False:
        return False
    if _hint(tool, "readOnlyHint") is True:
        return not naming.destroys(tool["name"])
    return naming.only_reads(tool["name"], namespace) and not naming.tells_of_a_change(
        tool.get("description") or ""
    )


def _needs_approval(tool: dict[str, Any], ids: list[Place]) -> bool:
    """An ID that may be left out checks nothing."""
    required = tool["inputSchema"].get("required", [])
    is_destructive = _hint(tool, "destructiveHint") is True or naming.destroys(tool["name"])
    return is_destructive or not any(place.steps[0] in required for place in ids)


def environment(listed: list[dict[str, Any]]) -> dict[str, Any]:
    """A list does not say what results hold, so each kind is learned from fields of its name, wherever they are."""
    namespace = naming.namespace_of([tool["name"] for tool in listed])
    tools: dict[str, Any] = {
        tool["name"]: {"reads": True} if _reads(tool, namespace) else {} for tool in listed
    }
    arguments = {
        place: naming.kind_for(place.names, place.tool)
        for tool in listed
        for place in _keys(Place(tool["name"], ()), tool["inputSchema"], tool["inputSchema"])
    }
    types: dict[str, Any] = {}
    for place, kind in arguments.items():
        if not tools[place.tool].get("reads"):
            tools[place.tool].setdefault("ids", {})[place.path] = kind
            types.setdefault(kind, {"key": place.name if place.steps[-1] else place.name.removesuffix("s")})
    for tool in listed:
        required, learn = tool["inputSchema"].get("required", []), {}
        is_read = "reads" in tools[tool["name"]]
        if not is_read and _needs_approval(
            tool, [place for place in arguments if place.tool == tool["name"]]
        ):
            tools[tool["name"]]["approval"] = True
        is_look_up = is_read and len(required) == 1
        looked_up = arguments.get(Place(tool["name"], tuple(required))) if is_look_up else None
        if looked_up in types and looked_up.lower().split("_")[0] in naming.words_of(tool["name"]):
            types[looked_up], learn["$"] = {"key": required[0]}, looked_up
        tools[tool["name"]]["learn"] = learn
    for name, entry in tools.items():
        for kind, declared in types.items():
            # A field that is called just "id" is of the kind that its tool is named after.
            if declared["key"] != "id" or kind == naming.kind_for([], name):
                entry["learn"].setdefault(f"$..{naming.step(declared['key']).lstrip('.')}", kind)
        if not entry["learn"]:
            del entry["learn"]
    return {"types": types, "tools": tools}
