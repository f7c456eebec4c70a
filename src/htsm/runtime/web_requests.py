"""One request to an address that the operator has named. It follows no redirect, which could lead anywhere."""

import contextlib
import http.client
from urllib.parse import urlsplit

TIMEOUT = 10.0
_LARGEST_ANSWER = 1 << 20


def send(
    method: str, url: str, body: bytes | None = None, headers: dict[str, str] | None = None
) -> tuple[int, bytes]:
    """Gives the status and the answer. Raises OSError."""
    parts = urlsplit(url)
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    try:
        with contextlib.closing(kind(parts.netloc, timeout=TIMEOUT)) as connection:
            connection.request(method, target, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read(_LARGEST_ANSWER)
    except (http.client.HTTPException, ValueError) as error:
        # Its own words may quote a header, and so a token.
        raise OSError(f"the exchange was not valid HTTP ({type(error).__name__})") from None
