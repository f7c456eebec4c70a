"""The text of a file that a tool gives, as far as `read` needs it."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from htsm.text import storable

_SAMPLE = 4096
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x1f]")


def text_in(data: bytes) -> str | None:
    """None for a picture or the like. Keys and the names of fields come out alike in UTF-8, UTF-16 and code pages."""
    plain = data.replace(b"\0", b"")
    sample = plain[:_SAMPLE]
    text = plain.decode("utf-8-sig", "replace")
    if "\ufffd" in text and 50 * len(_CONTROL.findall(sample)) > len(sample):
        return None
    return storable(text.lstrip("\ufffd"))


def text_in_base64(encoded: str) -> str | None:
    try:
        return text_in(base64.b64decode(encoded))
    except ValueError:
        return None


def decoded_blobs(tree: Any) -> tuple[str, ...]:
    """The text of the files in a JSON tree, which a model can read although they are encoded."""
    return tuple(filter(None, (text_in_base64(each.rpartition("base64,")[2]) for each in _blobs(tree))))


def _blobs(tree: Any) -> Iterator[str]:
    if isinstance(tree, list):
        for item in tree:
            yield from _blobs(item)
    elif isinstance(tree, dict):
        for name, item in tree.items():
            is_blob = name in ("base64", "file_data", "blob") or (name == "data" and "media_type" in tree)
            yield from [item] if is_blob and isinstance(item, str) else _blobs(item)
