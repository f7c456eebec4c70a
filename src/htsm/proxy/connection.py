"""The upstream through its restarts. A program that stops is started again, and a lost session is opened again."""

import asyncio
import contextlib
import itertools
import os
from collections.abc import Callable
from typing import Any

from htsm.proxy.messages import Message, object_in
from htsm.proxy.session import Late, NotSent, Session, SessionLost
from htsm.proxy.upstream import Upstream

_GREETING_TIME = 60


class Connection:
    def __init__(
        self, upstream: Upstream, on_message: Callable[[Message], None], on_restart: Callable[[], None]
    ) -> None:
        self._upstream, self._on_message, self._on_restart = upstream, on_message, on_restart
        self._prefix, self._numbers = f"htsm-{os.urandom(4).hex()}-", itertools.count(1)
        self._opening = asyncio.Lock()
        self._setup: dict[str, Message] = {}
        """What the client has said that a new session must be told again, in order."""
        self.first = Session(upstream, on_message)
        self._sessions = [self.first]

    @property
    def session(self) -> Session:
        """The present one, which may be over."""
        return self._sessions[-1]

    async def _session(self) -> Session:
        async with self._opening:
            # A first run that answered nothing is not tried again: the proxy ends instead.
            if self._sessions[-1].is_over and self.first.has_answered:
                session = Session(self._upstream, self._on_message)
                self._sessions = [*(each for each in self._sessions if not each.running.done()), session]
                self._on_restart()
                await self._set_up(session)
            return self._sessions[-1]

    async def _set_up(self, session: Session) -> None:
        try:
            async with asyncio.timeout(_GREETING_TIME):
                for message in list(self._setup.values()):
                    if "id" not in message:
                        await session.send(message)
                    elif error := (await session.ask(message | {"id": self._new_id()})).get("error"):
                        raise ConnectionError(error.get("message"))
        except BaseException as error:
            session.close()
            if isinstance(error, ConnectionError | TimeoutError):
                raise NotSent(
                    f"the MCP server has stopped, and did not start again ({error or 'no answer'})"
                ) from None
            raise

    def _new_id(self) -> str:
        return f"{self._prefix}{next(self._numbers)}"

    def _remember(self, message: Message) -> None:
        method, uri = message.get("method"), object_in(message, "params").get("uri")
        if method in ("initialize", "notifications/initialized", "logging/setLevel", "resources/subscribe"):
            self._setup[f"{method} {uri}"] = message
        elif method == "resources/unsubscribe":
            self._setup.pop(f"resources/subscribe {uri}", None)

    async def pass_on(self, request: Message, schema: Any = None, late: Late | None = None) -> Message:
        """The whole response. Raises what `Session.ask` does."""
        try:
            response = await (await self._session()).ask(request, schema, late)
        except SessionLost:
            response = await (await self._session()).ask(request, schema, late)
        if "result" in response:
            self._remember(request)
        return response

    async def ask(
        self, method: str, params: Message, schema: Any = None, late: Late | None = None
    ) -> Message:
        """A request of the proxy's own. Its answer cannot reach the client unjudged, however late it is."""
        return await self.pass_on(
            {"jsonrpc": "2.0", "id": self._new_id(), "method": method, "params": params}, schema, late
        )

    async def tell(self, message: Message) -> None:
        """A notification or a response, which means nothing to any session but the present one."""
        async with self._opening:
            self._remember(message)
            session = self._sessions[-1]
        with contextlib.suppress(NotSent, ValueError):
            if not session.is_over:
                await session.send(message)

    async def close(self) -> None:
        for session in self._sessions:
            session.close()
        await asyncio.wait([session.running for session in self._sessions])
