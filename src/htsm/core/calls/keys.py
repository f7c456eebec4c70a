"""The names that the gate gives an object with a tool's own key.

Its *ID* is what it is cached under. A tool's key can be any text, and an ID cannot, so `#W23` becomes `ORDER#W23--`
and a digest of the key. Keys that differ at all have different IDs, since to a tool they may be different objects.

Its *subject* names its history and its lock. Keys that differ only in case, outer spaces, a leading # or
leading zeros share one, since to a tool they may be the same object.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from htsm.core.records import Call, Object
from htsm.wire.ids import is_id, kind_of

_DIGITS = 16
_LIKE_A_DIGEST = re.compile(f"--[0-9a-f]{{{_DIGITS}}}$")
LONGEST_KEY = 1000
ID_FIELD = re.compile(r"(?i:^|_)(?i:id)$|[a-z]I[dD]$")
"""An object with such a field is a thing of its own."""


def id_for(kind: str, key: str | int) -> str:
    """Different keys give different IDs, except that 7 and "7" are one key."""
    return _id_for(kind, str(key)[: LONGEST_KEY + 1])


@lru_cache(maxsize=4096)
def _id_for(kind: str, key: str) -> str:
    if is_id(plain := f"{kind}#{key}") and not _LIKE_A_DIGEST.search(key):
        return plain
    from hashlib import blake2b

    readable = "_".join(re.findall("[A-Za-z0-9]+", key))[:40]
    return f"{kind}#{readable}--{blake2b(key.encode(), digest_size=_DIGITS // 2).hexdigest()}"


def is_key(value: object) -> bool:
    return type(value) in (str, int) and 0 < len(str(value)) <= LONGEST_KEY


def folded_key(key: str | int) -> str:
    return str(key).strip().casefold()


def shared_key(key: str | int) -> str:
    """The same for #W1 and w1, and for 007 and 7."""
    text = folded_key(key).lstrip("#") or "#"
    return text.lstrip("0") or "0" if text.isdecimal() else text


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A field's name, such that order_id, orderId and ORDER ID are alike."""
    return name.replace("_", "").replace("-", "").replace(" ", "").lower()


def subject_for(kind: str, key: str | int) -> str:
    return f"{kind}#{shared_key(key)}"


def subject_of(known: Object) -> str:
    return subject_for(kind_of(known.id), known.key)


EVERYTHING = "*"
"""The subject that every write locks without keeping any other out. It tells when the last one ended."""


def thread_subject(thread: str) -> str:
    """Names a thread's own history. No kind is in lower case."""
    return f"thread:{thread}"


def unfiled_subject(kind: str, key: str | int | None = None) -> str:
    """Names the writes that concern some object of a kind, where it is not known which.

    With a key, those whose key is like it, and was never looked up. The tool may have taken it for another spelling.
    """
    return f"unfiled:{kind}" if key is None else f"unfiled:{kind}:{bare_key(key).lstrip('0')}"


def unlisted_subject(subject: str) -> str:
    """Names the writes that have an object's key outside their `ids`. They block it while in doubt."""
    return f"unlisted:{subject}"


def bare_key(key: str | int) -> str:
    return "".join(filter(str.isalnum, folded_key(key)))


def tool_subject(tool: str) -> str:
    """Names a tool's writes whose outcome is unknown, whatever objects they were filed under."""
    return f"tool:{tool}"


def reruns_subject(write: int) -> str:
    """Names the later runs of an idempotent write, by the number of its first."""
    return f"reruns:{write}"


def subjects_of(call: Call) -> tuple[str, ...]:
    """A call of journal version 2 has only IDs. Where one holds a digest, its key is among the arguments."""
    if call.subjects or not call.ids:
        return call.subjects

    def subject(id: str) -> str:
        kind, _, rest = id.partition("#")
        key = next((key for key in keys_in(call.args) if id_for(kind, key) == id), rest)
        return subject_for(kind, key) if rest else id

    return tuple(dict.fromkeys(map(subject, call.ids)))


def keys_in(value: Any) -> Iterator[str]:
    """Every text and whole number in a value, as text."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from keys_in(item)
    elif type(value) in (str, int):
        yield str(value)
