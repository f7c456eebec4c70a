"""A model at one machine's controls: it takes requests, and answers mail."""

import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from htsm.api import extras
from htsm.api.actor import ActorBase, context_of
from htsm.api.machine import Machine
from htsm.commands.builtin.ask import AskResult
from htsm.commands.context import Context
from htsm.core.outcome import Refusal
from htsm.core.records import Mail
from htsm.driver import prompt
from htsm.driver.protocol import BadReply, Overflow
from htsm.driver.turn import Turn, is_unread
from htsm.environment.config import ModelConfig
from htsm.errors import HtsmError, require_type
from htsm.text import brief

if TYPE_CHECKING:
    from htsm.api.async_machine import AsyncMachine
    from htsm.driver.client import Client

_PAGE = 200
_LONGEST_WAIT = 300.0
_MESSAGE_FAILURES = (BadReply.code, Overflow.code, "overtaken")
"""The codes of failures that concern one message. Any other failure makes all mail wait for the server."""


def _ignore(line: str) -> None:
    pass


class _Backoff:
    """A wait that doubles with each failure."""

    def __init__(self) -> None:
        self.until, self.length = 0.0, 0.5

    def fail(self) -> None:
        self.length = min(2 * self.length, _LONGEST_WAIT)
        self.until = time.monotonic() + self.length

    @property
    def waiting(self) -> bool:
        return time.monotonic() < self.until


class Driver:
    """Gives a machine a model, so that `machine.ask` works and mail can be answered.

    Args:
        machine: A Machine or an AsyncMachine. The driver's own methods block, so give them a thread.
        url: An OpenAI-compatible server, in place of `config.model.url`. There is no default address.
        model: The model's name on that server, in place of `config.model.name`.
        show: Given a line for each step as it happens.
    """

    def __init__(
        self,
        machine: "Machine | AsyncMachine",
        url: str | None = None,
        model: str | None = None,
        *,
        show: Callable[[str], None] = _ignore,
    ) -> None:
        require_type(machine, ActorBase, "The first argument of Driver()", "an open machine")
        for name, value in (("url", url), ("model", model)):
            require_type(value, str | None, f"The argument {name} of Driver()", "a string")
        extras.require("model")
        self._context = context_of(machine)
        self._context.services["ask"] = self._ask
        self._url, self._model, self._show = url, model, show
        self._connected: tuple[ModelConfig, Client] | None = None
        self._skip_until = 0
        """No mail up to this number waits for the model."""
        self._server_backoff = _Backoff()
        self._thread_backoffs: dict[str, _Backoff] = {}

    def _connect(self) -> "Client":
        """The client for the settings in force. Raises HtsmError if they cannot work."""
        config = self._context.runtime.environment.config.model
        if self._connected is None or self._connected[0] != config:
            if not (url := self._url or config.url):
                raise HtsmError("No model is set. Give --model-url, or set config.model.url.", "no_model")
            from htsm.driver.client import Client

            self.close()
            self._connected = config, Client(url, self._model or config.name, config)
        return self._connected[1]

    @property
    def url(self) -> str:
        """The server's address. Raises HtsmError if none is set, or it is not usable."""
        return self._connect().url

    def close(self) -> None:
        """Close the connection to the server. A later request opens a new one."""
        if self._connected:
            self._connected[1].close()
            self._connected = None

    def _ask(self, caller: Context, text: str) -> AskResult:
        """Serve /ask. The turn runs in the caller's thread, but with the rights of the model role."""
        context = caller.as_model()
        return Turn(context, self._connect(), text, None, caller.services.get("show", self._show)).run()

    def _answer(self, mail: Mail) -> AskResult:
        """Take a turn for one message, seeing only its thread. It stays unread unless the turn ends."""
        context = self._context.acting("model", mail.thread, mail.as_cause())
        try:
            return Turn(context, self._connect(), prompt.request_of(mail), mail, self._show).run()
        except Refusal as refusal:
            return AskResult(outcome="refused", text=refusal.outcome.text, code=refusal.outcome.code)
        except HtsmError as error:
            return AskResult(outcome="failed", text=str(error), code=error.code)

    def _unanswered(self) -> Iterator[Mail]:
        """Unread mail, oldest first. A notice needs no answer, and a refused message already got its refusal."""
        after, all_skipped = self._skip_until, True
        while True:
            with self._context.reading() as view:
                page = view.inbox(_PAGE, after=after)
            if not page:
                return
            for mail in page:
                after = mail.n
                if not mail.notice and mail.outcome != "refused":
                    all_skipped = False
                    yield mail
                elif all_skipped:
                    self._skip_until = after

    def answer_waiting(self, problem: Callable[[str], None] = _ignore) -> int:
        """Answer the mail that waits, each thread's in order, and return how many were answered.

        Args:
            problem: Told of each message that stays unanswered. Later calls try it again, after a wait.
        """
        answered, stalled = 0, set()
        for mail in self._unanswered():
            if self._server_backoff.waiting:
                break
            backoff = self._thread_backoffs.get(mail.thread) or _Backoff()
            if mail.thread in stalled or backoff.waiting:
                stalled.add(mail.thread)
                continue
            result = self._answer(mail)
            if not is_unread(self._context, mail):
                answered += 1
                self._server_backoff = _Backoff()
                self._thread_backoffs.pop(mail.thread, None)
                continue
            stalled.add(mail.thread)
            self._thread_backoffs[mail.thread] = backoff
            backoff.fail()
            if result.code not in _MESSAGE_FAILURES:
                self._server_backoff.fail()
            wait = f"It is tried again in {backoff.length:.0f}s or more."
            problem(f"Message {mail.n} from {mail.sender} is unanswered. {brief(result.text, 600)} {wait}")
        return answered
