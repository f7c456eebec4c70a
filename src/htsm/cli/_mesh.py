"""`htsm mesh`: run and route all the machines under a folder."""

import contextlib
import os
import signal
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from htsm.api import extras
from htsm.cli import output
from htsm.environment.durations import seconds, span
from htsm.errors import UsageError

if TYPE_CHECKING:
    from htsm.mesh.mesh import Connect, Mesh
    from htsm.mesh.reports import Report

_WITH_NATS = ("host", "nats_creds", "nats_ca", "nats_cert", "nats_key")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="the folder that holds the machines")
    parser.add_argument("--once", action="store_true", help="run until all is quiet, then exit")
    parser.add_argument(
        "--route-only", action="store_true", help="leave the running to each machine's own process"
    )
    parser.add_argument(
        "--return-after", metavar="TIME", default="1m", help="how long mail for a missing machine waits (1m)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object for each event")
    parser.add_argument("--quiet", action="store_true", help="print problems only")
    group = parser.add_argument_group(
        "other hosts", "A password can be in $HTSM_NATS_PASSWORD, and a token in $HTSM_NATS_TOKEN."
    )
    group.add_argument(
        "--nats", metavar="URL", help="the broker, as nats://[USER@]HOST:PORT or tls://…; commas join several"
    )
    group.add_argument(
        "--host", metavar="NAME", help="this mesh's name at the broker (else the last one, else a new one)"
    )
    group.add_argument("--nats-creds", metavar="FILE", type=Path, help="a .creds file or an NKey seed")
    group.add_argument(
        "--nats-ca", metavar="FILE", type=Path, help="the authority that signed the broker's certificate"
    )
    group.add_argument("--nats-cert", metavar="FILE", type=Path, help="this host's certificate")
    group.add_argument("--nats-key", metavar="FILE", type=Path, help="its private key")


def _connect(arguments: Namespace) -> "Connect | None":
    if arguments.nats is None:
        if given := [name for name in _WITH_NATS if getattr(arguments, name) is not None]:
            raise UsageError(f"--{given[0].replace('_', '-')} goes with --nats URL.")
        return None
    extras.require("nats")
    from htsm.mesh.broker.access import servers
    from htsm.mesh.broker.link import Link

    files = (arguments.nats_creds, arguments.nats_ca, arguments.nats_cert, arguments.nats_key)
    return partial(Link, servers(arguments.nats, *files), arguments.host)


def _return_after(written: str) -> float:
    try:
        return seconds(int(written) if written.isascii() and written.isdigit() else written)
    except ValueError as error:
        raise UsageError(f"--return-after: {error}.") from None


def _show(arguments: Namespace, report: "Report") -> None:
    import msgspec

    amiss = report.event in ("problem", "warning", "returned")
    if amiss or not arguments.quiet:
        if arguments.json:
            output.say_json(msgspec.to_builtins(report))
        else:
            (output.say if report.event in ("routed", "joined", "left") else output.note)(report.text)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _sum_up(arguments: Namespace, mesh: "Mesh") -> None:
    counts, machines, waiting = mesh.reports.counts, len(mesh.members.admitted), mesh.router.waiting
    parts = [f"{_count(machines, 'machine')}; routed {_count(counts['routed'], 'message')}"]
    parts += [f"returned {counts['returned']:,}"] if counts["returned"] else []
    parts += [f"{mesh.outside:,} left for the outside world"] if mesh.outside else []
    if waiting:
        parts.append(
            f"{waiting:,} waiting (mail for a missing machine returns after {span(mesh.router.patience)})"
        )
    text = f"Quiet: {'; '.join(parts)}."
    if arguments.json:
        totals = {"machines": machines, "routed": counts["routed"], "returned": counts["returned"]}
        rest = {"waiting": waiting, "outside": mesh.outside, "problems": mesh.reports.problems}
        output.say_json({"event": "quiet", "text": text} | totals | rest)
    elif not arguments.quiet:
        output.say(text)


def run(arguments: Namespace) -> int:
    from htsm.mesh.mesh import Mesh
    from htsm.mesh.reports import Report
    from htsm.runtime.home import JOURNAL_VARIABLE

    if os.environ.get(JOURNAL_VARIABLE):
        raise UsageError(
            f"A mesh runs machines whose journals are in their folders, and {JOURNAL_VARIABLE} is set. "
            "Unset it, or run each replica with htsm serve."
        )
    mesh = Mesh(
        arguments.folder.expanduser(),
        partial(_show, arguments),
        route_only=arguments.route_only,
        return_after=_return_after(arguments.return_after),
        connect=_connect(arguments),
    )
    with contextlib.closing(mesh):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if arguments.once:
            mesh.run_until_quiet()
            _sum_up(arguments, mesh)
            return 1 if mesh.reports.problems else 0
        text = (
            f"{'Routing' if arguments.route_only else 'Running'} {_count(len(mesh.members.admitted), 'machine')} "
            f"under {mesh.members.survey.root}. Mail for a missing one returns after {span(mesh.router.patience)}. "
            "Ctrl-C stops it."
        )
        try:
            mesh.reports.tell(Report("ready", text))
            mesh.serve()
        except KeyboardInterrupt:
            output.note("Stopped.")
    return 0
