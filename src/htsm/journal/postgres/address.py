"""Where the database is. The URL may hold a password, so nothing here repeats it, even in an error."""

import math
import os
import sys

from htsm.errors import HtsmError

VARIABLE = "HTSM_JOURNAL"
_LEASE_VARIABLE = "HTSM_LEASE"
_LEASE = 10.0


class Address:
    def __init__(self, url: str) -> None:
        self.settings = _settings(url)
        self.lease = _lease()
        """The seconds after which a replica that has fallen silent counts as dead."""

    def __repr__(self) -> str:
        host, port, name = (self.settings.get(key, "") for key in ("host", "port", "dbname"))
        return f"PostgreSQL at {host or 'localhost'}{port and f':{port}'}/{name}"

    def without_password(self, text: str) -> str:
        for key in ("password", "sslpassword"):
            if secret := self.settings.get(key):
                text = text.replace(secret, "***")
        return text


def _settings(url: str) -> dict[str, str]:
    scheme, _, rest = url.partition("://")
    if scheme not in ("postgresql", "postgres"):
        raise _bad("it does not begin with postgresql://")
    # Otherwise libpq would take a part of the password for the host or the database, which errors do name.
    if "@" in rest and (rest.count("@") > 1 or "/" in rest.partition("@")[0]):
        raise _bad(
            "it has a @ or a / out of place. In a user's name or a password, write them as %40 and %2F"
        )
    try:
        import psycopg
    except ImportError:
        raise HtsmError(
            "A journal in PostgreSQL needs the postgres extra, and psycopg cannot be loaded. Install htsm again "
            f'with it. In a clone, that is: {sys.executable} -m pip install ".[postgres]"',
            "missing_extra",
        ) from None
    try:
        settings = {key: str(value) for key, value in psycopg.conninfo.conninfo_to_dict(url).items()}
    except (psycopg.Error, ValueError):
        settings = None  # Raised below, so that the error does not carry one that quotes the URL.
    if settings is None:
        raise _bad("PostgreSQL cannot read it. Check its options, and write a % in a password as %25")
    if not all(port.isdigit() for port in settings.get("port", "").split(",") if port):
        raise _bad("its port is not a number")
    return settings


def _bad(why: str) -> HtsmError:
    return HtsmError(
        f"The journal's URL ({VARIABLE}) cannot be used: {why}. "
        "It looks like postgresql://USER:PASSWORD@HOST:5432/DATABASE.",
        "bad_journal",
    )


def _lease() -> float:
    written = os.environ.get(_LEASE_VARIABLE)
    try:
        seconds = float(written or _LEASE)
    except ValueError:
        seconds = math.nan
    if not 1 <= seconds <= 3600:
        raise HtsmError(
            f"{_LEASE_VARIABLE} is {written!r}. Set it to a number of seconds from 1 to 3600.", "bad_journal"
        )
    return seconds
