"""What is known of a tool before any guess: its description, its annotations and its fields."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from htsm.recordings.drafts import naming

_DEEPEST = 6


class Place(NamedTuple):
    """Where a value stands in the arguments or the result of a tool."""

    tool: str
    steps: tuple[str | None, ...]
    """Names of fields, and None for any item."""

    @property
    def names(self) -> list[str]:
        return [name for name in self.steps if name is not None]

    @property
    def name(self) -> str:
        return next(reversed(self.names), "")

    @property
    def path(self) -> str:
        return "$" + "".join("[*]" if name is None else naming.step(name) for name in self.steps)


class Field(NamedTuple):
    """One that holds text or a whole number."""

    place: Place
    is_text: bool = True
    description: str = ""
    format: str = ""

    @property
    def words(self) -> list[str]:
        return naming.words_of(self.place.name) or [""]


class Signature(NamedTuple):
    name: str
    arguments: list[Field]
    results: list[Field] = []
    description: str = ""
    hints: dict[str, Any] = {}
    """MCP's annotations."""
    required: list[str] = []
    may_be_empty: list[str] = []
    """The arguments that may be null or an empty list."""

    @property
    def words(self) -> list[str]:
        return naming.words_of(self.name)

    @property
    def nouns(self) -> set[str]:
        return set(map(naming.singular, self.words))


def signature_of(listed: dict[str, Any]) -> Signature:
    """From an item of a server's list of tools."""
    top, takes, gives = Place(listed["name"], ()), listed["inputSchema"], listed.get("outputSchema") or {}
    results = list(_fields(top, gives, gives, {}))
    if _part(gives, "properties", dict).keys() == {"result"}:
        # The gate takes a result out of this wrapper.
        results = [each._replace(place=Place(top.tool, each.place.steps[1:])) for each in results]
    return Signature(
        top.tool, list(_fields(top, takes, takes, {})), results, listed.get("description") or "",
        listed.get("annotations") or {}, _part(takes, "required", list),
        [name for name, each in _part(takes, "properties", dict).items() if _may_be_empty(each)],
    )  # fmt: skip


def _part(schema: dict[str, Any], keyword: str, shape: type) -> Any:
    return schema[keyword] if isinstance(schema.get(keyword), shape) else shape()


def _fields(
    place: Place, schema: Any, root: dict[str, Any], outer: dict[str, Any], depth: int = 0
) -> Iterator[Field]:
    """`outer` is the schema of the list or the choice that this is part of, whose description applies here too."""
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return
    about = {"description": _part(schema, "description", str) or outer.get("description", "")}
    section, _, name = _part(schema, "$ref", str).removeprefix("#/").partition("/")
    options = [each for keyword in ("anyOf", "oneOf", "allOf") for each in _part(schema, keyword, list)]
    for option in (_part(root, section, dict).get(name), *options):
        yield from _fields(place, option, root, about, depth + 1)
    for name, field in _part(schema, "properties", dict).items():
        yield from _fields(Place(place.tool, (*place.steps, name)), field, root, {}, depth + 1)
    yield from _fields(Place(place.tool, (*place.steps, None)), schema.get("items"), root, about, depth + 1)
    types = _part(schema, "type", list) or [schema.get("type")]
    if ("string" in types or "integer" in types) and "enum" not in schema:
        yield Field(place, "string" in types, about["description"], _part(schema, "format", str))


def _may_be_empty(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return False
    types = _part(schema, "type", list) or [schema.get("type")]
    options = [each for keyword in ("anyOf", "oneOf") for each in _part(schema, keyword, list)]
    return (
        "null" in types
        or ("array" in types and not schema.get("minItems"))
        or any(map(_may_be_empty, options))
    )
