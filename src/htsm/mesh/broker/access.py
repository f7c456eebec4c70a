"""Where the broker is, and how this host proves itself to it."""

import os
import re
import socket
import ssl
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from htsm.errors import HtsmError, UsageError
from htsm.os_compat.files import replace_file

_HOST = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


@dataclass(frozen=True, slots=True)
class BrokerServer:
    url: str
    """Without credentials, so that it can be shown."""
    options: dict[str, Any]


def servers(
    urls: str,
    creds: Path | None = None,
    ca: Path | None = None,
    cert: Path | None = None,
    key: Path | None = None,
) -> list[BrokerServer]:
    """The servers in a comma-separated list, each with its options for `nats.connect`."""
    shared = _credentials(creds) if creds else {}
    if ca or cert or key:
        shared["tls"] = _tls(ca, cert, key)
    return [_server(url.strip(), shared) for url in urls.split(",")]


def _server(url: str, shared: dict[str, Any]) -> BrokerServer:
    wrong = UsageError(
        "--nats takes nats://HOST:PORT or tls://HOST:PORT, or several with commas between them."
    )
    try:
        parts = urlsplit(url if "://" in url else f"nats://{url}")
        if parts.scheme not in ("nats", "tls") or not parts.hostname or parts.port == 0:
            raise wrong
    except ValueError:
        raise wrong from None
    user = unquote(parts.username or "")
    password = unquote(parts.password or "") or os.environ.get("HTSM_NATS_PASSWORD")
    if user and password:
        login = {"user": user, "password": password}
    else:
        token = user or os.environ.get("HTSM_NATS_TOKEN")
        login = {"token": token} if token else {}
    scheme = "tls" if "tls" in shared else parts.scheme
    return BrokerServer(f"{scheme}://{parts.netloc.rpartition('@')[2]}", shared | login)


def _credentials(file: Path) -> dict[str, Any]:
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise HtsmError(f"--nats-creds {file} cannot be read: {error.strerror}.", "bad_credentials") from None
    if "BEGIN NATS USER JWT" in text:
        return {"user_credentials": str(file)}
    if seed := re.search(r"(?m)^\s*(SU[A-Z2-7]{56})\s*$", text):
        return {"nkeys_seed_str": seed[1]}
    raise HtsmError(
        f"--nats-creds {file} is neither a .creds file nor a user's NKey seed.", "bad_credentials"
    )


def _tls(ca: Path | None, cert: Path | None, key: Path | None) -> ssl.SSLContext:
    if key and not cert:
        raise UsageError("--nats-key goes with --nats-cert.")
    try:
        context = ssl.create_default_context(cafile=ca)
        if cert:
            context.load_cert_chain(cert, key, password="")
    except OSError as error:
        files = ", ".join(str(file) for file in (ca, cert, key) if file)
        raise HtsmError(
            f"TLS cannot be set up from {files}: {error}. Give unencrypted PEM files.", "bad_tls"
        ) from None
    return context


def host_name(folder: Path, chosen: str | None) -> str:
    """The name under which this mesh's mail waits at the broker.

    It is stored in the mesh's folder, because a new name would strand the mail that waits under the old one.
    """
    if chosen is not None and not _HOST.fullmatch(chosen):
        raise UsageError("--host takes up to 64 letters, digits, - and _.")
    file = folder / "host"
    stored = file.read_text(encoding="utf-8", errors="replace").strip() if file.exists() else ""
    if chosen is None and _HOST.fullmatch(stored):
        return stored
    computer = re.sub("[^A-Za-z0-9]", "", socket.gethostname().partition(".")[0])[:40] or "host"
    name = chosen or f"{computer}-{blake2b(os.fsencode(folder), digest_size=3).hexdigest()}"
    if name != stored:
        replace_file(file, f"{name}\n".encode())
    return name
