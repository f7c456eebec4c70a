"""Reading the recordings that the command line names."""

import io
import os
import sys
from collections import Counter
from collections.abc import Iterator

from htsm.cli import output
from htsm.cli.progress import progress
from htsm.errors import HtsmError
from htsm.recordings.logs.conversation import Recorded
from htsm.recordings.logs.reading import conversations
from htsm.text import listed


def recorded(names: list[str]) -> Iterator[Recorded]:
    """`-` is standard input. Raises HtsmError at the end if there was no call at all."""
    left_out, has_calls = Counter[str](), False
    for name in names:
        with (
            _opened(name) as source,
            progress("Reading", os.fstat(source.fileno()).st_size, source.seekable()) as reach,
        ):
            for conversation in conversations(source, name, len(names) > 1):
                reach(source.tell() if source.seekable() else 0)
                conversation.file = name
                left_out += conversation.left_out
                has_calls = has_calls or bool(conversation.calls)
                yield conversation
    for what, count in left_out.items():
        output.note(f"Left out: {what} ({count:,}).")
    if not has_calls:
        raise HtsmError(
            f"No call of your own tools was found in {listed(names)}. Give a log that keeps them.",
            "no_tools",
        )


def _opened(name: str) -> io.BufferedReader:
    try:
        return open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-")
    except OSError as error:
        raise HtsmError(
            f"{name} cannot be opened: {error.strerror}. Name a recording.", "bad_recording"
        ) from None
