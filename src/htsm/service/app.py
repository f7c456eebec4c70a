"""One request, from its token to its answer. The event loop only moves bytes, and all else is done on threads."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import msgspec
from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from htsm.errors import HtsmError, UsageError
from htsm.gate.requests import LARGEST_BODY
from htsm.service import bounds, openapi
from htsm.service.callers import NOBODY, Caller, Callers
from htsm.service.inspector import Inspector, sign_in_page
from htsm.service.problems import Refused, response_for
from htsm.service.routes import ANYONE, Asked, Route, Service
from htsm.text import listed
from htsm.web.access import HEADERS

_log = logging.getLogger("htsm")


class App:
    def __init__(self, service: Service, rate: float) -> None:
        self._service, self._inspector = service, Inspector(service)
        self._callers, self._rates, self._bodies = (
            Callers(service.runtime),
            bounds.Rates(rate),
            bounds.Bodies(),
        )
        self._quick, self._slow = ThreadPoolExecutor(32, "htsm-http"), ThreadPoolExecutor(8, "htsm-commands")
        # JSON can take forty times its own size once it is decoded.
        self._large = ThreadPoolExecutor(1, "htsm-large")
        described = cache(lambda: msgspec.json.encode(openapi.describe(self.routes)))
        self.routes: list[Route] = [
            *service.routes(),
            Route(
                "GET", "/openapi.json", ANYONE, lambda _: Response(described(), media_type="application/json")
            ),
            *self._inspector.routes(),
        ]
        self.asgi = Starlette(
            routes=[routing.Route(it.path, self._endpoint(it), methods=[it.method]) for it in self.routes],
            exception_handlers={HTTPException: _no_route},
        )
        self.asgi.router.redirect_slashes = False

    def close(self) -> None:
        for pool in (self._quick, self._slow, self._large):
            pool.shutdown(cancel_futures=True)

    def _endpoint(self, route: Route) -> Callable[[Request], Awaitable[Response]]:
        is_page = route in self._inspector.files

        async def respond(request: Request) -> Response:
            began = time.perf_counter()
            try:
                response = await self._answer(route, request)
            except HtsmError as error:
                response = response_for(error)
                if response.status_code == 401 and route.path == "/":
                    response = sign_in_page()
            except Exception as error:
                _log.exception("%s failed.", route.path)
                why = f"htsm has met a fault of its own ({type(error).__name__}). The service's log has more."
                response = response_for(HtsmError(why, "internal"))
            if is_page:
                for name, value in HEADERS.items():
                    response.headers.setdefault(name, value)
            elif route.method == "GET":
                response.headers["Cache-Control"] = "no-store"
            self._service.metrics.count_request(route.path, response.status_code, time.perf_counter() - began)
            return response

        return respond

    async def _answer(self, route: Route, request: Request) -> Response:
        on, pool = asyncio.get_running_loop().run_in_executor, self._slow if route.is_slow else self._quick
        # The usual request goes to a thread only once.
        is_small = bounds.is_small(request) or not route.roles
        caller = None if is_small else await on(self._quick, self._admit, route, request)
        largest = bounds.SMALL_BODY if is_small else LARGEST_BODY
        async with self._bodies.read(request, largest, caller.name if caller else "") as body:
            is_large = len(body) > LARGEST_BODY // 16
            return await on(self._large if is_large else pool, self._work, route, request, body, caller)

    def _admit(self, route: Route, request: Request) -> Caller:
        if not route.roles:
            return NOBODY
        if route in self._inspector.files and self._inspector.has_signed_in(request):
            return NOBODY
        caller = self._callers.identify(request.headers.get("authorization", ""))
        if caller.roles.isdisjoint(route.roles):
            has = f"the role {listed(sorted(caller.roles))}" if caller.roles else "no role"
            why = (
                f"This is for the role {listed(route.roles, 'or')}, and the token of {caller.name} has {has}."
            )
            raise Refused(403, "forbidden", why)
        self._rates.take(caller.name)
        return caller

    def _work(self, route: Route, request: Request, body: bytes, caller: Caller | None) -> Response:
        try:
            return route.work(Asked(caller or self._admit(route, request), body, request))
        except RecursionError:
            raise UsageError("The body is nested too deeply. Make it flatter.", "bad_body") from None


def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    why = "There is no such route. /openapi.json lists them, with the method of each."
    response = response_for(Refused(error.status_code, "no_route", why))
    response.headers.update(error.headers or {})
    return response
