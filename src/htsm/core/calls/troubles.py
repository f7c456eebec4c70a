"""What is noted of writes that are in doubt, unclear or lately found done, so that their retries can be told."""

from collections.abc import Iterator
from itertools import product

from htsm.core.calls import repeats, rewording
from htsm.core.calls.keys import (
    thread_subject,
)
from htsm.core.draft import Draft
from htsm.core.records import OUTCOME_UNKNOWN, Call
from htsm.core.registers import (
    ASKING,
    FOUND_DONE,
    PRINCIPALS,
    TOLD_DONE,
    TROUBLED,
    UNCLEAR,
    Register,
)
from htsm.environment.durations import seconds

WENT_ON = repeats.IN_RESPONSE
"""In place of an occasion: the thread was told, and has made such a write since."""
ANY_PAYMENT = "*"
"""In place of a tool. After one payment's error, a model may try another tool."""
_LOOKED_BACK = 20
_TROUBLED_KEPT = 200


def told_in(thread: str, write: Call) -> Register[str]:
    return TOLD_DONE(f"{write.n}:{thread}")


def on_object(tool: str, id: str) -> str:
    return f"{tool} {id}"


def still_news(draft: Draft, mark: str) -> dict[str, float]:
    return recent_in(draft, FOUND_DONE(mark))


def recent_in(draft: Draft, register: Register[dict[str, float]]) -> dict[str, float]:
    found = draft.view.get(register) or {}
    return {n: at for n, at in found.items() if draft.now - at <= seconds(draft.config.hold_ttl)}


def person_of(draft: Draft, thread: str) -> list[str]:
    """Stands for the object, where a write names none."""
    principal = draft.view.get(PRINCIPALS(thread))
    return [thread_subject(thread), *([f"principal:{principal}"] if principal else [])]


def is_troubled(draft: Draft, write: Call) -> bool:
    is_in_doubt = write.state == "unexplained" or write.state in OUTCOME_UNKNOWN
    return is_in_doubt or str(write.n) in still_news(draft, write.likeness or write.digest)


def note_troubled(draft: Draft, write: Call) -> None:
    """For one that is in doubt or has been found done."""
    tools = (write.tool, ANY_PAYMENT) if rewording.moves_money(write.tool, write.args) else (write.tool,)
    for tool, each in product(tools, person_of(draft, write.thread)):
        register = TROUBLED(on_object(tool, each))
        if write.n not in (listed := draft.view.get(register) or ()):
            earlier = filter(
                None, (draft.view.call(n, with_result=False) for n in listed[1 - _TROUBLED_KEPT :])
            )
            draft.set_register(register, (*(it.n for it in earlier if is_troubled(draft, it)), write.n))


def note_question(draft: Draft, write: Call) -> None:
    if rewording.moves_money(write.tool, write.args):
        for register in (ASKING(on_object(write.tool, id)) for id in write.ids):
            asking = (*(draft.view.get(register) or ()), (write.n, draft.now, write.thread, write.key))
            draft.set_register(register, asking)


def note_unclear(draft: Draft, write: Call) -> None:
    tools = (write.tool, ANY_PAYMENT) if rewording.moves_money(write.tool, write.args) else (write.tool,)
    ids = (id for id in write.ids if id != write.digest)
    for tool, each in product(tools, (*ids, *person_of(draft, write.thread))):
        register = UNCLEAR(on_object(tool, each))
        earlier = [*recent_in(draft, register).items()][1 - _LOOKED_BACK :]
        draft.set_register(register, dict(earlier) | {str(write.n): draft.now})


def note_found_done(draft: Draft, write: Call, is_known_in_its_thread: bool = False) -> None:
    if is_known_in_its_thread:
        draft.set_register(told_in(write.thread, write), WENT_ON)
    note_troubled(draft, write)
    for mark in _marks(write):
        draft.set_register(FOUND_DONE(mark), still_news(draft, mark) | {str(write.n): draft.now})


def note_answered(draft: Draft, write: Call) -> None:
    """For a write that counted as found done only because its answer had to wait for look-ups."""
    for mark in _marks(write):
        if str(write.n) in (found := still_news(draft, mark)):
            draft.set_register(
                FOUND_DONE(mark), {n: at for n, at in found.items() if n != str(write.n)} or None
            )


def _marks(write: Call) -> Iterator[str]:
    yield from filter(None, (write.likeness or write.digest, write.edit_of))
    yield from (on_object(write.tool, id) for id in write.ids if id != write.digest)
