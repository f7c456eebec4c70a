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


def implied_kind(name: str, known: Container[str]) -> str | None:
    """The kind that minting a concept or an imagined ID gives."""
    text = unquoted(name)
    marked = re.match(r"([A-Za-z]\w*)[#:]", text)
    head, _, key = text[:200].replace("-", "_").rpartition("_")
    if marked:
        kind = marked[1].upper()
    elif head.upper() in known and any(map(str.isdigit, key)):
        kind = head.upper()
    else:
        kind = _ARTICLES.sub("", canonical(text))
    return kind if is_name(kind) else None
