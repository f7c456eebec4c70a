"""The `htsm` command.

Every use of it is a new process, so start-up time matters: a subcommand's module, and the front end behind it, is
imported only when it is asked for. Start with `main` below, then `arguments` and `_commands`.

    _commands    plain `htsm`: commands from --exec, from standard input, or at the prompt
    _name        each other module with an underscore is the subcommand `htsm name`

    subcommands  the list of those

What they share:
    arguments    reading the command line, and opening the machine that it names
    output       writing to the standard streams
    operating    the options and the report of the subcommands that work on a whole journal
    driving      connecting a model, so that /ask works
    recorded     reading the recordings that it names
    own_calls    `htsm replay --history`
    progress     a progress bar
    upstream     the options that name another MCP server
    shortcut     answering a hook before any of this is loaded
    project      finding the machine of a coding agent's project
"""

import gc
import os
import sys


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if argv[:1] == ["hook"]:
        from htsm.cli.shortcut import answered

        if answered(argv[1:]):
            return 0
    from htsm.cli.arguments import split

    if split(argv)[0] != "hook":
        return _run(argv)
    # A hook must never exit with 2, which makes a coding agent block the compaction, prompt or edit.
    try:
        return min(_run(argv), 1)
    except SystemExit as end:
        return 1 if end.code else 0


def _run(argv: list[str]) -> int:
    from htsm.cli import arguments, output
    from htsm.errors import HtsmError, UsageError

    output.prepare_streams()
    parsed = None
    try:
        # Imports make many objects and no garbage, so the collector is kept away from those objects.
        gc.disable()
        try:
            run, parsed = arguments.parse(argv)
        finally:
            gc.freeze()
            gc.enable()
        status = run(parsed)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader has gone. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (HtsmError, OSError) as error:
        output.report(error, getattr(parsed, "json", False))
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
