"""What each session has to itself.

A *session* is one agent's context: a conversation, a subagent, or one loop in a server. None is the default
session, whose registers are the machine's own.
"""

from msgspec import Struct

from htsm.core.records import Phase
from htsm.core.registers import CONTINUE_GRANTED, PHASE, Family, Register


class Mark(Struct, frozen=True, array_like=True):
    """A moment: the number of an entry, and the fingerprint and commit that the code then had."""

    entry: int
    tree: str | None = None
    commit: str | None = None
    dirty: bool = False


class NextAction(Struct, frozen=True, array_like=True):
    text: str
    """Empty if there is none."""
    mark: Mark | None = None
    """When it was recorded, if that was through this journal."""
    generation: int = 0
    """Rises when the operator, an editor or git changes the map's. A session's own stands while it keeps up."""


class Prompt(Struct, frozen=True, array_like=True):
    entry: int
    text: str
    session: str | None


class Refused(Struct, frozen=True, array_like=True):
    call: str
    why: str


SESSION_PHASES: Family[Phase] = Family("phase:", Phase)
"""By the session. Unset means `working`."""
READ_POSITIONS: Family[int] = Family("read:", int)
"""By the session, and the thread if it chose one: the number of the last mail that it has read."""
SESSION_GRANTS: Family[bool] = Family("leave:", bool)
"""By the session: its `CONTINUE_GRANTED`."""
SUBGOALS: Family[str] = Family("subgoal:", str)
"""By the session: the subgoal that it works on. Empty if it has none."""
SUBGOAL_OWNERS: Register[dict[str, str]] = Register("subgoal_owners", dict[str, str])
"""By each of the map's subgoals that a named session opened: that session."""
NEXT_ACTIONS: Family[NextAction] = Family("next:", NextAction)
"""By the session."""
LAST_NEXT_ACTION: Register[NextAction] = Register("next", NextAction)
"""The map's, when htsm last wrote or handed it out."""
ENDED: Family[bool] = Family("closed:", bool)
"""By the session: its client has said that it ended, while it had a subgoal open."""
MODELS_OWN: Register[tuple[str, ...]] = Register("models_own", tuple[str, ...])
"""The constraints and invariants that a model recorded. The others are the user's."""

# In these, the empty name holds the latest of any session, which the default one and a new one start from.
RECORDS: Family[Mark] = Family("recorded:", Mark)
"""By the session: when it last recorded something on a surface."""
PROMPTS: Family[tuple[Prompt, ...]] = Family("prompts:", tuple[Prompt, ...])
"""By the session: its user's last prompts, oldest first."""

# In these, the empty name is the default session's.
STAMPS: Family[str] = Family("stamp:", str)
"""By the session: as JSON, the stamp of a compaction that wrote no handoff, until the session works again."""
QUIET_SINCE: Family[Mark] = Family("quiet:", Mark)
"""By the session: when it began. Work from before then is not its to record."""
REFUSED: Family[tuple[Refused, ...]] = Family("refused:", tuple[Refused, ...])
"""By the session: the latest calls of its own tools that the guard stopped, and that have not run since."""
REMINDERS: Family[int] = Family("reminded:", int)
"""By the session: the entry of the record after which it was last reminded to record its work."""


def phase_of(session: str | None) -> Register[Phase]:
    return PHASE if session is None else SESSION_PHASES(session)


def read_position(session: str, thread: str | None) -> Register[int]:
    # Neither name can hold a line break.
    return READ_POSITIONS(session if thread is None else f"{session}\n{thread}")


def grant_of(session: str | None) -> Register[bool]:
    return CONTINUE_GRANTED if session is None else SESSION_GRANTS(session)


def parent_of(session: str | None) -> str | None:
    """A subagent's session is named `PARENT/NAME`."""
    return (session or "").rpartition("/")[0] or None


def lineage(session: str | None) -> list[str]:
    """A session, its parent, and so on."""
    return [session, *lineage(parent_of(session))] if session else []
