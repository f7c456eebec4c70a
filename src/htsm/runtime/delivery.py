"""Finding where committed mail goes, and writing it there in order."""

from functools import cache
from pathlib import Path

from htsm.core.effects import is_due
from htsm.core.inputs import EffectAttempt
from htsm.core.view import View
from htsm.journal.queries import Queries
from htsm.mailbox.disk import Disk
from htsm.runtime.home import Home
from htsm.wire.ids import matches

BATCH = 2000
_BATCH_BYTES = 16 << 20

Parcel = tuple[Path, str, str, bytes]
"""A folder, a target, a message's `id` and its bytes."""


def route_of(view: View, to: str, via: str | None) -> str:
    """The target's exact route, else its owner's, else a pattern's, else the outbox."""
    routes = view.environment.routes
    addresses = (to, via) if via else (to,)
    for address in addresses:
        known = view.object(address)
        if exact := (known and known.route) or routes.get(address):
            return exact
    for address in addresses:
        if fitting := [pattern for pattern in routes if matches(pattern, address)]:
            return routes[max(fitting, key=len)]
    return view.environment.config.outbox


def gather(view: Queries, home: Home, now: float, hurry: bool) -> tuple[list[Parcel], float | None]:
    """The mail to write now, and when the rest is due. `hurry` ignores back-off.

    Mail that is backing off holds up later mail to its folder, and no other.
    """
    parcels: list[Parcel] = []
    resolved = cache(home.path)
    folder_of = cache(lambda to, via: resolved(route_of(view, to, via)))
    blocked: dict[Path, float] = {}
    size = 0
    for key, to, via, due in view.outgoing():
        folder = folder_of(to, via)
        if folder in blocked:
            continue
        if due is not None and not hurry and not is_due(due, now):
            blocked[folder] = due
        elif effect := view.effect(key):
            parcels.append((folder, to, key, effect.text.encode("utf-8")))
            size += len(effect.text)
            if len(parcels) == BATCH or size > _BATCH_BYTES:
                break
    return parcels, min(blocked.values(), default=None)


def write(parcels: list[Parcel], disk: Disk) -> list[EffectAttempt]:
    """Deliver. Only a folder's first failure is reported: the rest were not tried."""
    from htsm.mailbox.outbox import Letter, deliver

    letters = [Letter(*parcel) for parcel in parcels]
    attempts, failed = [], set()
    for letter, result in zip(letters, deliver(letters, disk), strict=True):
        if not isinstance(result, OSError):
            attempts.append(EffectAttempt(letter.id, path=_storable(str(result))))
        elif letter.folder not in failed:
            failed.add(letter.folder)
            cause = f"{letter.folder}: {result.strerror or result}. Mend the folder, or the route"
            attempts.append(EffectAttempt(letter.id, error=_storable(cause)))
    return attempts


def _storable(text: str) -> str:
    """A folder's name may hold bytes that are not UTF-8."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8")
