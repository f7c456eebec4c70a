"""JSON requests to `htsm serve --listen`, over connections that are kept open. It needs no extra."""

import http.client
import os
import selectors
import ssl
import time
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from htsm.errors import HtsmError, JournalError, UsageError
from htsm.gate.requests import LARGEST_BODY, RULES_HEADER

UNREACHABLE = "unreachable"
_FRESH_FOR = 20.0
"""Well under the time after which the service closes an idle connection."""
_BUSY_FOR = 5.0
_NOT_TAKEN = ("too_many_requests", "stopping")
"""The service has done nothing, so any request may be sent again."""
_encode = msgspec.json.Encoder(enc_hook=str).encode
"""A tool's schema may hold a default that is no JSON."""


class Problem(msgspec.Struct):
    """Why a request was not carried out."""

    code: str
    text: str


class _Idle(NamedTuple):
    connection: http.client.HTTPConnection
    since: float
    process: int


@cache
def _decoder(answer: Any) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(answer)


def _has_closed(connection: http.client.HTTPConnection) -> bool:
    with getattr(selectors, "PollSelector", selectors.SelectSelector)() as selector:
        selector.register(connection.sock, selectors.EVENT_READ)
        return bool(selector.select(0))


class Connection:
    """It is safe to share between threads."""

    def __init__(self, url: str, timeout: float, tls: ssl.SSLContext | None) -> None:
        try:
            parts = urlsplit(url)
            host, self._port = parts.hostname, parts.port
        except ValueError:
            host = None
        if not host or parts.scheme not in ("http", "https") or "@" in parts.netloc or parts.query:
            raise UsageError(
                "The address of a service is like https://desk.example.com. Its token goes in token=."
            )
        self.url, self._host, self._base, self._timeout = (
            url.rstrip("/"),
            host,
            parts.path.rstrip("/"),
            timeout,
        )
        self._tls = (tls or ssl.create_default_context()) if parts.scheme == "https" else None
        self._idle: list[_Idle] = []
        self.rules_digest = ""
        """As the latest answer had it."""

    def ask(self, path: str, body: object, answer: Any, token: str) -> Any:
        """With None for `body`, it is a GET. After a JournalError, the request may have been carried out."""
        data = None if body is None else _encode(body)
        if data and len(data) > LARGEST_BODY:
            raise UsageError(
                f"The service takes at most {LARGEST_BODY >> 20} MiB in one request.", "too_large"
            )
        give_up = time.monotonic() + _BUSY_FOR
        while True:
            status, content = self._exchange(path, data, token)
            try:
                value = _decoder(answer if status == 200 else Problem).decode(content)
            except (msgspec.DecodeError, UnicodeError):
                why = f"{self.url} gave an answer that is not htsm's (HTTP {status}). Check the address and its proxy."
                raise JournalError(why, UNREACHABLE) from None
            if status == 200:
                return value
            if value.code not in _NOT_TAKEN or time.monotonic() > give_up:
                kind = JournalError if status >= 429 else UsageError if status == 400 else HtsmError
                raise kind(value.text, value.code)
            time.sleep(0.1)

    def _exchange(self, path: str, data: bytes | None, token: str) -> tuple[int, bytes]:
        connection = self._take()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        try:
            connection.request("GET" if data is None else "POST", self._base + path, data, headers)
            response = connection.getresponse()
            content = response.read()
        except BaseException as error:
            connection.close()
            if not isinstance(error, OSError | http.client.HTTPException):
                raise
            why = f"{self.url} does not answer: {error}. Check that htsm serve --listen runs there."
            raise JournalError(why, UNREACHABLE) from error
        self.rules_digest = response.getheader(RULES_HEADER) or self.rules_digest
        if connection.sock:
            self._idle.append(_Idle(connection, time.monotonic(), os.getpid()))
        return response.status, content

    def _take(self) -> http.client.HTTPConnection:
        while True:
            try:
                connection, since, process = self._idle.pop()
            except IndexError:
                break
            if (
                process == os.getpid()
                and time.monotonic() - since < _FRESH_FOR
                and not _has_closed(connection)
            ):
                return connection
            connection.close()
        if self._tls:
            return http.client.HTTPSConnection(
                self._host, self._port, timeout=self._timeout, context=self._tls
            )
        return http.client.HTTPConnection(self._host, self._port, timeout=self._timeout)

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for each in idle:
            each.connection.close()
