"""One question and its answer, between processes of one user. Windows has no such sockets, so nobody answers there."""

import _socket  # `socket` takes as long to import as Python takes to start.
import os
import sys

_LONGEST_PATH = 100


def can_listen(path: str) -> bool:
    return sys.platform != "win32" and len(os.fsencode(path)) <= _LONGEST_PATH


def ask(path: str, question: bytes, patience: float) -> bytes:
    """Empty if nobody listens, or if the listener went away. Raises TimeoutError."""
    if sys.platform == "win32":
        return b""
    connection, pieces = _socket.socket(_socket.AF_UNIX), []
    try:
        connection.settimeout(patience)
        connection.connect(path)
        connection.sendall(question)
        connection.shutdown(_socket.SHUT_WR)
        while piece := connection.recv(1 << 16):
            pieces.append(piece)
    except TimeoutError:
        raise
    except OSError:
        return b""
    finally:
        connection.close()
    return b"".join(pieces)
