"""Finding where committed mail goes, and writing it there in order."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from htsm.core.effects import is_due
from htsm.core.inputs import EffectAttempt
from htsm.core.view import View
from htsm.journal.queries import Queries
from htsm.mailbox.disk import Disk
from htsm.runtime.home import Home
from htsm.text import storable
from htsm.wire.ids import matches

if TYPE_CHECKING:
    # Imported on first use, since most processes deliver nothing.
    from htsm.mailbox.outbox import Letter

BATCH = 2000
_BATCH_BYTES = 16 << 20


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


def gather(view: Queries, home: Home, now: float, hurry: bool) -> tuple[list["Letter"], float | None]:
    """The mail to write now, and when the rest is due. `hurry` ignores back-off.

    Mail that is backing off holds up later mail to its folder, and no other.
    """
    from htsm.mailbox.outbox import Letter

    letters: list[Letter] = []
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
            letters.append(Letter(folder, to, key, effect.text.encode("utf-8")))
            size += len(effect.text)
            if len(letters) == BATCH or size > _BATCH_BYTES:
                break
    return letters, min(blocked.values(), default=None)


def write(letters: list["Letter"], disk: Disk) -> list[EffectAttempt]:
    """Deliver. Only a folder's first failure is reported: the rest were not tried."""
    from htsm.mailbox.outbox import deliver

    attempts, failed = [], set()
    for letter, result in zip(letters, deliver(letters, disk), strict=True):
        if not isinstance(result, OSError):
            attempts.append(EffectAttempt(letter.id, path=storable(str(result))))
        elif letter.folder not in failed:
            failed.add(letter.folder)
            cause = f"{letter.folder}: {result.strerror or result}. Mend the folder, or the route"
            attempts.append(EffectAttempt(letter.id, error=storable(cause)))
    return attempts
