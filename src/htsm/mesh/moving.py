"""Moving mail into an inbox by renaming it, which saves writing and syncing each file again."""

from pathlib import Path

from htsm.mailbox.destination import NEXT, destination
from htsm.mailbox.disk import Disk
from htsm.mailbox.names import is_mail
from htsm.mesh.outbox import Outbox, OutboxFile

_CROWDED = 256


def move(outbox: Outbox, parcels: list[OutboxFile], inbox: Path, disk: Disk) -> list[str]:
    """The new names of the first parcels. The rest must be copied, as all must to another file system.

    A renamed file keeps its time, and an inbox is taken in order of time, so it must be newer than all that waits.
    """
    place, names = destination(disk, str(inbox)), list[str]()
    with place.lock:
        place.survey(disk, {parcel.to for parcel in parcels}, set())
        waiting = disk.names(place.folder)
        if len(waiting) > _CROWDED:
            return names
        stats = (disk.stat(place.prefix + name) for name in waiting if is_mail(name))
        latest, now = max((stat.modified for stat in stats if stat), default=0), disk.time_ns()
        for parcel in parcels:
            id = parcel.id or ""
            if not (
                latest < parcel.stat.modified <= now
                and id.isascii()
                and id.isalnum()
                and outbox.holds(parcel)
            ):
                break
            name = f"{parcel.to}{NEXT}{id[:64]}.md" if place.is_waiting(parcel.to) else f"{parcel.to}.md"
            try:
                disk.rename_new(outbox.path(parcel.name), place.prefix + name)
            except OSError:
                break
            outbox.forget(parcel)
            place.landed(parcel.to, name)
            latest = parcel.stat.modified
            names.append(name)
    return names
