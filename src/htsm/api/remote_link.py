"""The gate's link to a machine that `htsm serve --listen` serves. Tools run here, and are judged there."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from htsm.api.connection import Connection
from htsm.core.inputs import Reply
from htsm.environment.definition import Environment
from htsm.errors import HtsmError, JournalError
from htsm.gate import requests
from htsm.gate.link import Link
from htsm.gate.operations import Operation
from htsm.gate.protocol import Found, Parent, Proposal, Step

T = TypeVar("T")
_RENEWALS = 3
"""In the time of one lease, so that it outlasts a renewal that fails."""


@dataclass(eq=False)
class _Lease:
    runner: float
    ends: float = 0.0
    """By this process's clock, and no later than by the service's."""
    is_settled: bool = False
    renew: Callable[[], bool] | None = None

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self.ends


class _Renewer:
    """Renews the leases of running writes, on a thread that lasts as long as there are any."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.process = seconds, os.getpid()
        self._leases: set[_Lease] = set()
        self._mutex, self._is_running = threading.Lock(), False

    def add(self, lease: _Lease) -> None:
        with self._mutex:
            self._leases.add(lease)
            if not self._is_running:
                threading.Thread(target=self._run, name="htsm-leases", daemon=True).start()
                self._is_running = True

    def discard(self, lease: _Lease) -> None:
        with self._mutex:
            self._leases.discard(lease)

    def _run(self) -> None:
        while True:
            time.sleep(self.seconds / _RENEWALS / 2)
            with self._mutex:
                leases = list(self._leases)
                if not leases:
                    self._is_running = False
                    return
            for lease in leases:
                asked = time.monotonic()
                if lease.renew and asked + self.seconds - lease.ends >= self.seconds / _RENEWALS:
                    with contextlib.suppress(HtsmError):
                        if lease.renew():
                            lease.ends = asked + self.seconds
                        else:
                            self.discard(lease)


class RemoteLink(Link):
    def __init__(self, connection: Connection, token: str, operator_token: str | None, lease: float) -> None:
        self._connection, self._token, self._operator_token = connection, token, operator_token
        self._renewer = _Renewer(lease)
        self._rules: tuple[str, Environment] | None = None

    @property
    def renewer(self) -> _Renewer:
        if self._renewer.process != os.getpid():  # A fork has neither its thread nor its writes.
            self._renewer = _Renewer(self._renewer.seconds)
        return self._renewer

    @property
    def environment(self) -> Environment:
        """It is as new as the latest answer, which for a running tool is the one that let it run."""
        digest = self._connection.rules_digest
        if self._rules is None or self._rules[0] != digest:
            self._rules = digest, self._connection.ask(requests.RULES_PATH, None, Environment, self._token)
        return self._rules[1]

    def protocol(self, proposal: Proposal, parents: Sequence[Parent]) -> "_RemoteProtocol":
        return _RemoteProtocol(self, proposal, tuple(parents))

    def perform(self, operation: Operation[T]) -> T:
        return cast(T, self.send(operation))

    def send(self, request: object) -> Any:
        path, answer = requests.ROUTES[type(request)]
        as_operator = self._operator_token if isinstance(request, requests.MAY_APPROVE) else None
        return self._connection.ask(path, request, answer, as_operator or self._token)


class _RemoteProtocol:
    def __init__(self, link: RemoteLink, call: Proposal, parents: tuple[Parent, ...]) -> None:
        self._link, self._call, self._parents = link, call, parents
        self._lease = _Lease(link.renewer.seconds)

    @contextlib.contextmanager
    def lease(self) -> Iterator[_Lease]:
        lease = self._lease = _Lease(self._link.renewer.seconds)
        try:
            yield lease
        finally:
            self._link.renewer.discard(lease)

    def begin(self, lease: str | float, ticket: str, found: Sequence[Found], only_asks: bool) -> Step:
        seconds, asked = float(lease), time.monotonic()
        request = requests.Begin(self._call, ticket, tuple(found), seconds, self._parents, only_asks, True)
        step: Step = self._link.send(request)
        if step.is_write:
            self._lease.ends = asked + seconds
            self._lease.renew = lambda: self._link.send(requests.Renew(self._call, step.ticket, seconds))
            self._link.renewer.add(self._lease)
        return step

    def finish(self, ticket: str, reply: Reply, found: Sequence[Found] = ()) -> Step:
        return self._insist(requests.Finish(self._call, ticket, reply, tuple(found)))

    def give_up(self, ticket: str, why: str, is_cancelled: bool = False) -> Step:
        return self._insist(requests.GiveUp(self._call, ticket, why, is_cancelled))

    def _insist(self, request: object) -> Step:
        """A tool has run, so this waits out a restart of the service. It is safe to send twice."""
        give_up, pause = time.monotonic() + self._lease.runner, 0.02
        while True:
            try:
                return cast(Step, self._link.send(request))
            except JournalError:
                if time.monotonic() > give_up:
                    raise
            except HtsmError as error:
                # Such as a token that was revoked meanwhile. The caller must still learn that the write ran.
                raise JournalError(str(error), error.code) from error
            time.sleep(pause := min(2 * pause, 1.0))
