"""The inspector, for operators who have signed in.

As in `htsm ui`, the page keeps the token and sends it in a header with each command, so no other site can make a
browser act. Signing in sets a cookie that can only fetch the page's files, and that every replica accepts.
"""

import hmac
from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from htsm.gate.tickets import signed
from htsm.service.callers import AsOperator
from htsm.service.problems import as_json
from htsm.service.routes import OPERATOR, Asked, Route, Service
from htsm.web import app, sign_in

_COOKIE = "htsm-page"
_COOKIE_SECONDS = 12 * 3600


class Inspector:
    def __init__(self, service: Service) -> None:
        self._runtime, self._answers = service.runtime, app.answers(service.progress)
        self.files = [Route("GET", path, OPERATOR, self._file) for path in ("/", "/{name}")]

    def routes(self) -> list[Route]:
        calls = [
            Route("POST", f"/api/{name}", OPERATOR, partial(self._call, name, answer), is_slow=True)
            for name, answer in self._answers.items()
        ]
        return [*calls, Route("POST", "/api/sign-in", OPERATOR, self._sign_in), *self.files]

    def _call(self, name: str, answer: Callable[..., dict[str, Any]], asked: Asked) -> Response:
        result = app.answered(answer, AsOperator(self._runtime, asked.caller), app.read_call(asked.body))
        return as_json(result | {"operator": asked.caller.name} if name == "start" else result)

    def _file(self, asked: Asked) -> Response:
        return app.file(asked.request)

    def _cookie(self, until: str) -> str:
        return f"{until}.{signed(self._runtime, f'page until {until}')}"

    def _sign_in(self, asked: Asked) -> Response:
        response = as_json({"operator": asked.caller.name})
        # Behind a proxy, only the browser knows whether the page came over TLS.
        is_secure = asked.request.headers.get("origin", "").startswith("https:")
        value = self._cookie(str(int(self._runtime.now()) + _COOKIE_SECONDS))
        response.set_cookie(_COOKIE, value, _COOKIE_SECONDS, secure=is_secure, httponly=True, samesite="lax")
        return response

    def has_signed_in(self, request: Request) -> bool:
        """The page asks for `?sign-in` when it has no token that works, whatever its cookie says."""
        value = "" if "sign-in" in request.query_params else request.cookies.get(_COOKIE, "")
        until = value.partition(".")[0]
        is_live = value.isascii() and until.isdigit() and len(until) < 20 and self._runtime.now() < int(until)
        return is_live and hmac.compare_digest(value, self._cookie(until))


def sign_in_page() -> Response:
    return HTMLResponse(
        sign_in.PAGE, 401, {"WWW-Authenticate": "Bearer", "Content-Security-Policy": sign_in.POLICY}
    )
