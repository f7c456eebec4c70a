"""The Actor: a machine's commands as methods, in one role and thread."""

from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from htsm.api.continuity_methods import ContinuityMethods
from htsm.api.reading_methods import ReadingMethods
from htsm.api.work_methods import WorkMethods
from htsm.commands.context import Context, R, from_error
from htsm.commands.dispatch import execute
from htsm.commands.parsing import parse_input
from htsm.commands.results import Result
from htsm.commands.spec import Command
from htsm.errors import ArgumentError, UsageError, require_type


class ActorBase:
    """What the plain and the awaitable actors share."""

    def __init__(self, context: Context) -> None:
        if not isinstance(context, Context):
            raise ArgumentError(
                f"An {type(self).__name__} is not made by hand. Use machine.acting(role, thread)."
            )
        self._context = context

    @property
    def id(self) -> str:
        """The machine's identity."""
        return self._context.runtime.id

    @property
    def home(self) -> Path:
        """The machine's folder."""
        return self._context.runtime.home.folder

    def __repr__(self) -> str:
        author = self._context.author
        return f"<{type(self).__name__} {self.id} in {self.home}, as {author.role} in the thread {author.thread}>"


class Actor(ActorBase, WorkMethods, ReadingMethods, ContinuityMethods):
    """A machine's commands, in one role and thread. Get one from `Machine.acting`.

    A command that is held or refused does not raise: look at its result's `outcome`, or call
    `raise_for_outcome()` on it. An argument of the wrong type raises ArgumentError.
    """

    def run(self, command: Command[R]) -> R:
        """Run a command that is already parsed, as each command's own method does.

        Args:
            command: The command's record.
        """
        return execute(self._context, command)

    def parse_input(self, raw: str) -> Result:
        """Run one line of the command language, as the prompt would.

        Args:
            raw: The line, such as `/do THE_TASK CLOSE`. The slash is optional.
        """
        require_type(raw, str, "The argument of parse_input()", "a string")
        try:
            return self.run(parse_input(raw))
        except UsageError as error:
            return from_error(Result, error)

    def tools(self, format: Literal["openai", "openai-responses", "anthropic"] = "openai") -> list[Any]:
        """The tool definitions for a model in this thread, whatever this actor's own role.

        Args:
            format: The API that will take them. `openai` is for Chat Completions.
        """
        from htsm.toolset.schemas import definitions
        from htsm.toolset.table import tools_of

        return definitions(tools_of(self._context.as_model()), format)

    def call_tool(self, name: str, arguments: object = None, *, key: str | None = None) -> str:
        """Take in waiting mail, and run one tool call with a model's rights. A bad call raises nothing.

        Args:
            name: The tool that the model named.
            arguments: What it passed: a dict, or JSON text.
            key: The call's id. With it, running the same call again changes nothing.

        Returns:
            The text to give the model.
        """
        from htsm.toolset.calls import run_tool

        return run_tool(self._context, name, arguments, key)[1]


def working_in(actor: Actor, folder: str) -> Actor:
    """The same actor for someone whose current folder may be in another worktree, where checks are then run."""
    return Actor(replace(actor._context, folder=Path(folder)))


def context_of(actor: ActorBase) -> Context:
    """The inside of a machine, for htsm's own front ends."""
    return actor._context
