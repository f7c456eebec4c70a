"""The compiler: the one canonical form of a message, which reads back the same."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from htsm.errors import MessageError, require_type
from htsm.text import excerpt
from htsm.wire.actions import check_action, format_action
from htsm.wire.header import write_header
from htsm.wire.message import MAX_ACTIONS, MAX_MESSAGE, Message, too_large, too_many_actions
from htsm.wire.narrative import escape

_DIGITS = "0123456789abcdefghijklmnopqrstuv"
_ID_BITS = 100
_RANDOM_BITS, _SEED_BITS = 55, 42
_ID = re.compile("[0-9a-u][0-9a-v]{19}")
_UNDATED_ID = re.compile("v[0-9a-v]{19}")


def compile_message(message: Message) -> bytes:
    """A message as UTF-8. What could not be read back the same raises MessageError instead.

    Args:
        message: The message to write. Its field values must be plain JSON.
    """
    require_type(message, Message, "The argument of compile_message()", "a Message")
    if len(message.actions) > MAX_ACTIONS:
        raise too_many_actions()
    if len(message.narrative) > MAX_MESSAGE:
        raise too_large()
    parts = ["---\n", write_header(message), "---\n"]
    if message.actions:
        parts.append("> [EVENT]\n")
        for action in message.actions:
            check_action(action)
            parts.append(f"> {format_action(action)}\n")
    if message.narrative:
        parts += ["\n" if message.actions else "", escape(message.narrative), "\n"]
    data = "".join(parts).encode()
    if len(data) > MAX_MESSAGE:
        raise too_large()
    return data


def is_compiled(text: str, message: Message) -> bool:
    """Whether a message's text is what the compiler writes for it, so that its narrative is meant as narrative.

    Double quotes are not compared, since earlier versions quoted fewer values of the header.
    """
    try:
        written = compile_message(message).decode()
    except MessageError:
        return False
    return written.replace('"', "").rstrip() == text.replace('"', "").rstrip()


def message_id(now: float, entropy: Callable[[int], bytes], after: str | None = None) -> str:
    """A new id of twenty letters and digits: the time in milliseconds, then random bits.

    It sorts after `after`, an id made earlier, even if the clock has gone back.
    """
    random = int.from_bytes(entropy(7)) % 2**_RANDOM_BITS
    number = max(int(now * 1000), 0) << _RANDOM_BITS | random
    if after:
        if not _ID.fullmatch(after):
            raise MessageError(f"{excerpt(after)} is not an id that htsm made", "Pass the last one it made.")
        if number <= (previous := int(after, 32)):
            # Step by a random amount, or two copies of one journal would make the same next id.
            number = previous + 1 + random % 2**32
    return _spelt(number)


def derived_id(at: float | None, rank: int, seed: bytes, place: int) -> str:
    """An id of the same form that is the same every time. It sorts by `at` and `rank`, and for one seed by `place`.

    Without `at` it is undated: it begins with `v`, and says nothing of when it was made.
    """
    from hashlib import blake2b

    if at is None:
        return f"v{_spelt(int.from_bytes(blake2b(seed, digest_size=12).digest()) + place)[1:]}"
    random = int.from_bytes(blake2b(seed, digest_size=7).digest()) % 2**_SEED_BITS
    random |= rank % 2 ** (_RANDOM_BITS - _SEED_BITS - 1) << _SEED_BITS
    return _spelt((max(int(at * 1000), 0) << _RANDOM_BITS | random) + place)


def is_undated(id: str) -> bool:
    return _UNDATED_ID.fullmatch(id) is not None


def _spelt(number: int) -> str:
    return "".join([_DIGITS[number >> shift & 31] for shift in range(_ID_BITS - 5, -1, -5)])


def timestamp(now: float) -> str:
    """ISO 8601 in UTC, to the millisecond."""
    return datetime.fromtimestamp(now, UTC).isoformat(timespec="milliseconds").removesuffix("+00:00") + "Z"
