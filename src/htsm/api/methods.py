"""A Python method for each command. Each builds the command's record and runs it."""

import os
from abc import ABC, abstractmethod
from typing import Any, Literal

from htsm.commands import results
from htsm.commands.builtin import ask, history, mail, meta, naming, overview, pending, reading
from htsm.commands.builtin.spawning import SpawnCommand, SpawnResult
from htsm.commands.context import Context, R
from htsm.commands.spec import Command
from htsm.toolset.calls import as_model, run_tool
from htsm.wire.message import Fields


class Runs(ABC):
    @abstractmethod
    def run(self, command: Command[R]) -> R:
        """Run a typed command."""


class CoreMethods(Runs):
    """None of these raises for a refusal: look at the result's `outcome`."""

    def mint(
        self,
        name: str,
        fields: Fields | None = None,
        *,
        kind: str | None = None,
        new: bool = False,
        key: str | None = None,
    ) -> results.ObjectResult:
        """Make a concept or a pointer into an object. A value that has the shape of an ID is a reference."""
        return self.run(naming.MintCommand(name, fields or {}, kind, new, key=key))

    def do(
        self, id: str | None, verb: str, fields: Fields | None = None, *, key: str | None = None
    ) -> results.ObjectResult:
        """Act on an object in the inventory. `id` may be the `id` of another result; None is refused."""
        return self.run(naming.DoCommand("" if id is None else id, verb, fields or {}, key=key))

    def bind(self, name: str, id: str) -> results.ObjectResult:
        """Point a name at a known object."""
        return self.run(naming.BindCommand(name, id))

    def route(self, id: str, path: str | os.PathLike[str] | None = None) -> results.ObjectResult:
        """Declare an outside object, and optionally the folder that its mail goes to."""
        return self.run(naming.RouteCommand(id, None if path is None else os.fspath(path)))

    def concept(self, term: str = "") -> results.ConceptResult:
        """Add a concept, or list them."""
        return self.run(naming.ConceptCommand(term))

    def send(
        self,
        id: str,
        action: str,
        narrative: str = "",
        *,
        fields: Fields | None = None,
        reply_to: str | None = None,
        key: str | None = None,
    ) -> results.SendResult:
        """Compile and dispatch a message. `action` is a verb or an action line."""
        return self.run(mail.SendCommand(id, action, narrative, reply_to, fields or {}, key=key))

    def inbox(self, *, all: bool = False, peek: bool = False, limit: int = 20) -> results.InboxResult:
        """Unread mail, which is marked as read unless `peek` or `all` is set."""
        return self.run(mail.InboxCommand(all, peek, limit))

    def pending(self, *, limit: int = 200) -> results.PendingResult:
        """Held work, failed effects and rejected files."""
        return self.run(pending.PendingCommand(limit))

    def approve(self, n: int) -> results.ObjectResult:
        """Let work that waits for approval run."""
        return self.run(pending.ApproveCommand(n))

    def deny(self, n: int, reason: str = "") -> results.Result:
        """End held work, or give up a failed effect."""
        return self.run(pending.DenyCommand(n, reason))

    def retry(self, n: int | None = None, *, file: str | None = None) -> results.Result:
        """Try a failed effect now, or put a rejected file back in the inbox."""
        return self.run(pending.RetryCommand(n, file))

    def status(self, id: str | None = None, *, at: int | None = None) -> results.StatusResult:
        """An object's state, now or after entry `at`; without an ID, the machine's."""
        return self.run(reading.StatusCommand(id, at))

    def list(
        self,
        kind: str | None = None,
        *,
        memory: Literal["inventory", "cache"] | None = None,
        status: str | None = None,
        search: str = "",
        stranded: bool = False,
        retired: bool = False,
        limit: int = 50,
        before: str | None = None,
        at: int | None = None,
    ) -> results.ListResult:
        """Known objects, newest first."""
        return self.run(
            reading.ListCommand(kind, memory, status, search, stranded, retired, limit, before, at)
        )

    def env(self) -> results.EnvResult:
        """The environment in force."""
        return self.run(reading.EnvCommand())

    def log(
        self,
        id: str | None = None,
        *,
        limit: int = 20,
        before: int | None = None,
        entry: int | None = None,
        by: Literal["mail", "operator", "model", "rule"] | None = None,
    ) -> results.LogResult:
        """The latest entries of the journal, oldest first."""
        return self.run(history.LogCommand(id, limit, before, entry, by))

    def why(self, id: str, *, at: int | None = None) -> results.WhyResult:
        """Who caused each field of an object, now or after entry `at`."""
        return self.run(history.WhyCommand(id, at))

    def names(
        self, *, search: str = "", limit: int = 50, skip: int = 0, at: int | None = None
    ) -> results.NamesResult:
        """The concepts, pointers and handles of every thread."""
        return self.run(overview.NamesCommand(search, limit, skip, at))

    def lifecycle(self, kind: str) -> results.LifecycleResult:
        """A kind's states, and the transitions that leave each."""
        return self.run(overview.LifecycleCommand(kind))

    def peers(self, *, limit: int = 50) -> results.PeersResult:
        """How much mail has come from and gone to each peer."""
        return self.run(overview.PeersCommand(limit))

    def ask(self, text: str) -> ask.AskResult:
        """Have a model work on a request. It is refused unless a driver has been attached."""
        return self.run(ask.AskCommand(text))

    def help(self, command: str | None = None) -> results.Result:
        """The list of commands, or the explanation of one."""
        return self.run(meta.HelpCommand(command))


class SpawnMethods(Runs):
    def spawn(
        self, name: str, template: str | None = None, *, new: bool = False, key: str | None = None
    ) -> SpawnResult:
        """Make a concept into a machine of its own. `template` is a listed name or an environment file."""
        return self.run(SpawnCommand(name, template, new, key=key))


class ToolMethods(Runs):
    """Both methods are in the model role, whatever the role of the actor."""

    _context: Context

    def tools(self, format: Literal["openai", "openai-responses", "anthropic"] = "openai") -> list[Any]:
        """The tool definitions, as that API takes them. `openai` is for Chat Completions."""
        from htsm.toolset.schemas import definitions
        from htsm.toolset.table import tools_of

        return definitions(tools_of(as_model(self._context)), format)

    def call_tool(self, name: str, arguments: object = None, *, key: str | None = None) -> str:
        """Take in waiting mail, run one tool call, and return the text for the model. A bad call raises nothing.

        `arguments` is a dict or JSON text. With the call's id as `key`, running it again changes nothing.
        """
        return run_tool(self._context, name, arguments, key)[1]
