"""What each session has to itself.

A *session* is one agent's context: a conversation, a subagent, or one loop in a server. None is the default
session, whose registers are the machine's own.
"""

from htsm.core.records import Phase
from htsm.core.registers import PHASE, Family, Register

SESSION_PHASES: Family[Phase] = Family("phase:", Phase)
"""By the session. Unset means `working`."""
READ_POSITIONS: Family[int] = Family("read:", int)
"""By the session, and the thread if it chose one: the number of the last mail that it has read."""


def phase_of(session: str | None) -> Register[Phase]:
    return PHASE if session is None else SESSION_PHASES(session)


def read_position(session: str, thread: str | None) -> Register[int]:
    # Neither name can hold a line break.
    return READ_POSITIONS(session if thread is None else f"{session}\n{thread}")
