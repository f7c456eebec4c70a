"""Retry keys: an author's second request with the same key repeats the first answer, and does nothing."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import replace

from htsm.core.facts import RegisterSet
from htsm.core.inputs import Author
from htsm.core.outcome import Outcome, Refusal
from htsm.core.registers import LATEST_CALLS, RETRY_KEYS, FirstUse, Register

_in_order = msgspec.json.Encoder(order="deterministic").encode


@cache
def _hashing() -> tuple[Callable[..., Any], Callable[..., bytes]]:
    """Imported on first use, since a command that only reads needs neither."""
    from binascii import b2a_base64
    from hashlib import blake2b

    return blake2b, b2a_base64


def digest(value: object, size: int = 6) -> str:
    """A short mark of a value's content. It is stored, so the same value must always give the same mark."""
    blake2b, b2a_base64 = _hashing()
    return b2a_base64(blake2b(_in_order(value), digest_size=size).digest(), newline=False).decode()


def register_for(author: Author, key: str) -> Register[FirstUse]:
    return RETRY_KEYS(f"{author.key}:{key}")


def key_for_call(call: str, content: object, again: int | None = None) -> str:
    """The retry key for a tool call with this id. `again` tells it from an earlier call with both the same."""
    return f"{call}:{digest(content)}{'' if again is None else f'~{again}'}"


def note_use(author: Author, register: str) -> list[RegisterSet]:
    """The fact that makes a tool call the latest with its id, if this is the register of such a call's key."""
    key = register.removeprefix(register_for(author, "").key)
    found = key != register and re.fullmatch(r"(?s)(.+):[A-Za-z0-9+/]{8}(?:~[0-9]+)?", key)
    return [latest_use(author, found[1]).fact(key)] if found else []


def latest_use(author: Author, call: str) -> Register[str]:
    return LATEST_CALLS(f"{author.key}:{call}")


def repeated_answer(first: FirstUse, key: str, content: str) -> Outcome:
    """The answer to a key that has been used. `content` is the digest of what is asked for now."""
    if first.digest != content:
        raise Refusal("key_reused", f"The key {key} was used for something else. Give this a new key.")
    note = "(From the first use of this key; nothing was done again.)"
    return replace(first.outcome, text=f"{first.outcome.text} {note}")
