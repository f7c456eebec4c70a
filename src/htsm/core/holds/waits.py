"""The keys under which held work is filed, so that whatever it waits for can find it."""

from htsm.core.waiting import (
    ApprovalHold,
    CallConfirmHold,
    Hold,
    QueueHold,
    ReadBackHold,
    WorkHold,
    pointers_of,
    watched_by,
)

_SEPARATORS = str.maketrans("#:- ", "____")


def on_name(name: str) -> str:
    """All spellings of a name share a key. Waking too much work is harmless, since it is grounded again."""
    return f"name:{name.lower().translate(_SEPARATORS)}"


def on_name_in(thread: str, name: str) -> str:
    return f"{thread}\n{on_name(name)}"


def on_repeat(thread: str, mark: str) -> str:
    return f"same:{thread}:{mark}"


def on_target(author: str, target: str) -> str:
    return f"lane:{author}:{target}"


def on_change(id: str) -> str:
    return f"change:{id}"


def on_change_for_rules(id: str) -> str:
    """Rules' requests for approval are filed apart, since there is no limit to how many an object can have."""
    return f"rules:{id}"


def on_author(author: str) -> str:
    return f"author:{author}"


def on_question(thread: str) -> str:
    return f"question:{thread}"


def names(hold: Hold) -> tuple[str, ...]:
    """The names that held work waits on: its pointers and, for a rule's step, those whose meaning is in doubt."""
    if not (isinstance(hold, WorkHold) and hold.doubts and hold.author.role == "rule"):
        return pointers_of(hold)
    return (*pointers_of(hold), *(name for name, id in hold.resolved_ids.items() if id in hold.doubts))


def is_rules_request(hold: Hold) -> bool:
    return hold.author.role == "rule" and hold.reason == "approval"


def keys(hold: Hold) -> set[str]:
    author, thread = hold.author.key, hold.author.thread
    mark = hold.mark if isinstance(hold, ApprovalHold | QueueHold | ReadBackHold) else None
    return {
        on_author(author),
        *map(on_question, (thread, *hold.outer_threads) if isinstance(hold, CallConfirmHold) else ()),
        *([on_question(hold.sender)] if isinstance(hold, ReadBackHold) else ()),
        *map(on_name, names(hold)),
        *(on_name_in(thread, name) for name in names(hold)),
        *([on_repeat(thread, mark)] if mark else []),
        *map(on_change_for_rules if is_rules_request(hold) else on_change, watched_by(hold)),
        *(on_target(author, each) for each in (hold.queued_targets if isinstance(hold, WorkHold) else ())),
    }
