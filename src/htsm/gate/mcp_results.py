"""Reading the result of an MCP tool, in the form that it has on the wire."""

import base64
from collections.abc import Iterator
from typing import Any

from htsm.core.calls.storing import parsed
from htsm.core.inputs import Reply
from htsm.text import storable


def reply_from(result: dict[str, Any]) -> Reply:
    """Its one part is the whole result."""
    blocks = result.get("content")
    blocks = [block for block in blocks if isinstance(block, dict)] if isinstance(blocks, list) else []
    texts = [text for block in blocks if isinstance(text := block.get("text"), str)]
    structured = result.get("structuredContent")
    if structured is None or (result.get("isError") and texts):
        value = from_texts(texts or [text for block in blocks for text in _embedded(block, "text")])
    else:
        value = (
            structured["result"]
            if isinstance(structured, dict) and structured.keys() == {"result"}
            else structured
        )
    blobs = tuple(text for block in blocks for blob in _embedded(block, "blob") for text in _decoded(blob))
    return Reply("error" if result.get("isError") else "returned", value, (result,), blobs)


def from_texts(texts: list[str]) -> Any:
    """The SDK sends a plain list as one block for each item."""
    items = list(map(parsed, texts)) if len(texts) > 1 else [""]
    return "\n".join(texts) if any(isinstance(item, str) for item in items) else items


def _embedded(block: dict[str, Any], form: str) -> Iterator[str]:
    resource = block.get("resource")
    if isinstance(resource, dict) and isinstance(resource.get(form), str):
        yield resource[form]


def _decoded(blob: str) -> Iterator[str]:
    """A blob may be text. A picture is not judged."""
    try:
        yield storable(base64.b64decode(blob).decode("utf-8-sig"))
    except ValueError:
        return
