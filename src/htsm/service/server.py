"""Listening on an address, in a thread of its own."""

import contextlib
import socket
import threading
import time
from typing import Any, Self

import uvicorn

from htsm.api.machine import Machine
from htsm.errors import HtsmError, JournalError, UsageError
from htsm.service.app import App
from htsm.service.routes import Service

QUIET_SECONDS = 75.0
"""For a connection to send a whole request's head, or to take a whole answer. Proxies reuse one for up to 60."""


def _listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    if not (host and port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 1 << 16):
        raise UsageError(f"--listen takes HOST:PORT, like 127.0.0.1:8000 or [::]:8000, and not {address!r}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), int(port)), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise HtsmError(
            f"Cannot listen on {address}: {cause}. Choose another with --listen.", "port"
        ) from None
    # Connections inherit this. Without it each answer waits 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Uvicorn(uvicorn.Server):
    """Uvicorn alone would wait for ever for a client that sends or reads a byte now and then."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self._quiet_since: dict[tuple[Any, Any], float] = {}

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:
            now, connections = time.monotonic(), list[Any](self.server_state.connections)
            self._quiet_since = {
                (each, each.cycle): self._quiet_since.get((each, each.cycle), now)
                for each in connections
                if each.cycle is None or each.cycle.response_complete or each.flow.write_paused
            }
            for (connection, _), since in self._quiet_since.items():
                if now - since > QUIET_SECONDS:
                    connection.transport.abort()
        return await super().on_tick(counter)


class Server:
    """Answers at `url` for as long as its `with` block lasts. Then it gives running calls `grace` seconds to end."""

    def __init__(self, machine: Machine, address: str, rate: float = 2000, grace: float = 25.0) -> None:
        listener, self._grace = _listen(address), grace
        self.url = f"http://{address.rpartition(':')[0]}:{listener.getsockname()[1]}"
        self.service = Service(machine)
        self.app = App(self.service, rate)
        config = uvicorn.Config(
            self.app.asgi,
            http="h11",  # It bounds a request's head.
            h11_max_incomplete_event_size=32 << 10,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=int(QUIET_SECONDS),
        )
        self._server = _Uvicorn(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        running, give_up = self.service.running, time.monotonic() + self._grace
        running.is_stopping = True
        try:
            with contextlib.suppress(JournalError):  # No result could be stored anyway.
                while not running.have_ended() and time.monotonic() < give_up:
                    time.sleep(0.05)
        finally:
            self._server.config.timeout_graceful_shutdown = max(1, int(give_up - time.monotonic()))
            self._server.should_exit = True
            self._thread.join()
            self.app.close()
