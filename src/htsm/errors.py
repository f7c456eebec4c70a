"""The errors that htsm raises on purpose."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from htsm.remedies import Advice, Remedy


class HtsmError(Exception):
    """A problem that a user can act on. The text gives the cause and the remedy; `code` is stable."""

    code = "error"

    def __init__(self, text: "str | Advice", code: str | None = None) -> None:
        super().__init__(str(text))
        self.remedies: tuple[Remedy, ...] = getattr(text, "remedies", ())
        if code is not None:
            self.code = code


class UsageError(HtsmError):
    """A command was written wrongly."""

    code = "usage"


class ArgumentError(UsageError, TypeError):
    """A Python program passed a value of the wrong type. It is always raised, never returned as a result."""


class MessageError(HtsmError):
    """Text is not readable as AST-MD, or a message cannot be written as AST-MD."""

    code = "unreadable"

    def __init__(self, cause: str, remedy: str, line: int | None = None) -> None:
        super().__init__(f"{f'line {line}: ' if line else ''}{cause}. {remedy}")
        self.cause = cause
        self.remedy = remedy
        self.line = line


class EnvironmentFileError(HtsmError):
    """The environment file cannot be used."""

    code = "bad_environment"


class JournalError(HtsmError):
    """The journal is damaged, too new, or cannot be written."""

    code = "journal"


class ToolError(HtsmError):
    """Raise this in a tool behind the gate to say that nothing happened. The model is given its text."""

    code = "tool_error"


def require_type(value: object, wanted: Any, place: str, what: str) -> None:
    """Raise ArgumentError unless an argument of a public function is an instance of `wanted`."""
    if not isinstance(value, wanted):
        raise wrong_type(value, place, what)


def wrong_type(value: object, place: str, what: str) -> ArgumentError:
    shown = f" ({repr(value)[:60]})" if isinstance(value, str | int | float) else ""
    return ArgumentError(f"{place} must be {what}, not {type(value).__name__}{shown}.")
