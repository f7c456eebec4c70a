"""`htsm replay`: judge recorded conversations, or a machine's own calls, by some rules. It stores nothing."""

import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import to_builtins

from htsm.cli import output
from htsm.cli._check import read_environment
from htsm.cli.arguments import add_home
from htsm.cli.progress import progress
from htsm.cli.recorded import recorded
from htsm.commands.layout import columns
from htsm.continuity.surface import Layout
from htsm.core.calls.agent_facts import KEY
from htsm.environment.definition import Environment
from htsm.environment.durations import moment
from htsm.environment.inspection import runnable_environment
from htsm.errors import UsageError
from htsm.recordings.replaying import Judged, replay
from htsm.recordings.report import HEADINGS, Report
from htsm.recordings.timeline import Moment, Timeline
from htsm.runtime.home import find_home
from htsm.tool_groups import group_of
from htsm.wire.message import Fields


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="logs of conversations, gzipped or not")
    parser.add_argument(
        "--history", action="store_true", help="judge the machine's own calls by --env instead"
    )
    parser.add_argument(
        "--since", metavar="WHEN", help="with --history: only calls since then, such as 7d or a date"
    )
    parser.add_argument("--apart", action="store_true", help="count nothing across conversations")
    parser.add_argument(
        "--now",
        metavar="TIME",
        help="the time that rules see, such as 2030-01-31T09:00 (UTC); else the log's own",
    )
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object for each call, or each change"
    )
    add_home(parser)


def _now(written: str | None) -> float:
    try:
        return moment(written) if written else time.time()
    except ValueError:
        raise UsageError(f"--now {written!r} is not a time. Write one like 2030-01-31T09:00.") from None


def _as_json(call: Judged) -> dict[str, object]:
    verdict = call.verdict
    return {
        "conversation": call.conversation, "call": call.call, "tool": call.tool, "outcome": verdict.outcome,
        "code": verdict.code, "rules": verdict.rules, "pointers": verdict.pointers, "text": verdict.text,
    }  # fmt: skip


def _agent_facts(environment: Environment, home: Path, tool: str, args: Fields) -> Fields:
    """By the project as it is now. A log does not say which checks had passed."""
    if not (group_of(tool) and environment.entry_for(tool)):
        return {}
    from htsm.hooks.guard.facts import facts_of

    return {KEY: to_builtins(facts_of(Layout(home, environment.config), tool, args, str(home)))}


def run(arguments: Namespace) -> int:
    if arguments.history == bool(arguments.files):
        raise UsageError("Give either logs, or --history for the machine's own calls.")
    for option in ("apart", "now") if arguments.history else ("since",):
        if getattr(arguments, option):
            raise UsageError(
                f"--{option} is for {'logs' if arguments.history else '--history'}. Leave it out."
            )
    if arguments.history:
        from htsm.cli.own_calls import replay_history

        return replay_history(arguments)
    now, environment = _now(arguments.now), runnable_environment(*read_environment(None, arguments))
    report = Report(environment)
    facts = partial(_agent_facts, environment, find_home(arguments.home, arguments.env).folder)
    with tempfile.TemporaryFile() as spool:
        timeline = Timeline(spool)
        for conversation in recorded(arguments.files):
            timeline.add(conversation)
        with progress("Replaying", len(timeline), not (arguments.json and sys.stdout.isatty())) as reach:

            def moments() -> Iterator[Moment]:
                for count, each in enumerate(timeline.moments(arguments.apart)):
                    reach(count)
                    yield each._replace(at=None) if arguments.now else each

            for call in replay(environment, moments(), now, arguments.apart, facts):
                report.add(call)
                if arguments.json:
                    output.say_json(_as_json(call))
    if not arguments.json:
        summary = report.summary(len(timeline.principals))
        output.say("\n".join([columns([HEADINGS, *report.rows()]), *report.examples(), "", summary]))
    for note in report.notes(None not in timeline.principals.values(), timeline.has_undated_calls):
        output.note(note)
    return 0
