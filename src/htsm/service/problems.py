"""Refusals, as HTTP statuses with a JSON body."""

import msgspec
from starlette.responses import Response

from htsm.api.connection import Problem
from htsm.errors import HtsmError, JournalError, MessageError, UsageError
from htsm.text import storable

STATUSES = {
    400: "The body is malformed, or one of its values is wrong. Nothing has changed.",
    401: "The token is missing, unknown, expired or revoked.",
    403: "The token's role does not allow this.",
    408: "The body did not arrive in time.",
    409: "The machine cannot do this in its present state.",
    413: "The body is too large.",
    429: "This caller has sent too much at once. Nothing was done; send it again shortly.",
    503: "The journal cannot be reached, or the service is stopping.",
}


class Refused(HtsmError):
    def __init__(self, status: int, code: str, text: str) -> None:
        super().__init__(text, code)
        self.status = status


def unauthenticated(why: str) -> Refused:
    return Refused(401, "unauthenticated", why)


def as_json(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def _status(error: HtsmError) -> int:
    if isinstance(error, Refused):
        return error.status
    if isinstance(error, UsageError | MessageError):
        return 400
    return 503 if isinstance(error, JournalError) else 500 if error.code == "internal" else 409


def response_for(error: HtsmError) -> Response:
    status = _status(error)
    headers = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 429: {"Retry-After": "1"}}
    # A caller that comes back on a new connection may reach another replica.
    headers[503] = {"Retry-After": "1", "Connection": "close"}
    return as_json(Problem(error.code, storable(str(error))), status, headers.get(status))
