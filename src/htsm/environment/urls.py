"""Telling an address on the network from a folder, and which of those may be used."""

import re

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def is_url(text: str) -> bool:
    return bool(_SCHEME.match(text))


def is_web_url(text: str) -> bool:
    return text.lower().startswith(("https://", "http://"))


def _is_loopback(host: str) -> bool:
    import ipaddress

    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def web_url_problem(url: str) -> str | None:
    """It never quotes the URL, whose path may be a secret."""
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(url)
        is_whole = bool(
            is_web_url(url) and parts.hostname and parts.port != 0 and re.fullmatch("[!-~]+", url)
        )
    except ValueError:
        is_whole = False
    if not is_whole:
        return "this is no address of the web; write one in ASCII, like https://example.com/hooks/htsm"
    if "@" in parts.netloc:
        return "an address cannot hold a password; name a token's variable in config.route_tokens"
    if parts.scheme == "http" and not _is_loopback(parts.hostname or ""):
        return "http:// is only for this computer, since others could read it on the way; use https://"
    return None


def without_secrets(url: str) -> str:
    """Enough to tell which it is. The URL of a chat service has its secret where the host would be."""
    return (
        "/".join(url.partition("?")[0].split("/")[:3])
        if is_web_url(url)
        else f"{url.partition('://')[0]}://…"
    )
