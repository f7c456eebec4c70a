"""A Python method for each command that shows the state."""

from collections.abc import Sequence
from typing import Literal

from htsm.api.work_methods import RunsCommands, numbers, required
from htsm.commands import results
from htsm.commands.builtin import history, mail, meta, overview, reading
from htsm.commands.builtin.calls import CallsCommand, CallsResult, Verdict
from htsm.commands.builtin.conversation import (
    ConversationCommand,
    ConversationResult,
    ThreadsCommand,
    ThreadsResult,
)
from htsm.commands.builtin.limits import LimitsCommand, LimitsResult
from htsm.commands.builtin.pending import Kind, PendingCommand
from htsm.commands.builtin.pending_results import PendingResult


class ReadingMethods(RunsCommands):
    def inbox(self, *, all: bool = False, peek: bool = False, limit: int = 20) -> results.InboxResult:
        """Unread mail, oldest first, which is then marked as read. `tick` is what takes mail in.

        Args:
            all: Show the latest mail, read or not, and mark nothing.
            peek: Leave it unread.
            limit: At most this many messages.
        """
        return self.run(mail.InboxCommand(all, peek, limit))

    def pending(
        self,
        n: int | Sequence[int] | None = None,
        *,
        kind: Kind | None = None,
        search: str = "",
        about: str | None = None,
        limit: int = 200,
        after: int = 0,
    ) -> PendingResult:
        """Held work, failed deliveries and handler calls, agents that wait to continue, and rejected files.

        Args:
            n: Only this number, or these. For one that is no longer pending, `ended` says why.
            kind: Only this kind.
            search: Only what holds this text, or concerns an object that does.
            about: Only what concerns this object, or one that refers to it.
            limit: At most this many of each.
            after: The `next` of the previous page.
        """
        return self.run(PendingCommand(limit, numbers(n), kind, search, about, after))

    def status(self, id: str | None = None, *, at: int | None = None) -> results.StatusResult:
        """An object's last known state, or the machine's.

        Args:
            id: An ID or a handle. Leave it out for the machine.
            at: Show the object as it was after this entry of `log()`.
        """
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
        refers: str | None = None,
    ) -> results.ListResult:
        """Known objects, newest first.

        Args:
            kind: Only this kind, such as REFUND.
            memory: Only the objects that this machine owns (`inventory`), or outside ones (`cache`).
            status: Only objects in this state.
            search: Only objects with this text in their ID or fields.
            stranded: Only objects in a state that the rules no longer have.
            retired: Include retired objects.
            limit: At most this many.
            before: The `next` of the previous page.
            at: List them as they were after this entry of `log()`.
            refers: Only objects with a field that holds this ID.
        """
        return self.run(
            reading.ListCommand(kind, memory, status, search, stranded, retired, limit, before, at, refers)
        )

    def env(self) -> results.EnvResult:
        """The environment in force, with its defaults."""
        return self.run(reading.EnvCommand())

    def log(
        self,
        id: str | None = None,
        *,
        limit: int = 20,
        before: int | None = None,
        entry: int | None = None,
        by: Literal["mail", "operator", "model", "rule"] | None = None,
        after: int | None = None,
    ) -> results.LogResult:
        """The latest entries of the journal, oldest first.

        Args:
            id: Only entries that changed this object.
            limit: At most this many.
            before: Only entries before the one with this number.
            entry: Only the entry with this number, with the message or command behind it.
            by: Only the steps of this sort of author.
            after: The entries that come next after the one with this number.
        """
        return self.run(history.LogCommand(id, limit, before, entry, by, after))

    def why(self, id: str | None, *, at: int | None = None) -> results.WhyResult:
        """Who caused each field of an object, and when.

        Args:
            id: An ID or a handle.
            at: Explain the object as it was after this entry of `log()`.
        """
        return self.run(history.WhyCommand(required(id), at))

    def threads(self, *, search: str = "", limit: int = 50) -> ThreadsResult:
        """The threads, the latest first. Only the operator may.

        Args:
            search: Only those with this text in their name, principal or last message.
            limit: At most this many.
        """
        return self.run(ThreadsCommand(search, limit))

    def conversation(
        self,
        name: str | None = None,
        *,
        limit: int = 100,
        before: int | None = None,
        after: int | None = None,
    ) -> ConversationResult:
        """A thread, oldest first: mail, the model's steps, tool calls and decisions. Only the operator may.

        Args:
            name: The thread. By default, this actor's own.
            limit: At most this many entries, by default the latest.
            before: Only entries before the one with this number.
            after: Begin after the entry with this number.
        """
        return self.run(ConversationCommand(name, limit, before, after))

    def limits(self, name: str | None = None, *, per: str | None = None, limit: int = 20) -> LimitsResult:
        """What is used of each limit on tool calls, and what is left. Only the operator may.

        Args:
            name: Show only this limit.
            per: Show only what is kept for this key, such as a customer.
            limit: The most keys to show of each limit.
        """
        return self.run(LimitsCommand(name, per, limit))

    def calls(
        self,
        tool: str | None = None,
        *,
        rule: str | None = None,
        verdict: Verdict | None = None,
        limit: int = 20,
        last: int = 20_000,
    ) -> CallsResult:
        """The gate's verdicts, counted by tool and rule, and the latest calls. Only the operator may.

        Args:
            tool: List only the calls of this tool.
            rule: List only those that this rule or code stopped, or would have.
            verdict: List only those that ended so. `would` is what `enforce` would have stopped.
            limit: List at most this many.
            last: Go through this many of the gate's latest entries.
        """
        return self.run(CallsCommand(tool, rule, verdict, limit, last))

    def names(
        self, *, search: str = "", limit: int = 50, skip: int = 0, at: int | None = None
    ) -> results.NamesResult:
        """The concepts, pointers and handles of every thread. Only the operator may.

        Args:
            search: Only names with this text in them, or in their sentence, thread or ID.
            limit: At most this many.
            skip: The `next` of the previous page.
            at: List them as they were after this entry of `log()`.
        """
        return self.run(overview.NamesCommand(search, limit, skip, at))

    def lifecycle(self, kind: str) -> results.LifecycleResult:
        """A kind's states, and the transitions that leave each. Only the operator may.

        Args:
            kind: A kind that has a lifecycle, such as REFUND.
        """
        return self.run(overview.LifecycleCommand(kind))

    def peers(self, *, limit: int = 50) -> results.PeersResult:
        """How much mail has come from and gone to each peer, the busiest first. Only the operator may.

        Args:
            limit: At most this many peers.
        """
        return self.run(overview.PeersCommand(limit))

    def help(self, command: str | None = None) -> results.Result:
        """The list of commands.

        Args:
            command: Explain this one instead.
        """
        return self.run(meta.HelpCommand(command))
