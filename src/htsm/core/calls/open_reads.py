"""Reads that have been let run and have not ended. They are kept only where a rule uses `calls`."""

from htsm.core.draft import Draft
from htsm.core.records import Call
from htsm.core.registers import OPEN_READS
from htsm.environment.durations import seconds


def open_reads(draft: Draft) -> tuple[Call, ...]:
    return draft.view.get(OPEN_READS(draft.author.thread)) or ()


def note_begun(draft: Draft, read: Call) -> None:
    draft.set_register(OPEN_READS(draft.author.thread), (*open_reads(draft), read))


def note_ended(draft: Draft, n: int) -> None:
    reads = open_reads(draft)
    if len(others := tuple(read for read in reads if read.n != n)) < len(reads):
        draft.set_register(OPEN_READS(draft.author.thread), others or None)


def may_still_answer(draft: Draft, read: Call) -> bool:
    """A read has no lease, and its process may have died. The time is longer than any call waits for it."""
    return draft.now < read.at + 2 * seconds(draft.config.tools.patience)
