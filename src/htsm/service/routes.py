"""The table of routes. Rights, limits and the OpenAPI description all follow from its rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from htsm.api.actor import context_of
from htsm.api.machine import Machine
from htsm.commands.parsing import build
from htsm.commands.spec import Spec
from htsm.commands.table import SPECS
from htsm.core.retry_keys import digest
from htsm.environment.config import Config
from htsm.environment.definition import Environment
from htsm.errors import JournalError, UsageError
from htsm.gate import requests
from htsm.gate.operations import Answered, Host, Operation, check_thread
from htsm.gate.protocol import Step
from htsm.runtime.step import UNAPPLIED
from htsm.service import metrics
from htsm.service.callers import AsOperator, Caller
from htsm.service.problems import Refused, as_json
from htsm.service.running import RunningCalls
from htsm.text import brief
from htsm.web.progress import Progress
from htsm.wire.message import MAX_MESSAGE
from htsm.wire.reader import parse

T = TypeVar("T")
APP, OPERATOR, SENDER, ANYONE = ("app",), ("operator",), ("sender",), ()
MAIL_PATH = "/v1/mail"


class Asked(NamedTuple):
    caller: Caller
    body: bytes
    request: Request


class Route(NamedTuple):
    method: str
    path: str
    roles: tuple[str, ...]
    """Empty if it needs no token."""
    work: Callable[[Asked], Response]
    """It runs on a thread."""
    summary: str = ""
    """Empty if the route is the inspector's own, and no part of the API."""
    body: Any = None
    answer: Any = None
    media_type: str = "application/json"
    is_slow: bool = False
    """It has threads of its own, so that it cannot hold up the gate."""


class MailData(Struct):
    text: str


class MailDelivery(Struct):
    """What another machine's route sends. A message may also be sent bare, as text/markdown."""

    data: MailData


class Health(Struct):
    status: str


def decoded(body: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UsageError(f"The body cannot be read: {brief(str(error), 300)}.", "bad_body") from None


class Service:
    def __init__(self, machine: Machine) -> None:
        self.runtime = context_of(machine).runtime
        self.progress, self.running = Progress(), RunningCalls(self.runtime)
        self.metrics = metrics.Metrics(machine)
        self._known_rules: tuple[Environment | None, bytes, dict[str, str]] = (None, b"", {})

    def routes(self) -> list[Route]:
        of_the_gate = [
            Route("POST", path, APP + OPERATOR * (kind in requests.MAY_APPROVE), partial(self._gate, kind),
                  kind.__doc__ or "", kind, answer)
            for kind, (path, answer) in requests.ROUTES.items()
        ]  # fmt: skip
        commands = [
            Route("POST", f"/v1/commands/{name}", OPERATOR, partial(self._command, spec), spec.summary,
                  spec.record, spec.result, is_slow=True)
            for name, spec in SPECS.items()
        ]  # fmt: skip
        return [
            *of_the_gate,
            Route("GET", requests.RULES_PATH, APP, self._rules, "The rules that concern tools.", None, dict[str, Any]),
            Route("POST", MAIL_PATH, SENDER, self._mail, "Take in one message from the token's sender.",
                  MailDelivery, Answered),
            Route("GET", "/healthz", ANYONE, self._health, "Whether the service is ready.", None, Health),
            Route("GET", "/metrics", APP + OPERATOR, self._metrics, "Figures for Prometheus.", None, str,
                  "text/plain", is_slow=True),
            *commands,
        ]  # fmt: skip

    def _gate(self, kind: type[Any], asked: Asked) -> Response:
        request = decoded(asked.body, kind)
        host = Host(self.runtime, asked.caller.name, "operator" in asked.caller.roles)
        if isinstance(request, Operation):
            check_thread(request.thread)
        answer = self._begin(request, host) if kind is requests.Begin else request.perform(host)
        if isinstance(answer, Step):
            self.metrics.count_step(answer)
            if answer.next != "look_up":
                self.running.ended(request.ticket)
        return as_json(answer, 200, self._shown_rules()[1])

    def _begin(self, request: requests.Begin, host: Host) -> Step:
        step = None
        self.running.enter(bool(request.parents))
        try:
            return (step := request.perform(host))
        finally:
            self.running.leave(step)

    def _shown_rules(self) -> tuple[bytes, dict[str, str]]:
        """What an adapter goes by, and the header with its digest. Routes, seeds and other settings are left out."""
        environment, known = self.runtime.environment, self._known_rules
        if known[0] is not environment:
            config = Config(read=environment.config.read, tools=environment.config.tools)
            shown = replace(environment, routes={}, inventory={}, reactions=(), config=config)
            content = msgspec.json.encode(shown)
            known = self._known_rules = (
                environment,
                content,
                {requests.RULES_HEADER: digest(content.decode(), 16)},
            )
        return known[1:]

    def _rules(self, _: Asked) -> Response:
        content, headers = self._shown_rules()
        return Response(content, 200, headers, "application/json")

    def _command(self, spec: Spec, asked: Asked) -> Response:
        command = build(spec, decoded(asked.body or b"{}", dict[str, Any]))
        return as_json(AsOperator(self.runtime, asked.caller).run(command))

    def _mail(self, asked: Asked) -> Response:
        data, is_json = asked.body, asked.body.lstrip().startswith(b"{")
        data = decoded(data, MailDelivery).data.text.encode() if is_json else data
        if len(data) > MAX_MESSAGE:
            raise Refused(413, "too_large", f"A message has at most {MAX_MESSAGE:,} bytes. Send it in parts.")
        message = parse(data)
        if message.sender != asked.caller.name:
            why = f"This token sends as {asked.caller.name}, and the message is from {message.sender}."
            raise Refused(403, "forbidden", why)
        outcome = self.runtime.receive(message, data)
        if outcome.code in UNAPPLIED:
            why = f"The message was not applied ({outcome.code}). Check its `to`, or ask the operator to see /log."
            raise Refused(409, outcome.code, why)
        # The entry's own words are for the operator. What the sender may know comes to it as mail.
        return as_json(Answered("done", "The message is committed. Any answer or refusal comes as mail."))

    def _health(self, _: Asked) -> Response:
        """Anyone may ask, so it gives no cause."""
        self.running.refuse_if_stopping()
        try:
            is_ready = bool(self.runtime.head)
        except JournalError:
            is_ready = False
        if not is_ready:
            raise Refused(503, "journal", "The journal cannot be reached. The service's log says why.")
        return as_json(Health("ready"))

    def _metrics(self, _: Asked) -> Response:
        return Response(self.metrics.text(), media_type=metrics.MEDIA_TYPE)
