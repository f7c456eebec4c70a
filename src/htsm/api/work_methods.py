"""A Python method for each command that changes objects, names, mail or held work."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar, cast

from htsm.commands import results
from htsm.commands.builtin import ask, deciding, mail, naming, retrying, spawning
from htsm.commands.builtin.pending_results import DecisionResult, RevokeResult
from htsm.commands.context import R
from htsm.commands.spec import Command
from htsm.commands.values import Numbers
from htsm.errors import require_type
from htsm.wire.message import Fields

T = TypeVar("T")
FieldValues = Mapping[str, Any]
"""JSON values; also tuples, `Decimal`, `datetime`, `date` and `time`, which are stored in their JSON forms."""


def _fields(given: FieldValues | None) -> Fields:
    return cast(Fields, given or {})  # `commands.values` checks and converts them.


def required(value: T | None) -> T:
    """Lets a type checker accept another result's `id` or `n`. `commands.values` refuses None."""
    return cast(T, value)


def numbers(given: int | Sequence[int] | None) -> Numbers:
    return cast(Numbers, given)  # `commands.values` checks and converts them.


class RunsCommands(ABC):
    """Each method only builds a command's record and returns what `run` gives, so `AsyncActor` can share it."""

    @abstractmethod
    def run(self, command: Command[R]) -> R: ...


class WorkMethods(RunsCommands):
    def mint(
        self,
        name: str,
        fields: FieldValues | None = None,
        *,
        kind: str | None = None,
        new: bool = False,
        key: str | None = None,
    ) -> results.ObjectResult:
        """Make a name into a real object in the inventory, and release the work that waits for the name.

        Args:
            name: A name such as THE_CUSTOMER, or an imagined ID. It lives on as the object's handle.
            fields: The object's first values. A string that has the shape of an ID is a reference.
            kind: The kind of object, if the name does not give it.
            new: Mint another even though the name is still a handle. Pass it in a loop.
            key: A retry key. A second use repeats the first answer, and does nothing.

        Returns:
            A result whose `id` is the new object.
        """
        return self.run(naming.MintCommand(name, _fields(fields), kind, new, key=key))

    def do(
        self, id: str | None, verb: str, fields: FieldValues | None = None, *, key: str | None = None
    ) -> results.ObjectResult:
        """Act on an object in the inventory, within its lifecycle.

        Args:
            id: An ID or a handle. It may be the `id` of another result, and None is refused.
            verb: UPDATE, RETIRE, or a verb of the object's lifecycle.
            fields: Values to set. A string that has the shape of an ID is a reference.
            key: A retry key. A second use repeats the first answer, and does nothing.
        """
        return self.run(naming.DoCommand("" if id is None else id, verb, _fields(fields), key=key))

    def bind(self, name: str, id: str | None) -> results.ObjectResult:
        """Point a name at a known object, and release the work that waits for the name.

        Args:
            name: A concept or a pointer, such as THE_CUSTOMER.
            id: The known object that it means.
        """
        return self.run(naming.BindCommand(name, required(id)))

    def route(self, id: str, path: str | os.PathLike[str] | None = None) -> results.ObjectResult:
        """Declare an outside object. Only the operator may.

        Args:
            id: The ID, exactly as its owner writes it.
            path: The folder that its mail goes to. A relative one starts from the machine's home.
        """
        return self.run(naming.RouteCommand(id, cast("str | None", path)))

    def concept(self, term: str = "") -> results.ConceptResult:
        """Add a concept, or list the thread's concepts and handles.

        Args:
            term: Words for something that has no ID yet. Leave it out to list.
        """
        return self.run(naming.ConceptCommand(term))

    def spawn(
        self, name: str, template: str | None = None, *, new: bool = False, key: str | None = None
    ) -> spawning.SpawnResult:
        """Make a name into a machine of its own, and release the mail that waits for it.

        Args:
            name: A name such as THE_REVIEWER.
            template: A name in `config.spawn.templates`. The operator may give an environment file.
            new: Spawn another even though the name is still a handle.
            key: A retry key. A second use repeats the first answer, and does nothing.
        """
        return self.run(spawning.SpawnCommand(name, template, new, key=key))

    def send(
        self,
        id: str | None,
        action: str,
        narrative: str = "",
        *,
        fields: FieldValues | None = None,
        reply_to: str | None = None,
        key: str | None = None,
    ) -> results.SendResult:
        """Compile a message and deliver it. One to an unknown name is held until that is minted or bound.

        Args:
            id: The recipient: an ID or a handle.
            action: A verb such as NOTIFY, or an action line such as `UPDATE : status = "DONE"`.
            narrative: Prose for the reader. It changes no field.
            fields: More fields for the action.
            reply_to: The message that this answers: its `id`, or its number in the inbox as a string.
            key: A retry key. A second use repeats the first answer, and does nothing.
        """
        return self.run(mail.SendCommand(required(id), action, narrative, reply_to, _fields(fields), key=key))

    def approve(
        self,
        n: int | Sequence[int] | None,
        *,
        by: str = "",
        mark: str = "",
        set: Fields | None = None,
        always: bool = False,
    ) -> DecisionResult:
        """Let work that waits for approval run. Only the operator may.

        Args:
            n: Its number in `pending()`, which is also the `n` of the held result; or a list of numbers.
            by: Who is deciding. The journal keeps it.
            mark: Approve only if it still has this `mark`. For a list, the marks joined by commas.
            set: For a tool call, arguments to use in place of the model's. The rules judge those.
            always: Also approve later calls of that tool on the same objects in that thread, until `revoke`.
        """
        return self.run(deciding.ApproveCommand(numbers(n), by, mark, {} if set is None else set, always))

    def revoke(self, n: int | None = None, *, by: str = "") -> RevokeResult:
        """End an approval that was given with `always`. Only the operator may.

        Args:
            n: The number that was approved. Without it, this lists them.
            by: Who is deciding. The journal keeps it.
        """
        return self.run(deciding.RevokeCommand(n, by))

    def deny(
        self, n: int | Sequence[int] | None, reason: str = "", *, by: str = "", mark: str = ""
    ) -> DecisionResult:
        """End held work, or give up a failed delivery or handler call. Only the operator may.

        Args:
            n: Its number in `pending()`, or a list of numbers.
            reason: What its author is told, and what a transition's `denied` verb is given.
            by: Who is deciding. The journal keeps it.
            mark: Deny only if it still has this `mark`. For a list, the marks joined by commas.
        """
        return self.run(deciding.DenyCommand(numbers(n), reason, by, mark))

    def retry(
        self, n: int | Sequence[int] | None = None, *, file: str | None = None, now: bool = False
    ) -> DecisionResult:
        """Try what has failed again, and say how that ended. Only the operator may.

        Args:
            n: The number in `pending()` of a stalled step, a delivery or a handler call; or a list of numbers.
            file: Instead of `n`, the name of a file in rejected/, to be put back in the inbox.
            now: Take that file in at once, as `tick` would, so that the result says how that ended.
        """
        return self.run(retrying.RetryCommand(numbers(n), file, now))

    def dismiss(self, *files: str, all: bool = False) -> results.Result:
        """Take rejected files off the list, into rejected/.dismissed/. Only the operator may.

        Args:
            files: Their names in rejected/.
            all: Every rejected file.
        """
        for file in files:
            require_type(file, str, "Each argument of dismiss()", "a file's name")
        return self.run(retrying.DismissCommand(files, all))

    def resolve(self, n: int, ending: Literal["happened", "failed"], *, by: str = "") -> results.Result:
        """Say how a tool's write ended, when its outcome is unknown. Only the operator may.

        Args:
            n: Its number in `pending()`.
            ending: What the tool's own records show.
            by: Who is deciding. The journal keeps it.
        """
        return self.run(deciding.ResolveCommand(n, ending, by))

    def ask(self, text: str) -> ask.AskResult:
        """Have a model work on a request. It is refused unless a `Driver` has been made for this machine.

        Args:
            text: The request, in your own words.
        """
        return self.run(ask.AskCommand(text))
