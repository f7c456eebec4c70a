"""Writing to the standard streams. Control characters are spelt out, so mail cannot control the terminal."""

import io
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from htsm.commands.results import Result


def prepare_streams() -> None:
    """Pipes carry UTF-8 whatever the locale; a terminal shows what it can."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(
                encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace"
            )


def _harmless(text: str) -> str:
    from htsm.text import printable

    return printable(text)


def say(text: str) -> None:
    # One write, so that lines from two threads cannot run together.
    print(f"{_harmless(text)}\n", end="", flush=True)


def note(text: str) -> None:
    print(f"{_harmless(text)}\n", end="", file=sys.stderr, flush=True)


def say_json(value: Any, indent: int | None = None) -> None:
    """JSON in ASCII, which has no raw control character and reads alike in every encoding."""
    import json

    print(json.dumps(value, indent=indent), flush=True)


def show(result: "Result", as_json: bool) -> None:
    if as_json:
        say_json(result.as_json())
    # An audit that fails has done its job, and its listing is the output.
    elif result.outcome in ("refused", "failed") and result.code != "audit":
        note(result.text)
    elif result.text:
        say(result.text)


def report(error: Exception, as_json: bool) -> None:
    """An error that ends the process."""
    note(f"htsm: {error}")
    if as_json:
        say_json({"outcome": "failed", "text": str(error), "code": getattr(error, "code", "io")})
