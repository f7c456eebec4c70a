"""A logged result as the gate would have seen it: out of its blocks, and a value again if Python printed it."""

import ast
import json
import re
import warnings
from datetime import UTC, date, datetime
from typing import Any

from htsm.core.calls.storing import parsed
from htsm.gate.mcp_results import from_texts

_MEDIA = re.compile(r"(input_)?(image|file|audio|video|media|document)([_-](url|data|id|file-id))?")
_LIKE_PYTHON = re.compile(r"\s*(?:[\[{(]|[A-Z]\w*\(\w+=)")


def result_of(content: Any) -> Any:
    """Text that comes in blocks is joined. A logger may also have kept the tool's own value."""
    if isinstance(content, dict) and _is_block(content):
        content = [content]
    if isinstance(content, list) and content and all(map(_is_block, content)):
        content = from_texts([block["text"] for block in content if isinstance(block.get("text"), str)])
    return unprinted(content)


def _is_block(block: Any) -> bool:
    """Rows of a tool's own may have a `type` too, so a block of text must hold little else."""
    match block:
        case {"type": "text" | "input_text" | "output_text", "text": str(), **others}:
            return others.keys() <= {"id", "annotations", "citations", "cache_control", "_meta", "extras"}
        case {"type": str(kind)} if _MEDIA.fullmatch(kind):
            return not {"source", "data", "base64", "image_url", "file_data", "mediaType"}.isdisjoint(block)
    return False


def unprinted(value: Any) -> Any:
    """`{'paid': 40}` as the value that was printed. JSON and any other text stay as they are."""
    if not isinstance(value, str) or not _LIKE_PYTHON.match(value) or parsed(value) is not value:
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            found = _value(ast.parse(value.strip(), mode="eval").body)
        is_data = isinstance(found, dict | list)
        return (
            json.loads(json.dumps(found, ensure_ascii=False).encode(errors="replace")) if is_data else value
        )
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
        return value


def _value(node: ast.expr | None) -> Any:
    """Nothing is run. Raises ValueError for what is no printed value."""
    match node:
        case ast.Dict():
            return {_value(key): _value(item) for key, item in zip(node.keys, node.values, strict=True)}
        case ast.List() | ast.Tuple() | ast.Set():
            return [_value(item) for item in node.elts]
        case ast.Name("nan" | "inf"):
            return None
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return _object(name, node)
        case ast.Constant() | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError("not a printed value")


def _object(name: str, node: ast.Call) -> Any:
    parts = [_value(each) for each in node.args]
    zones = [ast.unparse(each.value) for each in node.keywords if each.arg == "tzinfo"]
    match name, parts:
        case "datetime", _ if all(re.search(r"(?i)utc|TzInfo\(0\)", zone) for zone in zones):
            return datetime(*parts).replace(tzinfo=UTC if zones else None).isoformat()
        case "date", _:
            return date(*parts).isoformat()
        case "Decimal", [str(digits)]:
            return float(digits)
        case (("UUID" | "ObjectId" | "PosixPath" | "WindowsPath"), [str(text)]):
            return text
        case _, [] if name[:1].isupper():
            return {each.arg: _value(each.value) for each in node.keywords}
    return ast.unparse(node)
