"""A message and its actions, as values."""

from typing import Any

from msgspec import Struct, field

from htsm.errors import MessageError

VERSION = 1
MAX_MESSAGE = 1024 * 1024
MAX_HEADER = 64 * 1024
MAX_ACTIONS = 1000
MAX_DEPTH = 32

Fields = dict[str, Any]
"""Field names and their JSON values."""


class Action(Struct, frozen=True, omit_defaults=True):
    """One line of an event block."""

    verb: str
    target: str
    """As written: an ID, a name, or a misspelling of either. Grounding decides what it means."""
    fields: Fields = {}
    links: tuple[str, ...] = ()
    """The fields whose value was a bare ID, and so is a reference, in the order of `fields`."""


class Message(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One AST-MD message."""

    sender: str = field(name="from")
    to: str | None = None
    id: str | None = None
    at: str | None = None
    refs: tuple[str, ...] = ()
    owns: tuple[str, ...] = ()
    via: str | None = None
    by: str | None = None
    thread: str | None = None
    reply_to: str | None = None
    hops: int = 0
    cause: str | None = None
    """The `id` of the message that began this cascade: a chain of mail that is caused by mail."""
    trail: tuple[str, ...] = ()
    """The machines that the cascade has passed through, each once, in order."""
    extra: dict[str, Any] = {}
    """Header keys that htsm does not use."""
    actions: tuple[Action, ...] = ()
    narrative: str = ""

    @property
    def is_notice(self) -> bool:
        """Whether every action is an ERROR. Such a message introduces no ID and causes no notice."""
        actions = self.actions
        return bool(actions) and actions[0].verb == "ERROR" and all(each.verb == "ERROR" for each in actions)


def too_large() -> MessageError:
    return MessageError(
        f"the message is larger than {MAX_MESSAGE // 2**20} MiB",
        "Split it, or put the bulk in a file and send its path.",
    )


def too_many_actions(line: int | None = None) -> MessageError:
    return MessageError(f"the message has more than {MAX_ACTIONS} actions", "Split it.", line)
