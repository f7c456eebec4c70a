"""The router's transport to other hosts: a thread that keeps reconnecting to the broker.

`Link` belongs to the router's thread and `_Connector` to the new one. Neither changes the other's state; each
queues calls for the other to make.
"""

import asyncio
import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from nats.js.errors import APIError

from htsm.mailbox.disk import Disk
from htsm.mesh.broker.access import BrokerServer, host_name
from htsm.mesh.broker.copies import Copies
from htsm.mesh.broker.directory import Directory
from htsm.mesh.broker.session import HostContext, Session
from htsm.mesh.reports import Report, Reports
from htsm.wire.ids import is_id

_T = TypeVar("_T")
_LONGEST_PAUSE = 5.0
_CLAIMS_AT_ONCE = 256


class Link:
    """Implements `Remote`. Its `on_…` methods, `set_problem` and `warn` are queued by `call_on_router`."""

    def __init__(
        self,
        servers: list[BrokerServer],
        host: str | None,
        folder: Path,
        reports: Reports,
        wake: Callable[[], None],
    ) -> None:
        self.host = host_name(folder, host)
        self.holders: dict[str, str] = {}
        self.largest = 0
        self._reports, self._wake = reports, wake
        self._calls: deque[Callable[[], None]] = deque()
        self._moved: list[str] = []
        self._announced = 0
        self._claimed: int | None = None
        """How many announcements the broker has taken in. None while it is away."""
        self._loop = asyncio.new_event_loop()
        self._connector = _Connector(self, servers, folder)
        self._task = self._loop.create_task(self._connector.run())
        self._thread = threading.Thread(target=self._run, name="htsm-nats", daemon=True)

    @property
    def is_current(self) -> bool:
        return self._claimed == self._announced

    def announce(self, id: str, home: Path | None) -> None:
        if is_id(id):
            self._announced += 1
            self._loop.call_soon_threadsafe(self._connector.announce, id, home)
        elif home:
            self.warn(f"{id} is a bare name, so other hosts cannot reach it.")

    def start(self) -> None:
        self._thread.start()

    def poll(self) -> list[str]:
        for _ in range(len(self._calls)):
            self._calls.popleft()()
        moved, self._moved = self._moved, []
        return moved

    def send(self, host: str, messages: list[bytes], done: Callable[[int, str | None], None]) -> None:
        asyncio.run_coroutine_threadsafe(self._connector.send(host, messages, done), self._loop)

    def catch_up(self) -> bool:
        return asyncio.run_coroutine_threadsafe(self._connector.catch_up(), self._loop).result()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(asyncio.wait([self._task]))

    def call_on_router(self, call: Callable[..., None], *arguments: object) -> None:
        """Called on the connector's thread: have the router's thread make this call at its next `poll`."""
        self._calls.append(partial(call, *arguments))
        self._wake()

    def on_connected(self, url: str, largest: int, holders: dict[str, str]) -> None:
        self._moved += [id for id in holders if holders[id] != self.holders.get(id)]
        self.holders, self.largest = holders, largest
        self._reports.set_problem(self, None)
        self._reports.tell(Report("connected", f"Connected to {url} as host {self.host}."))

    def on_claimed(self, count: int | None) -> None:
        self._claimed = count

    def on_located(self, id: str, host: str | None) -> None:
        self._moved.append(id)
        if host:
            self.holders[id] = host
        else:
            self.holders.pop(id, None)

    def set_problem(self, subject: str, text: str | None) -> None:
        self._reports.set_problem((self, subject) if subject else self, text)

    def warn(self, text: str) -> None:
        self._reports.tell(Report("warning", text))


class _Connector:
    """Runs on the link's own thread: connects, publishes this host's claims, and sends its mail."""

    def __init__(self, link: Link, servers: list[BrokerServer], folder: Path) -> None:
        self._link, self._servers = link, servers
        disk = Disk()
        self._context = HostContext(
            link.host,
            disk.token(),
            folder,
            disk,
            self._on_claims,
            partial(link.call_on_router, link.warn),
            Copies(folder),
        )
        self._session: Session | None = None
        """Set while it is fit to carry mail."""
        self._local: dict[str, Path] = {}
        self._ids_to_claim: set[str] = set()
        """The machines whose claim may have to be made or withdrawn."""
        self._announced = 0
        self._claiming = asyncio.Lock()
        self._has_announcements = asyncio.Event()
        self._attempt_over = asyncio.Event()
        """Clear until there is a connection, or every server has failed."""

    def announce(self, id: str, home: Path | None) -> None:
        self._announced += 1
        self._ids_to_claim.add(id)
        self._has_announcements.set()
        if home:
            self._local[id] = home
        else:
            self._local.pop(id, None)

    async def run(self) -> None:
        link, failures, short_lived = self._link, 0, 0
        for server in itertools.cycle(self._servers):
            session, began = Session(self._context), time.monotonic()
            try:
                await _unless_ended(session, self._serve(session, server))
            except Exception as error:
                failures = 0 if self._session else failures + 1
                self._session = None
                link.call_on_router(link.on_claimed, None)
                if failures == 0:
                    self._attempt_over.clear()
                    link.call_on_router(
                        link.warn, f"The connection to {server.url} ended ({_cause(error)}). Reconnecting."
                    )
                elif failures % len(self._servers) == 0:
                    text = (
                        f"NATS at {server.url} cannot be used: {_cause(error)}. Mail for other hosts waits."
                    )
                    link.call_on_router(link.set_problem, "", text)
                    self._attempt_over.set()
            finally:
                await session.close()
            # A connection that fails as soon as it is made, as with a full disk, must back off too.
            short_lived = short_lived + 1 if time.monotonic() - began < _LONGEST_PAUSE else 0
            await asyncio.sleep(min(0.05 * 2 ** min(short_lived // len(self._servers), 10), _LONGEST_PAUSE))

    async def _serve(self, session: Session, server: BrokerServer) -> None:
        link, directory = self._link, session.directory
        await session.open(server)
        self._ids_to_claim.update(
            self._local, (id for id in directory.claims if directory.is_claimed(id, link.host))
        )
        await session.receive()
        holders = {id: host for id in directory.claims if (host := directory.holder(id))}
        link.call_on_router(link.on_connected, server.url, session.client.max_payload, holders)
        self._session = session
        self._attempt_over.set()
        while True:
            self._has_announcements.clear()
            await self._claim(session)
            await self._has_announcements.wait()

    async def _claim(self, session: Session) -> None:
        """Publish or withdraw claims until they match the machines that are here.

        A claim that is already right is not published again, because of two claims the earlier one wins.
        """
        link, directory = self._link, session.directory
        async with self._claiming:
            count, ids, self._ids_to_claim = self._announced, sorted(self._ids_to_claim), set()
            changes = [id for id in ids if directory.is_claimed(id, link.host) != (id in self._local)]
            denied: set[str] = set()
            for start in range(0, len(changes), _CLAIMS_AT_ONCE):
                some = changes[start : start + _CLAIMS_AT_ONCE]
                allowed = await asyncio.gather(*(session.claim(id, self._local.get(id)) for id in some))
                denied.update(id for id, went in zip(some, allowed, strict=True) if not went)
            if changes:
                await session.catch_up(mail=False)
            for id in ids:
                text = f"The broker does not let host {link.host} claim {id}, so other hosts cannot reach it."
                link.call_on_router(
                    link.set_problem, id, text if id in denied else directory.conflict(id, link.host)
                )
            link.call_on_router(link.on_claimed, count)

    def _on_claims(self, directory: Directory, ids: list[str]) -> None:
        if self._session:
            for id in ids:
                self._link.call_on_router(self._link.on_located, id, directory.holder(id))
                if id in self._local:
                    self._link.call_on_router(
                        self._link.set_problem, id, directory.conflict(id, self._link.host)
                    )

    async def send(self, host: str, messages: list[bytes], done: Callable[[int, str | None], None]) -> None:
        """Send one message at a time. With several under way, one could be stored after an earlier one failed."""
        link, session, count, refusal = self._link, self._session, 0, None

        async def send_all(session: Session) -> None:
            nonlocal count, refusal
            while count < len(messages) and not (refusal := await session.send(host, messages[count])):
                count += 1

        try:
            if session:
                await _unless_ended(session, send_all(session))
                link.call_on_router(link.set_problem, "posting", None)
        except APIError as error:
            link.call_on_router(
                link.set_problem, "posting", f"The broker takes no mail just now: {_cause(error)}. It waits."
            )
        except Exception as error:
            if session:
                session.end(error)
        finally:
            link.call_on_router(done, count, refusal)

    async def catch_up(self) -> bool:
        for _ in range(3):
            await self._attempt_over.wait()
            if (session := self._session) is None:
                return False
            try:
                await _unless_ended(session, self._claim(session))
                await _unless_ended(session, session.catch_up(mail=True))
            except Exception as error:
                session.end(error)
                while self._session is session:
                    await asyncio.sleep(0.01)
            else:
                return True
        return False


async def _unless_ended(session: Session, work: Coroutine[Any, Any, _T]) -> _T:
    """Await the work, or raise the reason if the connection ends first."""
    task = asyncio.create_task(work)
    try:
        either: list[asyncio.Future[Any]] = [task, session.ended]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise session.ended.result()
        return task.result()
    finally:
        task.cancel()


def _cause(error: Exception) -> str:
    if isinstance(error, APIError):
        return error.description or "JetStream is not enabled, or has no leader"
    return str(error).removeprefix("nats: ").rstrip(".") or type(error).__name__
