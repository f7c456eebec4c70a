"""Who may use the inspector: this computer's browser, on the inspector's own page, with the token."""

import base64
import hashlib
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_NO_TOKEN = "This needs the token. Open the whole address that htsm ui printed."
# Nobody without the token gets the page's files, so this page carries its own style.
STYLE = (
    "html{color-scheme:light dark;background:light-dark(#f5f6f8,#111418);font:15px/1.6 system-ui,sans-serif}"
    "main{max-width:34em;margin:16vh auto;padding:0 24px}h1{font-size:20px}li{margin:6px 0}"
    "input,button{font:inherit;padding:6px 12px;margin:6px 0}input{display:block;width:100%;box-sizing:border-box}"
    "[role=alert]{color:light-dark(#b3261e,#ffb4ab)}"
)
_LOCKED_OUT = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Open the new address · htsm</title><style>{STYLE}</style>
<main><h1>This link no longer opens the inspector</h1>
<p><code>htsm ui</code> makes a new token each time it starts, and this link has an old one, or none.</p>
<ol><li>Go to the terminal where <code>htsm ui</code> is running.</li>
<li>Open the whole address that it printed, with its <code>?token=</code>.</li></ol>
<p>It opens at the view where you left off. Nothing that was waiting is lost.</p></main></html>"""


def hash_of(source: str) -> str:
    """As a page's policy names an inline style or script."""
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


STYLE_HASH = hash_of(STYLE)
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; img-src 'self'; "
    f"style-src 'self' 'sha256-{STYLE_HASH}'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


def _same(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode("utf-8", "replace"), secret.encode("ascii"))


def _refused(request: Request, why: str) -> Response:
    is_person = (
        why == _NO_TOKEN and request.method == "GET" and "text/html" in request.headers.get("accept", "")
    )
    return HTMLResponse(_LOCKED_OUT, 403) if is_person else PlainTextResponse(why, 403)


class Access:
    """Middleware that refuses everyone else.

    Opening the printed address sets a cookie. A browser sends its cookies to every port of a host, where other
    servers could read them, so the cookie is a separate secret that can only fetch the page's files. Commands
    need the token itself, which the page sends in a header.
    """

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app = app
        self._token = token
        self._hosts = {name + ("" if port == 80 else f":{port}") for name in ("127.0.0.1", "localhost")}
        self._cookie = f"htsm-{port}"
        self._cookie_secret = secrets.token_urlsafe(24)

    def _refusal(self, request: Request, opening_link: bool) -> str | None:
        host = request.headers.get("host", "").lower()
        if host not in self._hosts:
            return "The inspector answers only under the address that htsm ui printed."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "The inspector answers only its own page."
        if opening_link or _same(request.headers.get("authorization"), f"Bearer {self._token}"):
            return None
        if request.method == "GET" and _same(request.cookies.get(self._cookie), self._cookie_secret):
            return None
        return _NO_TOKEN

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        opening_link = scope["path"] == "/" and _same(request.query_params.get("token"), self._token)
        refusal = self._refusal(request, opening_link)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if opening_link and not refusal:
                    headers["Set-Cookie"] = (
                        f"{self._cookie}={self._cookie_secret}; Path=/; HttpOnly; SameSite=Lax"
                    )
            await send(message)

        await (_refused(request, refusal) if refusal else self._app)(scope, receive, send_with_headers)
