"""The words by which a URI or a request's arguments may name an object."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

from htsm.core.calls.keys import is_key, keys_in

_URI = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]*)(?:://|:(?=[^\s/]+$))(?P<path>[^\s?]*)\??(?P<query>\S*)")


class Word(NamedTuple):
    under: str
    """The name of its argument, or the part of the URI before it."""
    text: str


def words_in_uri(text: str) -> Iterator[Word]:
    """None, if the text is no URI. A file's name counts with and without its ending."""
    if not (uri := _URI.fullmatch(text)):
        return
    segments = [unquote(each) for each in re.split("[/:#]", uri["path"]) if each]
    for under, segment in (
        *zip([uri["scheme"], *segments], segments, strict=False),
        *parse_qsl(uri["query"]),
    ):
        forms = dict.fromkeys((segment, re.sub(r"\.[A-Za-z]\w{0,4}$", "", segment)))
        yield from (Word(under, form) for form in forms if is_key(form))


def words_in_arguments(arguments: dict[str, Any]) -> Iterator[Word]:
    """An argument is text, and may be a list with commas, a URI or a sentence."""
    for name, value in arguments.items():
        for text in keys_in(value):
            yield from (Word(name, item) for each in text.split(",") if is_key(item := each.strip()))
            yield from (Word("", word) for word in re.findall(r"#?\w[\w-]*", text))
            yield from words_in_uri(text)
