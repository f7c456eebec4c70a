"""The ID under which an object with a tool's own key is cached.

A tool's key can be any text, and an ID cannot. So `#W23` becomes `ORDER#W23--` and a digest of the key.
"""

import re
from functools import lru_cache

from htsm.wire.ids import is_id

_DIGITS = 16
_LIKE_A_DIGEST = re.compile(f"--[0-9a-f]{{{_DIGITS}}}$")
LONGEST_KEY = 1000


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
