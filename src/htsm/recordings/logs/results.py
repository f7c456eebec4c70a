"""A logged result as the gate would have seen it: out of its blocks, and a value again if Python printed it."""

import re
from typing import Any

from htsm.core.calls.printed import unprinted
from htsm.gate.mcp_results import from_texts

_MEDIA = re.compile(r"(input_)?(image|file|audio|video|media|document)([_-](url|data|id|file-id))?")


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
