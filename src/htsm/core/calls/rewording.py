"""A model seldom makes its retry in the very same words. This tells what such a retry may have changed.

A *remark* is a text that says why a write is made, or by which a provider tells a repeat. Calls that differ only in
remarks are the same call. Calls that differ in more may still be, and only a person can tell.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from htsm.core.calls.keys import folded_key, plain_name
from htsm.wire.message import Fields

_REMARK = re.compile(
    r"(?:reason|note|comment|memo|description|remark|justification|explanation|rationale|why)s?$"
)
_RETRY_KEY = re.compile(r"^idem|idempotenc|^(?:dedupe?|deduplication)(?:key|id)$|^client(?:request)?token$")
_MAY_BE_REMARK = re.compile(
    rf"{_REMARK.pattern}|{_RETRY_KEY.pattern}|^reason|^metadata$|^notify|.message$|^requestid$"
)
_NUMBER = re.compile(r"-?\d{1,18}(?:\.\d{1,18})?", re.ASCII)

Path = tuple[str, ...]


def without_remarks(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: without_remarks(item) for name, item in value.items() if not _is_remark(name, item)}
    return list(map(without_remarks, value)) if isinstance(value, list) else value


def _is_remark(name: str, item: Any) -> bool:
    name = plain_name(name)
    return isinstance(item, str) and bool(_REMARK.search(name) or _RETRY_KEY.search(name))


def _leaves(value: Any, *path: str) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, *path, plain_name(str(step)))
    elif type(value) in (int, float) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
        yield path, Decimal(str(value))
    elif value not in (None, ""):
        yield path, folded_key(value) if isinstance(value, str) else str(value)


def retry_keys(args: Fields) -> dict[Path, Any]:
    return {path: item for path, item in _leaves(args) if path and _RETRY_KEY.search(path[-1])}


def may_be_reworded(args: Fields, earlier: Fields, keys: set[str]) -> bool:
    """For two writes of one tool on the same objects, whose folded `keys` are given. False if they are equal.

    An equal amount leaves it open whatever else has changed. Without one, only changes that look like remarks do.
    """
    now, before = dict(_leaves(args)), dict(_leaves(earlier))
    changed = {path for path in now.keys() | before.keys() if now.get(path) != before.get(path)}
    telling = {path for path in now.keys() | before.keys() if not any(map(_MAY_BE_REMARK.search, path))}
    amounts = {
        path
        for path in telling
        if isinstance(now.get(path), Decimal)
        and isinstance(before.get(path), Decimal)
        and str(now[path]) not in keys
    }
    return bool(changed) and (not changed & telling or (bool(amounts) and not amounts & changed))
