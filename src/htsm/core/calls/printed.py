"""Reading a value back from the text that Python prints for it."""

import ast
import json
import re
import warnings
from datetime import UTC, date, datetime
from typing import Any

from htsm.core.calls.storing import parsed

_LIKE_PYTHON = re.compile(r"\s*(?:[\[{(]|[A-Z]\w*\(\w+=)")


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
