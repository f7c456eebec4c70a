"""What a row of the command table is made of."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from msgspec import Struct

from htsm.commands.results import Result

if TYPE_CHECKING:
    from htsm.commands.context import Context

R_co = TypeVar("R_co", bound=Result, covariant=True)


class Command(Struct, Generic[R_co], frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A typed command. Its parameter is the type of its result."""

    thread: str | None = None
    key: str | None = None
    """Makes a retry harmless: the same author's second use of it repeats the first answer."""


class Arg(Struct, frozen=True):
    name: str
    """The field of the command's record."""
    form: Literal["word", "words", "text", "fields", "option", "flag"]
    """`words`, `text` and `fields` take the rest of the line."""
    label: str
    """How usage shows the value, such as ID. Empty for a flag."""
    help: str
    required: bool = False
    completes: Literal["id", "name", "reference", "verb", "pending", "kind", "command"] | tuple[str, ...] = ()

    @property
    def switch(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    @property
    def usage(self) -> str:
        shown = {
            "option": f"{self.switch} {self.label}",
            "flag": self.switch,
            "fields": "field=value …",
            "words": f"{self.label} …",
        }.get(self.form, self.label)
        return shown if self.required else f"[{shown}]"


Access = Literal["read", "write", "operator"]
"""A model may always run a `read`, a `write` only in the phase `working`, and never an `operator` command."""


class Spec(Struct, frozen=True):
    name: str
    record: type[Command[Any]]
    result: type[Result]
    run: Callable[["Context", Any], Result]
    access: Access | Callable[[Any], Access]
    """A function of the command, where one form of it reads and another writes."""
    summary: str
    args: tuple[Arg, ...] = ()
    details: str = ""
    example: str = ""

    @property
    def usage(self) -> str:
        # Closing text takes the rest of the line, so switches are shown where they must be typed.
        switches = [arg for arg in self.args if arg.form in ("option", "flag")]
        values = [arg for arg in self.args if arg not in switches]
        ordered = switches + values if any(arg.form == "text" for arg in values) else values + switches
        return " ".join([f"/{self.name}", *(arg.usage for arg in ordered)])


COMMON = (
    Arg("thread", "option", "THREAD", "The thread whose names to use."),
    Arg("key", "option", "K", "Makes a retry harmless: a second use of the key repeats the first answer."),
)
"""The options that every command takes."""


def stored_name(command: Command[Any]) -> str:
    return type(command).__name__.removesuffix("Command")
