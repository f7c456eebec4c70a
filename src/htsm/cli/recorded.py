"""Reading a recording that the command line names, with a progress bar on a terminal."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import cast

from htsm.errors import HtsmError
from htsm.recordings.reading import Recorded, conversations


def recorded(name: str, doing: str, with_bar: bool = True) -> Iterator[Recorded]:
    """`-` is standard input."""
    with contextlib.ExitStack() as stack:
        try:
            source = (
                cast(io.BufferedReader, sys.stdin.buffer)
                if name == "-"
                else stack.enter_context(open(name, "rb"))
            )
        except OSError as error:
            raise HtsmError(
                f"{name} cannot be opened: {error.strerror}. Name a recording.", "bad_recording"
            ) from None
        if not (with_bar and sys.stderr.isatty() and source.seekable()):
            yield from conversations(source, name)
            return
        from rich.console import Console
        from rich.progress import Progress

        progress = stack.enter_context(
            Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        )
        task = progress.add_task(doing, total=os.fstat(source.fileno()).st_size)
        for conversation in conversations(source, name):
            progress.update(task, completed=source.tell())
            yield conversation
