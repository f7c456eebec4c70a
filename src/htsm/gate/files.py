"""The text of a file that a tool gives, as far as `read` needs it."""

import base64
import re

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
