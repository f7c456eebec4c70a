"""Finding where committed mail goes, and writing it there in order."""

import heapq
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from htsm.core.effects import is_due
from htsm.core.inputs import EffectAttempt
from htsm.core.mail.routes import NOTIFY
from htsm.environment.urls import is_url
from htsm.journal.queries import Queries
from htsm.mailbox.disk import Disk
from htsm.runtime.home import Home
from htsm.text import storable

if TYPE_CHECKING:
    # Imported on first use, since most processes deliver nothing.
    from htsm.mailbox.outbox import Letter

BATCH = 2000
_BATCH_BYTES = 16 << 20


class Round(Struct):
    """The mail to write now."""

    letters: list["Letter"] = []
    due: float | None = None
    """When the first folder that is backing off is to be tried again."""
    urls: list[str] = []
    """The routes over the network whose mail is due. `couriers` delivers that."""
    full: bool = False
    probing: bool = False
    """It has one letter only for a folder that failed before. If that arrives, the rest can follow."""


def gather(view: Queries, home: Home, now: float, hurry: bool) -> Round:
    """`hurry` ignores back-off. Mail that is backing off holds up later mail to its folder, and no other."""
    from htsm.mailbox.outbox import Letter

    folders: dict[Path, list[str]] = {}
    found, size = Round(), 0
    for route in view.routes_with_mail():
        if not (is_url(route) or route.startswith(NOTIFY)):
            folders.setdefault(home.path(route), []).append(route)
        elif (due := next(view.outgoing(route))[1].due) is None or hurry or is_due(due, now):
            found.urls.append(route)
        else:
            found.due = min(due, found.due or due)
    for folder, routes in folders.items():
        for _, effect in heapq.merge(*map(view.outgoing, routes)):
            if effect.due is not None and not hurry and not is_due(effect.due, now):
                found.due = min(effect.due, found.due or effect.due)
                break
            found.letters.append(Letter(folder, effect.to, effect.key, effect.text.encode("utf-8")))
            size += len(effect.text)
            if len(found.letters) == BATCH or size > _BATCH_BYTES:
                found.full = True
                return found
            if effect.error:
                found.probing = True
                break
    return found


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
