"""What a call's key stands for.

A key remembers each write that it has asked for, whether that ran or was stopped. How those ended is never
stored with the key. It is looked up among the calls, so no ending and no /resolve has to keep a key up to date.

- A key gets a recorded answer only from its own write. All the runs of an idempotent write are one write.
- If a key has no such write, but an equal one has happened since the key first asked, that may have been its retry
  under another key. Nobody can tell, so a person is asked.

Models reuse ids. So a key that is only an id stands for its latest write, and only while the arguments are the same.
If it goes back to an earlier write, that may be a replay or a new call, and a person is asked about that too.
A key that also names the model's response stands for one call, however a person edits that.
"""

import math
from collections.abc import Callable

from htsm.core.calls.answers import CallVerdict
from htsm.core.calls.keys import reruns_subject
from htsm.core.calls.storing import as_text, call_in_brief
from htsm.core.draft import Draft
from htsm.core.records import Call
from htsm.core.registers import CALL_KEYS, KEY_ASKED, PRINCIPALS, KeyUse, Register
from htsm.core.view import View

_ANSWERS = "answer to its question: "
IN_RESPONSE = "\x1f"
"""Between the id and the response."""


def response_in(key: str) -> str:
    return key.partition(IN_RESPONSE)[2]


def in_any_response(key: str) -> str:
    """The key that stands for the latest write with this id that named its response."""
    return key.partition(IN_RESPONSE)[0] + IN_RESPONSE


def run_of(view: View, write: int, tool: str) -> Call | None:
    """The run that stands for a write, which is known by its first. None if it did not happen."""
    first = view.call(write)
    if first and first.state == "done":
        return first
    runs = [*filter(None, [first]), *view.writes_from([reruns_subject(write)], tool, write)]
    runs = [run for run in runs if run.state != "dismissed"]
    return view.call(max(runs, key=lambda run: (run.state == "done", run.n)).n) if runs else None


class _Uses:
    """The writes that one spelling of a key has run."""

    def __init__(self, view: View, thread: str, key: str) -> None:
        self._view, self._name = view, f"{thread}\n{key}"
        stored = view.get(CALL_KEYS(self._name)) or ()
        if isinstance(stored, int):
            call = view.call(stored, with_result=False)
            stored = (KeyUse(call.tool, call.digest, stored),) if call else ()
        self._stored = stored
        self._standing: list[KeyUse] = []
        """Those that may have happened, the latest first, back to one that is done."""
        self.write: Call | None = None
        for use in stored:
            if run := run_of(view, use.write, use.tool):
                self._standing.append(use)
                self.write = self.write or run
                if run.state == "done":
                    break

    def _asked(self, digest: str) -> Register[int]:
        return KEY_ASKED(f"{digest}:{self._name}")

    def asked_since(self, digest: str) -> int | None:
        runs = (use.write for use in self._stored if use.digest == digest)
        return min(filter(None, (self._view.get(self._asked(digest)), *runs)), default=None)

    def note_asked(self, draft: Draft, digest: str, since: int) -> None:
        if since < (self._view.get(self._asked(digest)) or math.inf):
            draft.set_register(self._asked(digest), since)

    def note_run(self, draft: Draft, new: KeyUse | None) -> None:
        """None is for a read, which takes the key from every write."""
        kept = (new, *(use for use in self._standing if use != new)) if new else ()
        for use in self._stored:
            if use not in kept:
                self.note_asked(draft, use.digest, use.write)
        if kept != self._stored:
            draft.set_register(CALL_KEYS(self._name), kept or None)


def write_of(view: View, thread: str, key: str) -> Call | None:
    """The write that the key stands for, unless that is known not to have happened."""
    return _Uses(view, thread, key).write


class CallKey:
    """The key of one call. `edit_of` is the digest of the call as the model made it, if it has been edited."""

    def __init__(self, draft: Draft, key: str | None, tool: str, digest: str, edit_of: str) -> None:
        self._draft, self._tool, self._digest, self._as_made = draft, tool, digest, edit_of or digest
        self._names_response = bool(key and response_in(key))
        self._read: list[_Uses] = []
        self._kept: list[_Uses] = []
        if key is None:
            return
        view, thread, id = draft.view, draft.author.thread, key.partition(IN_RESPONSE)[0]
        own, in_any = _Uses(view, thread, key), _Uses(view, thread, in_any_response(key))
        # A history can lose the name of a response. Where just one of two calls has it, they cannot be told apart.
        if self._names_response:
            self._read, self._kept = [own, _Uses(view, thread, id)], [own, in_any]
        else:
            self._read, self._kept = [own, in_any], [own]

    def earlier_write(self) -> tuple[Call, bool] | None:
        """The write that this call repeats, and whether that is sure."""
        if not self._read:
            return None
        own, alike = (each.write for each in self._read)
        if own and (self._names_response or self._digest in (own.digest, own.edit_of)):
            return own, True
        return (alike, False) if alike and alike.digest == self._digest else None

    def asked_since(self, is_like: Callable[[Call], bool]) -> int | None:
        """From which entry on a write like this one may have been made for this key."""
        equal = (each.asked_since(self._as_made) for each in self._read)
        reworded = (each.write.n for each in self._read[:1] if each.write and is_like(each.write))
        return min(filter(None, (*equal, *reworded)), default=None)

    def note_stopped(self, by: int | None) -> None:
        """`by` is the write like it that has stopped it, if any."""
        for each in self._kept:
            each.note_asked(self._draft, self._as_made, by or self._draft.entry)

    def note_run(self, write: int) -> None:
        for each in self._kept:
            each.note_run(self._draft, KeyUse(self._tool, self._as_made, write))

    def note_read(self) -> None:
        """Only a model that reuses its ids gives a read the id of a write."""
        for own in self._kept[:1]:
            own.note_run(self._draft, None)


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


def key_for_answer(token: str) -> str:
    """For a call that brings the answer to its tool's own question, where the call that asked had no id."""
    return f"{_ANSWERS}{token}"


def is_continuation(key: str | None, of_asker: str) -> bool:
    if key and key.startswith(_ANSWERS):
        return not of_asker or of_asker.startswith(_ANSWERS)
    return bool(key) and key == of_asker
