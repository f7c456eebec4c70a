"""How names are spelt: the stored form of a name, and the kind of object that it implies."""

import re
from collections.abc import Container

from htsm.wire.ids import is_name

_QUOTES = "`\"'“”‘’ \t"
_ARTICLES = re.compile(r"^(?:(?:THE|AN?|NEW)_)+(?=[A-Z])")


def unquoted(reference: str) -> str:
    return reference.strip(_QUOTES)


def canonical(reference: str) -> str:
    """The form in which a name is stored: `the customer` is `THE_CUSTOMER`."""
    text = unquoted(reference)
    kind, mark, key = text.partition("#")
    if mark:
        return f"{kind.upper()}#{key}"
    name = "_".join(text.upper().replace("-", " ").split())
    return name if is_name(name) else text


def _kind_before_key(text: str, known: Container[str]) -> str | None:
    if marked := re.match(r"([A-Za-z]\w*)[#:]", text):
        return marked[1].upper()
    head, _, key = text[:200].replace("-", "_").rpartition("_")
    return head.upper() if head.upper() in known and any(map(str.isdigit, key)) else None


def has_key(name: str, known: Container[str]) -> bool:
    """Whether a name is spelt as a kind and a key, as ORDER#9 and order_9 are."""
    return "#" in name or _kind_before_key(unquoted(name), known) is not None


def implied_kind(name: str, known: Container[str]) -> str | None:
    """The kind that minting a concept or an imagined ID gives."""
    text = unquoted(name)
    kind = _kind_before_key(text, known) or _ARTICLES.sub("", canonical(text))
    return kind if is_name(kind) else None
