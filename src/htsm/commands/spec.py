"""What a row of the command table is made of."""

from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct

from htsm.commands.context import Context
from htsm.commands.results import Result
from htsm.core.inputs import Input, Role
from htsm.runtime.step import StepResult

R_co = TypeVar("R_co", bound=Result, covariant=True)


class Command(Struct, Generic[R_co], frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A typed command. Its parameter is the type of its result."""

    thread: str | None = None
    key: str | None = None
    """Makes a retry harmless: the same author's second use of it repeats the first answer."""


class Arg(Struct, frozen=True):
    name: str
    """The field of the command's record."""
    form: Literal["word", "words", "text", "fields", "option", "flag", "setting"]
    """`words`, `text` and `fields` take the rest of the line. A `setting` is an option with one field=value,
    which may be given several times."""
    label: str
    """How usage shows the value, such as ID. Empty for a flag."""
    help: str
    required: bool = False
    completes: Literal["id", "name", "reference", "verb", "pending", "kind", "command"] | tuple[str, ...] = ()
    """What the prompt offers on Tab: a sort of thing, or the words that are allowed."""
    spelt: str | None = None
    """The option as it is typed, if that is not its name."""
    for_models: bool = True
    """Whether the command's tool has it. A model pays for each argument in every prompt."""
    model_help: str | None = None
    """The tool's description of it, where `help` is about how to type a value."""
    ends_text: bool = False
    """It is an option even after free text has begun, which would otherwise swallow it."""

    @property
    def is_switch(self) -> bool:
        return self.form in ("option", "flag", "setting")

    @property
    def switch(self) -> str:
        return self.spelt or f"--{self.name.replace('_', '-')}"

    @property
    def usage(self) -> str:
        shown = {
            "option": f"{self.switch} {self.label}",
            "setting": f"{self.switch} {self.label} …",
            "flag": self.switch,
            "fields": "field=value …",
            "words": f"{self.label} …",
        }.get(self.form, self.label)
        return shown if self.required else f"[{shown}]"


Access = Literal["read", "write", "operator"]
"""A model may always run a `read`, a `write` only in the phase `working`, and never an `operator` command."""


class OneRequest(Struct, frozen=True):
    """The `run` of a command that submits one input and then words the answer.

    With the two halves apart, several such commands can be started before any of them commits.
    """

    input: Callable[[Context, Any], Input]
    answer: Callable[[Context, Any, StepResult], Result]

    def __call__(self, context: Context, command: Any) -> Result:
        return self.answer(context, command, context.submit(self.input(context, command)))


class Spec(Struct, frozen=True):
    """One row of the command table: everything that htsm knows about a command."""

    name: str
    """What is typed. The journal stores it too, as the kind of an entry and inside retry keys."""
    record: type[Command[Any]]
    result: type[Result]
    run: Callable[[Context, Any], Result]
    access: Access | Callable[[Any], Access]
    """A function of the command, where one form of it reads and another writes."""
    summary: str
    args: tuple[Arg, ...] = ()
    details: str = ""
    example: str = ""
    aliases: tuple[str, ...] = ()
    read_only: bool = False
    """No form of it changes anything, not even which mail is unread."""
    tool_group: Literal["objects", "continuity"] | None = None
    """The set of tools that a model finds it in; None if it is no tool. All threads share `continuity`."""
    offers_key: bool = False
    """Its MCP tool takes a retry key as an argument."""
    runs_programs: bool = False
    """It starts a program of the project's, which can do anything."""
    changes_phase: bool | Callable[[Any], bool] = False

    def access_of(self, command: Command[Any]) -> Access:
        return self.access if isinstance(self.access, str) else self.access(command)

    def changes_phase_with(self, command: Command[Any]) -> bool:
        return self.changes_phase(command) if callable(self.changes_phase) else self.changes_phase

    def is_open_to(self, role: Role) -> bool:
        """Whether that role may run some form of it."""
        return role == "operator" or self.access != "operator"

    @property
    def switches(self) -> dict[str, Arg]:
        """The options and flags by how they are typed, with those that every command has."""
        return {arg.switch: arg for arg in (*COMMON, *self.args) if arg.is_switch}

    @property
    def places(self) -> list[Arg]:
        """The arguments that are known by their position."""
        return [arg for arg in self.args if not arg.is_switch]

    @property
    def usage(self) -> str:
        # Free text takes the rest of the line, so a command that has any shows its options first.
        switches = [arg for arg in self.args if arg.is_switch]
        values = self.places
        ordered = switches + values if any(arg.form == "text" for arg in values) else values + switches
        return " ".join([f"/{self.name}", *(arg.usage for arg in ordered)])


COMMON = (
    Arg("thread", "option", "THREAD", "The thread whose names to use."),
    Arg("key", "option", "K", "Makes a retry harmless: a second use of the key repeats the first answer."),
)
"""The options that every command takes."""
