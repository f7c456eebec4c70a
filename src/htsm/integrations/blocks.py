"""Content blocks, as the frameworks give them for an MCP server's result or a tool's files."""

from typing import Any

from htsm.gate.mcp_results import from_texts

_BLOCK_TYPES = ("text", "image", "file", "audio", "video", "text-plain", "image_url", "document")


def result_of_blocks(content: Any, structured: Any = None) -> Any:
    """What the rules read of a tool's content, as JSON. Anything but blocks is the result as it is."""
    if structured is not None:
        is_wrapped = isinstance(structured, dict) and structured.keys() == {"result"}
        return structured["result"] if is_wrapped else structured
    blocks = content if isinstance(content, list) else [content]
    if not blocks or not all(map(_is_block, blocks)):
        return content
    return from_texts([block["text"] for block in blocks if block["type"] == "text"])


def _is_block(value: Any) -> bool:
    if not isinstance(value, dict) or value.get("type") not in _BLOCK_TYPES:
        return False
    if value["type"] == "text":
        return isinstance(value.get("text"), str) and value.keys() <= {
            "type",
            "text",
            "id",
            "annotations",
            "extras",
        }
    return not value.keys().isdisjoint(
        ("base64", "url", "image_url", "file_data", "file_url", "file_id", "source")
    )
