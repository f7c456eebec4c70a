"""Reading the result of an MCP tool, in the form that it has on the wire."""

from collections.abc import Iterator
from typing import Any

from htsm.core.calls.storing import parsed
from htsm.core.inputs import Reply
from htsm.gate.files import text_in_base64


def reply_from(result: dict[str, Any]) -> Reply:
    """Its one part is the whole result."""
    blocks = result.get("content")
    blocks = [block for block in blocks if isinstance(block, dict)] if isinstance(blocks, list) else []
    texts = [text for block in blocks if isinstance(text := block.get("text"), str)]
    structured = result.get("structuredContent")
    if structured is None or (result.get("isError") and texts):
        value = from_texts(texts or [text for block in blocks for text in _embedded(block)])
    else:
        value = (
            structured["result"]
            if isinstance(structured, dict) and structured.keys() == {"result"}
            else structured
        )
    return Reply("error" if result.get("isError") else "returned", value, (result,), blobs_in(blocks))


def with_empty_list(content: Any, structured: Any) -> Any:
    """Servers differ in whether an empty list has a block, which must not tell that rows have been dropped."""
    return (
        [{"type": "text", "text": "[]"}]
        if content == [] and structured in (None, {"result": []})
        else content
    )


def from_texts(texts: list[str]) -> Any:
    """The SDK sends a plain list as one block for each item."""
    items = list(map(parsed, texts)) if len(texts) > 1 else [""]
    return "\n".join(texts) if any(isinstance(item, str) for item in items) else items


def _embedded(block: dict[str, Any]) -> Iterator[str]:
    resource = block.get("resource")
    if isinstance(resource, dict) and isinstance(resource.get("text"), str):
        yield resource["text"]


def blobs_in(value: Any) -> tuple[str, ...]:
    """The text of each resource that comes as base64."""
    if isinstance(value, dict) and isinstance(value.get("blob"), str):
        return tuple(filter(None, [text_in_base64(value["blob"])]))
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return tuple(text for item in inner for text in blobs_in(item))
