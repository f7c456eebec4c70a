"""Sending one message or announcement over the network: as a Standard Webhook, or to a chat service."""

import contextlib
import os
import re
from datetime import UTC, datetime
from importlib.util import find_spec
from typing import Any

import msgspec

from htsm.core.mail.routes import NOTIFY
from htsm.core.records import Effect
from htsm.environment.config import Config
from htsm.environment.urls import is_url, is_web_url, web_url_problem, without_secrets
from htsm.runtime import web_requests
from htsm.text import brief, printable
from htsm.wire.reader import parse

SECRET_VARIABLE = "HTSM_WEBHOOK_SECRET"
_WORDS = re.compile(r"-?\d+(?:\.\d+)?(?![\w.])|[^\W_]+=?")


def post(config: Config, route: str, effect: Effect) -> str:
    """Gives where it went. Raises OSError, with no secret in its text."""
    if route.startswith(NOTIFY):
        return _announce(config, int(route.removeprefix(NOTIFY)), effect)
    message = parse(effect.text)
    data = {"id": effect.key, "from": message.sender, "to": effect.to, "text": effect.text}
    return _webhook(config, route, effect.key, {"type": "message", "timestamp": message.at, "data": data})


def _variable(name: str) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise OSError(f"the environment variable {name} is not set. Set it for every process of this machine")
    return value


def _require(module: str) -> None:
    if find_spec(module) is None:
        raise OSError(f"this needs the web extra, and {module} cannot be found. Install htsm again with it")


def _announce(config: Config, place: int, effect: Effect) -> str:
    """It goes where the setting points now, so that mending a wrong URL lets out what waits for it."""
    url = (config.notified[place:] or [""])[0]
    if url.startswith("$"):
        url = _variable(url[1:])
    elif not is_url(url):
        return "nowhere, since config.notify has changed"
    payload = msgspec.json.decode(effect.text)
    data = payload["data"]
    data["link"] = config.url and f"{config.url.rstrip('/')}/{'#n=' + str(data['n']) if data['n'] else ''}"
    return _webhook(config, url, effect.key, payload) if is_web_url(url) else _chat(url, data)


def _webhook(config: Config, url: str, id: str, payload: dict[str, Any]) -> str:
    if problem := web_url_problem(url):
        raise OSError(problem)
    body, headers = msgspec.json.encode(payload), {"Content-Type": "application/json"}
    if variable := config.route_tokens.get(url):
        headers["Authorization"] = f"Bearer {_variable(variable)}"
    # The receiver must be able to tell who has sent it, in one way or the other.
    if not variable or os.environ.get(SECRET_VARIABLE):
        headers |= _signature(id, body)
    place = without_secrets(url)
    try:
        status, answer = web_requests.send("POST", url, body, headers)
    except OSError as error:
        raise OSError(f"{place} does not answer: {error}") from None
    if not 200 <= status < 300:
        cause = ""
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError, msgspec.DecodeError):
            cause = f": {printable(brief(str(msgspec.json.decode(answer)['text']), 200))}"
        raise OSError(f"{place} answered with HTTP {status}{cause}")
    return place


def _signature(id: str, body: bytes) -> dict[str, str]:
    _require("standardwebhooks")
    from standardwebhooks import Webhook

    now, secrets = datetime.now(UTC), _variable(SECRET_VARIABLE).split()
    try:
        signatures = " ".join(Webhook(secret).sign(id, now, body) for secret in secrets)
    except Exception:
        raise OSError(f"{SECRET_VARIABLE} is not whsec_ followed by base64. Make a new secret") from None
    return {"webhook-id": id, "webhook-timestamp": str(int(now.timestamp())), "webhook-signature": signatures}


def plain_words(text: str) -> str:
    """Only its words and numbers. Chat services differ in what is markup or a mention, and in how to escape it."""
    return " ".join(_WORDS.findall(text[:300])).replace("= ", "=")


def _chat(url: str, data: dict[str, Any]) -> str:
    _require("apprise")
    from apprise import Apprise, NotifyFormat

    what = f"{data['kind']} {data['n']}" if data["n"] else data["kind"]
    lines = [plain_words(data["summary"]), data["link"] or f"See /pending {data['n'] or ''}".strip()]
    services, place = Apprise(), without_secrets(url)
    if not services.add(url):
        raise OSError(
            f"Apprise cannot use the URL {place} in config.notify. Check it against Apprise's manual"
        )
    title = f"Waiting for the operator of {data['machine']}: {what}"
    if not services.notify("\n".join(lines), title, body_format=NotifyFormat.TEXT):
        raise OSError(f"{place} did not take it. Try that URL with the command apprise -vv")
    return place
