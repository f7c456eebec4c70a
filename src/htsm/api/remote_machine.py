"""`htsm.connect`: the commands and the gate of a machine that is served over HTTP."""

import re
import ssl
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, Self, cast

from htsm.api.connection import Connection
from htsm.api.continuity_methods import ContinuityMethods
from htsm.api.gate import Gate
from htsm.api.reading_methods import ReadingMethods
from htsm.api.remote_link import RemoteLink
from htsm.api.work_methods import WorkMethods
from htsm.commands import values
from htsm.commands.context import R, from_error
from htsm.commands.parsing import parse_input
from htsm.commands.results import Result
from htsm.commands.spec import Command
from htsm.commands.table import spec_of
from htsm.core.outcome import Refusal
from htsm.errors import ArgumentError, HtsmError, UsageError, require_type
from htsm.gate.requests import LEASE


class RemoteMachine(WorkMethods, ReadingMethods, ContinuityMethods):
    """A machine in another process, with the commands of `Machine` and its `gate`. Get one from `htsm.connect`.

    It is safe to share between threads. The gate needs an app's token, and the commands an operator's.
    """

    def __init__(self, connection: Connection, link: RemoteLink, token: str) -> None:
        if not isinstance(connection, Connection):
            raise ArgumentError("A RemoteMachine is not made by hand. Use htsm.connect(URL, token=…).")
        self._connection, self._link, self._token = connection, link, token

    def run(self, command: Command[R]) -> R:
        """Run a command that is already parsed, as each command's own method does.

        Args:
            command: The command's record.
        """
        spec = spec_of(command)
        try:
            path, body = f"/v1/commands/{spec.name}", values.checked(spec, command)
            return cast(R, self._connection.ask(path, body, spec.result, self._token))
        except ArgumentError:
            raise
        except (HtsmError, Refusal) as error:
            return cast(R, from_error(spec.result, error))

    def parse_input(self, raw: str) -> Result:
        """Run one line of the command language, as the prompt would.

        Args:
            raw: The line, such as `/pending`. The slash is optional.
        """
        require_type(raw, str, "The argument of parse_input()", "a string")
        try:
            return self.run(parse_input(raw))
        except UsageError as error:
            return from_error(Result, error)

    def gate(
        self,
        tools: Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]],
        *,
        thread: str = "main",
        principal: str | None = None,
        rejections: tuple[type[Exception], ...] = (),
        wait: float = 0.0,
        context: Mapping[str, Any] | None = None,
    ) -> Gate:
        """Put the machine's rules in front of your own functions, which run in this process.

        Args:
            tools: The functions, plain or async: a list, or a dict by name.
            thread: The conversation.
            principal: Whom the conversation is with.
            rejections: The exceptions, besides ToolError, by which a tool says that nothing happened.
            wait: How many seconds a call waits for an approval, before it answers `held`.
            context: Your own facts, for the rules.

        Raises:
            HtsmError: The service does not answer, the token is not an app's, or the thread has another principal.
        """
        return Gate(self._link, tools, thread, principal, rejections, wait, context)

    def close(self) -> None:
        """Close the connections that are idle."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<RemoteMachine at {self._connection.url}>"


def link_of(machine: RemoteMachine) -> RemoteLink:
    return machine._link


def _checked_token(token: object, name: str) -> str:
    """No error shows its value."""
    if not (isinstance(token, str) and re.fullmatch(r"[!-~]+", token.strip())):
        raise ArgumentError(
            f"The argument {name} of connect() must be a token, as htsm token create prints one."
        )
    return token.strip()


def connect(
    url: str,
    *,
    token: str,
    operator_token: str | None = None,
    lease: float = LEASE,
    timeout: float = 120.0,
    tls: ssl.SSLContext | None = None,
) -> RemoteMachine:
    """Use a machine that `htsm serve --listen` serves. Nothing is sent until it is used.

    Args:
        url: The service's address, such as `https://desk.example.com`.
        token: An app's token, for the gate, or an operator's, for the commands.
        operator_token: Beside an app's token, one for the commands. With it, a yes to a framework's pause is
            that operator's approval. Without it, such a yes approves nothing.
        lease: The seconds after which a write's outcome is unknown, once this process has died. From 0.1 to 3600.
        timeout: The seconds to wait for one answer.
        tls: For a certificate that the system does not trust.
    """
    require_type(url, str, "The first argument of connect()", "an address, like https://desk.example.com")
    require_type(tls, ssl.SSLContext | None, "The argument tls of connect()", "an ssl.SSLContext")
    for name, seconds in (("lease", lease), ("timeout", timeout)):
        require_type(seconds, Real, f"The argument {name} of connect()", "a number of seconds")
        if not 0.1 <= seconds <= 3600:
            raise UsageError(f"The argument {name} of connect() is from 0.1 to 3600 seconds.")
    token = _checked_token(token, "token")
    operator_token = None if operator_token is None else _checked_token(operator_token, "operator_token")
    connection = Connection(url, float(timeout), tls)
    link = RemoteLink(connection, token, operator_token, float(lease))
    return RemoteMachine(connection, link, operator_token or token)
