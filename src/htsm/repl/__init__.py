"""The interactive prompt. It runs commands in the foreground, while a thread takes mail and fires timers.

Start with `session`, which joins the other parts.

    session       the loop that reads and runs commands, and the thread that serves the machine
    prompt        reading a line, and printing above it while it is being typed
    completion    what Tab offers
    news          announcing what happened in the background, such as mail that arrived
    screen        colour, the progress bar, and which stream each text goes to
"""

from htsm.repl.session import interact

__all__ = ["interact"]
