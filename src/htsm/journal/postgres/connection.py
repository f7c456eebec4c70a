"""One connection to PostgreSQL, with a time limit on every answer.

Each message is whole statements with their values written in. So a transaction can begin and end in one round trip,
and nothing is left in the session, which a pooler in transaction mode would hand to someone else.
"""

import selectors
import threading
import time
from typing import Any

import psycopg
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGconn, PGresult

from htsm.errors import JournalError
from htsm.journal.database import IO
from htsm.journal.postgres.address import Address

Row = list[Any]
"""Each value as the bytes of its text, or None."""
BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED;"
"""The functions rely on seeing what was committed while they waited for a lock, whatever the database's default."""
PATIENCE = 5.0
"""The seconds for which the server may be silent."""
_REST = 1.0
"""After a silence, calls fail at once for this long, rather than each waiting in its turn."""
_DEFAULTS = {
    "connect_timeout": "3",
    "application_name": "htsm",
    # A standby would answer with what was true a moment ago.
    "target_session_attrs": "read-write",
}


class DatabaseError(JournalError):
    """The database refused a message, or did not answer it."""

    def __init__(self, address: Address, cause: object, state: str = "", was_sent: bool = False) -> None:
        why = address.without_password(" ".join(str(cause).split()))
        super().__init__(
            f"The journal, in {address}, cannot be used just now ({why}). Check the database.", IO
        )
        self.state = state
        """Its SQLSTATE, if the server gave one."""
        self.was_sent = was_sent
        """The server may have carried the message out."""


def literal(value: str | bytes | float | None) -> str:
    """A value as SQL. Text goes as hexadecimal, which no setting of the server can make into anything else."""
    if isinstance(value, str):
        return f"encode({literal(value.encode())}, 'escape')"
    if isinstance(value, bytes):
        return f"decode('{value.hex()}', 'hex')"
    return "NULL" if value is None else repr(value)


def as_bytes(value: bytes) -> bytes:
    """The value of a column that was selected as `encode(…, 'hex')`."""
    return bytes.fromhex(value.decode("ascii"))


class Connection:
    """It connects when it is first used, and again after any failure. Threads may share it."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._mutex = threading.RLock()
        self._open: psycopg.Connection[Any] | None = None
        self._selector: selectors.BaseSelector | None = None
        self._resting: tuple[float, str] = (0.0, "")
        self._used, self._events = 0.0, 0

    def run(self, sql: str, patience: float | None = None, *, continues: bool = False) -> list[Row]:
        """Send one message, and give the rows of its statements. After an error, no transaction is open.

        `continues` says that it belongs to a transaction that an earlier message began.
        """
        with self._mutex:
            if continues and self._open is None:
                raise DatabaseError(self.address, "the connection was lost")
            if not continues and self._has_hung_up():
                self.close()
            server = self._open.pgconn if self._open else self._connect()
            try:
                rows = self._exchange(server, sql.encode("ascii"), patience or PATIENCE)
            except BaseException as error:
                self.close()
                if isinstance(error, TimeoutError):
                    self._resting = time.monotonic() + _REST, str(error)
                if isinstance(error, psycopg.Error | OSError):
                    raise DatabaseError(self.address, error, was_sent=True) from None
                raise
            self._used = time.monotonic()
            return rows

    def transact(self, sql: str, patience: float | None = None) -> list[Row]:
        return self.run(f"{BEGIN} {sql}; COMMIT", patience)

    def _has_hung_up(self) -> bool:
        """An idle server has nothing else to say."""
        ready = self._selector.select(0) if self._selector else []
        return any(events & selectors.EVENT_READ for _, events in ready)

    def _connect(self) -> PGconn:
        until, cause = self._resting
        if time.monotonic() >= until:
            began = time.monotonic()
            settings: dict[str, Any] = _DEFAULTS | self.address.settings
            try:
                self._open = psycopg.connect(autocommit=True, **settings)
            except (psycopg.Error, ValueError) as error:
                cause = str(error)
                if time.monotonic() - began > _REST:
                    self._resting = time.monotonic() + _REST, cause
            else:
                self._selector = selectors.DefaultSelector()
                self._events = self._selector.register(self._open.pgconn.socket, selectors.EVENT_READ).events
                return self._open.pgconn
        # Outside the `except`, since psycopg's error holds the connection's settings.
        raise DatabaseError(self.address, cause)

    def _exchange(self, server: PGconn, message: bytes, patience: float) -> list[Row]:
        server.send_query(message)
        while server.flush():
            self._wait(server, patience, selectors.EVENT_READ | selectors.EVENT_WRITE)
        rows: list[Row] = []
        while True:
            while server.is_busy():
                self._wait(server, patience)
            if (result := server.get_result()) is None:
                return rows
            if result.status == ExecStatus.TUPLES_OK:
                columns = range(result.nfields)
                rows += ([result.get_value(row, each) for each in columns] for row in range(result.ntuples))
            elif result.status != ExecStatus.COMMAND_OK:
                raise self._refusal(result)

    def _wait(self, server: PGconn, patience: float, events: int = selectors.EVENT_READ) -> None:
        assert self._selector
        if events != self._events:
            self._events = self._selector.modify(server.socket, events).events
        # The second look is for a process that was itself suspended during the first.
        is_ready = self._selector.select(patience) or self._selector.select(0)
        if not is_ready:
            raise TimeoutError(f"it has not answered for {patience:g} seconds")
        server.consume_input()

    def _refusal(self, result: PGresult) -> DatabaseError:
        # Only the main message, because the others may quote the statement, and so an entry.
        text = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
        state = result.error_field(DiagnosticField.SQLSTATE) or b""
        return DatabaseError(self.address, text.decode("utf-8", "replace"), state.decode(), was_sent=True)

    def keep_alive(self, idle: float) -> None:
        """Show the server that the process which has a transaction open is not frozen."""
        if self._mutex.acquire(blocking=False):
            try:
                is_open = self._open and self._open.pgconn.transaction_status == TransactionStatus.INTRANS
                if is_open and time.monotonic() - self._used > idle:
                    self.run("SELECT", continues=True)
            finally:
                self._mutex.release()

    def close(self) -> None:
        with self._mutex:
            if self._selector:
                self._selector.close()
            if self._open:
                self._open.close()
            self._open = self._selector = None
