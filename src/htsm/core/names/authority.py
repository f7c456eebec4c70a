"""Who gave a name its meaning, and whose work may follow it.

A name that one role has set is not moved by a lesser one. When that mints the name anew, the new handle is set
*aside*: it is kept in a thread of its own, which only that role looks in.
"""

from htsm.core.inputs import LESSER, Author, Role
from htsm.core.readers import sender_of
from htsm.core.records import Name

SETS_ASIDE = ("rule", *LESSER)
"""The roles that cannot move every name."""


def aside(thread: str, role: str) -> str:
    return f"{thread} ({role})"


def signature(author: Author) -> str:
    """What a handle records of its setter. Trusted mail in a thread of its own name would pass for untrusted."""
    alike = author.role == "trusted" and author.name == sender_of(author.thread)
    return f"{author.name} (trusted)" if alike else author.name


def role_of(handle: Name) -> Role:
    """The role of whoever set a handle. Untrusted mail is always in a thread named after its sender."""
    match handle.by:
        case "operator" | "model" | "rule":
            return handle.by
        case "machine" | None:
            return "rule"
    thread = handle.thread.removesuffix(aside("", "sender"))
    return "sender" if handle.by == sender_of(thread) else "trusted"


def may_move(role: Role, handle: Name) -> bool:
    """A rule counts as less than the operator and trusted mail, since anyone may have set it off."""
    setter = role_of(handle)
    return role not in SETS_ASIDE or role == setter or (role == "rule" and setter in LESSER)
