"""Tickets: what the gate knows of a call between its steps, sealed so that an adapter can hold it but not change it."""

import base64
import hmac
from hashlib import blake2b
from typing import Literal

import msgspec
from msgspec import Struct

from htsm.core.calls.answers import Fetch
from htsm.core.calls.arguments import whole_numbers
from htsm.core.inputs import MACHINE, AddEntry, LookUps, Request, Start
from htsm.core.registers import TICKET_KEY
from htsm.errors import UsageError
from htsm.runtime.runtime import Runtime
from htsm.wire.message import Fields

_SEAL = 16
_in_order = msgspec.json.Encoder(order="deterministic").encode


class Ticket(Struct, frozen=True, array_like=True):
    stage: Literal["beginning", "running"] = "beginning"
    looked_up: LookUps = {}
    asked: tuple[Fetch, ...] = ()
    """The look-ups that the adapter has been asked for."""
    asked_at: Start | None = None
    """When the latest were."""
    look_ups: int = 0
    """How many it has been asked for in all."""
    queued_since: float | None = None
    start: Start | None = None
    reply: str = ""
    """A digest of the reply whose look-ups are under way."""


_decode = msgspec.json.Decoder(Ticket).decode


def _key(runtime: Runtime) -> bytes:
    """It is in the journal, so that every process of the machine has the same."""
    with runtime.journal.read(latest=False) as view:
        key = view.get(TICKET_KEY)
    if key is None:
        with runtime.batch(), runtime.journal.write() as transaction:
            if (key := transaction.get(TICKET_KEY)) is None:
                key = runtime.entropy(32).hex()
                runtime.submit(Request(MACHINE, AddEntry("gate", "The gate is in use.", TICKET_KEY.to(key))))
    return key.encode()


def signed(runtime: Runtime, text: str) -> str:
    """A signature that every process of the machine can check, and that cannot pass for a ticket's."""
    return blake2b(text.encode(), key=_key(runtime), digest_size=_SEAL, person=b"signed").hexdigest()


class Seal:
    """For the tickets of one call: of that thread, that tool and those arguments."""

    def __init__(self, runtime: Runtime, thread: str, tool: str, args: Fields) -> None:
        self._mac = blake2b(
            _in_order((thread, tool, whole_numbers(args))), key=_key(runtime), digest_size=_SEAL
        )

    def _of(self, content: bytes) -> bytes:
        mac = self._mac.copy()
        mac.update(content)
        return mac.digest()

    def close(self, ticket: Ticket) -> str:
        content = _in_order(ticket)
        return base64.urlsafe_b64encode(self._of(content) + content).decode()

    def open(self, sealed: str, stage: str) -> Ticket:
        try:
            data = base64.urlsafe_b64decode(sealed)
        except ValueError:
            data = b""
        if not hmac.compare_digest(data[:_SEAL], self._of(data[_SEAL:])):
            why = "This ticket is not for this call. Send it unchanged, with the same thread, tool and arguments."
            raise UsageError(why, "bad_ticket")
        ticket = _decode(data[_SEAL:])
        if ticket.stage != stage:
            why = (
                "has been let run; finish it"
                if stage == "beginning"
                else "has not been let run; begin it again"
            )
            raise UsageError(f"This ticket's call {why}.", "bad_ticket")
        return ticket
