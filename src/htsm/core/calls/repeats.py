"""What a call's key stands for.

Models reuse ids. So a key that is only an id stands for its latest write, and only while the arguments are the same.
A key that also names the model's response stands for one call, however a person edits that.
"""

from htsm.core.calls.answers import CallVerdict
from htsm.core.calls.storing import as_text, call_in_brief
from htsm.core.draft import Draft
from htsm.core.records import Call
from htsm.core.registers import CALL_KEYS, PRINCIPALS, RAN_AGAIN, Register
from htsm.core.view import View

IN_RESPONSE = "\x1f"
"""Between the id and the response."""


def register_of(thread: str, key: str) -> Register[int]:
    return CALL_KEYS(f"{thread}\n{key}")


def response_in(key: str) -> str:
    return key.partition(IN_RESPONSE)[2]


def in_any_response(key: str) -> str:
    """The key that stands for the latest write with this id that named its response."""
    return key.partition(IN_RESPONSE)[0] + IN_RESPONSE


def write_of(view: View, thread: str, key: str) -> Call | None:
    """The write that the key stands for, unless that is known not to have happened."""
    n = view.get(register_of(thread, key))
    write = view.call(n) if n else None
    while n and write is None and (n := view.get(RAN_AGAIN(n))):
        write = view.call(n)
    return write if write and write.state != "dismissed" else None


def take_over(draft: Draft, n: int) -> None:
    """If the write `n` did not happen, the other keys that stood for it now stand for the one that begins."""
    while draft.view.call(n, with_result=False) is None:
        if (later := draft.view.get(RAN_AGAIN(n))) is None:
            draft.set_register(RAN_AGAIN(n), draft.entry)
            break
        n = later


def perhaps_the_same(view: View, thread: str, key: str) -> Call | None:
    """A history can lose the name of a response. Where just one of two calls has it, they cannot be told apart."""
    return write_of(view, thread, key.partition(IN_RESPONSE)[0] if response_in(key) else in_any_response(key))


def is_for_the_same_person(view: View, thread: str, write: Call) -> bool:
    """Equal arguments make no retry where a tool takes its customer from the program around it."""
    if thread == write.thread:
        return True
    whose = view.get(PRINCIPALS(thread))
    names_objects = write.digest not in write.ids
    return whose == view.get(PRINCIPALS(write.thread)) and (whose is not None or names_objects)


def deferred_again(tool: str) -> CallVerdict:
    return CallVerdict(
        "held", "deferred", f"Not run again: {tool} has begun, and will give its result later."
    )


def made_before(write: Call) -> CallVerdict:
    """For a model that could otherwise take the old result for that of a new run, or of other arguments."""
    text = f"Not run again: a call with this id was made before, as {call_in_brief(write)}."
    if write.state != "done":
        return CallVerdict("failed", "outcome_unknown", f"{text} It may have happened. Do not repeat it.")
    result = f" Its result then was: {as_text(write.result)}" if write.answer == "whole" else ""
    return CallVerdict("done", text=text + result)
