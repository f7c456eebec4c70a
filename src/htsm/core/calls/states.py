"""The states of a write, and the moves between them.

    running       its tool has been let run, under a lease
    deferred      its tool will give the result later
    overdue       its caller has given up, but it is still running
    cancelled     it has been told to stop, but may go on for a while, on a thread or a server
    abandoned     its lease has ended without a result
    unknown       it ended in a crash, a time-out or a lost connection
    unexplained   it ended in an error that does not say whether anything happened
    done          it happened
    dismissed     it gave no result, and the operator found that it did not happen
    failed        it did not happen, and is forgotten

In the first four it holds its locks. From `overdue` to `unknown`, it waits in /pending. It counts in `calls` and
`writes` in all but the last two.
"""

from typing import Literal

from htsm.core.records import CallState

Result = Literal["done", "not_done", "unexplained", "unknown"]
"""How a tool's reply says that it ended."""
Event = (
    Result
    | Literal["defer", "give_up", "cancel", "lease_ends", "doubt", "happened", "did_not_happen", "ran_again"]
)

_IN_TIME: dict[Event, CallState] = {
    "done": "done", "not_done": "failed", "unexplained": "unexplained", "unknown": "unknown"
}  # fmt: skip
_LATE: dict[Event, CallState] = _IN_TIME | {"unexplained": "unknown"}
_NO_RESULT: dict[Event, CallState] = _LATE | {
    "happened": "done",
    "did_not_happen": "dismissed",
    "ran_again": "failed",
}

MOVES: dict[CallState, dict[Event, CallState]] = {
    "running": _IN_TIME
    | {"defer": "deferred", "give_up": "overdue", "cancel": "cancelled", "lease_ends": "abandoned"},
    "deferred": _IN_TIME | {"lease_ends": "abandoned"},
    "overdue": _LATE | {"lease_ends": "abandoned"},
    "cancelled": _NO_RESULT | {"lease_ends": "abandoned"},
    "abandoned": _NO_RESULT,
    "unknown": {"happened": "done", "did_not_happen": "failed", "ran_again": "failed"},
    "unexplained": {"doubt": "unknown", "ran_again": "failed"},
    "dismissed": {"done": "done", "unknown": "unknown"},
    "done": {},
    "failed": {},
}
"""An event that a state does not list changes nothing."""
