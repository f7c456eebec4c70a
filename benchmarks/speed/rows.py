"""What is measured. The first contender of a row is compared with each of the others."""

from typing import NamedTuple


class Contender(NamedTuple):
    name: str
    function: str
    """`module.function`, which takes an empty folder, the count and `arguments`, and returns figures."""
    count: int
    arguments: tuple[str, ...] = ()
    needs: str | None = None
    """The package of a peer."""
    prepare: str | None = None
    least: int = 20
    """The count that scaling down stops at."""


class Row(NamedTuple):
    title: str
    contenders: list[Contender]
    once: bool = False
    """The figure does not vary, so one round is enough."""


def _stores(function: str, htsm: int, quick: int, slow: int) -> list[Contender]:
    return [
        Contender("htsm", function, htsm, ("htsm",)),
        Contender("Burr", function, quick, ("burr",), "burr"),
        Contender("LangGraph", function, slow, ("langgraph",), "langgraph"),
        Contender("DBOS", function, slow, ("dbos",), "dbos"),
        Contender("bare SQLite", function, quick, ("bare",)),
    ]


def _callers(sort: str) -> Row:
    return Row(
        f"Concurrent {sort}, each waiting for its own commit",
        [
            Contender(f"32 {sort}", f"callers.{sort}", 6400, ("32",)),
            Contender("one thread", "callers.threads", 6400, ("1",)),
        ],
    )


def _backlog(title: str, function: str, count: int) -> Row:
    sizes = {"ten times the backlog": 10 * count, "the backlog": count}
    return Row(title, [Contender(name, function, size) for name, size in sizes.items()])


def _gate(title: str, callers: str) -> Row:
    contenders = [
        Contender("htsm", "gate.htsm", 3200, (callers,)),
        Contender("CTRLRun", "gate.ctrlrun", 960, (callers,), "ctrlrun"),
        Contender("two bare commits, one thread", "gate.bare", 3200),
    ]
    return Row(title, contenders)


def _proxy(sort: str, tool: str) -> Row:
    contenders = [Contender(way, "gate.over_mcp", 500, (way, tool)) for way in ("proxy", "direct")]
    return Row(f"A trivial {sort} over MCP, median", contenders)


def _gate_growth(what: str, most: int) -> Row:
    return _tenfold(f"A guarded write with ten times the {what}, median", "gate.growth", most, what)


def _tenfold(title: str, function: str, most: int, *arguments: str) -> Row:
    sizes = {"many": most, "few": most // 10}
    return Row(title, [Contender(name, function, count, arguments) for name, count in sizes.items()])


def _python(name: str, statement: str, needs: str | None = None, count: int = 3) -> Contender:
    return Contender(name, "startup.python", count, (statement,), needs, least=1)


def rows(cache: str) -> dict[str, Row]:
    return {
        "commit": Row(
            "One event, one commit (no batching)",
            _stores("events.commit", 3000, 3000, 300),
        ),
        "threads": _callers("threads"),
        "tasks": _callers("tasks"),
        "drain": Row(
            "Draining a full inbox (htsm commits in batches)",
            [
                Contender("htsm", "intake.drain", 20_000),
                Contender("bare list, read and unlink", "intake.drain_bare", 20_000),
            ],
        ),
        "wake": Row(
            "From a rename into the inbox to the commit, median (no batching)",
            [
                Contender("htsm", "intake.wake", 100),
                Contender("bare watchdog wake-up", "intake.wake_bare", 100),
                Contender("bare wake-up and commit", "intake.wake_and_commit", 100),
            ],
        ),
        "send": Row(
            "Sends delivered durably (htsm commits and syncs in batches)",
            [
                Contender("htsm", "sends.bulk", 10_000),
                Contender("sync each file and its folder", "sends.one_by_one", 1000),
            ],
        ),
        "start": Row(
            'htsm --exec "status ID", the whole process',
            [
                Contender("htsm", "startup.status", 5, least=1),
                _python("importing Burr", "import burr.core", "burr"),
                _python("importing LangGraph", "import langgraph.graph", "langgraph", 1),
                _python("bare Python", "pass"),
            ],
        ),
        "hook": Row(
            "A hook with nothing to do, the whole process",
            [
                Contender("before an edit", "startup.hook", 30, ("edit",), least=1),
                _python("bare Python", "pass", count=30),
                Contender("before an htsm tool", "startup.hook", 30, ("call",), least=1),
                Contender("keeping a prompt", "startup.hook", 5, ("prompt",), least=1),
                Contender("looking for unrecorded work", "startup.hook", 5, ("stop",), least=1),
            ],
        ),
        "guard": Row(
            "The guard's hook before a call, the whole process",
            [
                Contender("a judged call", "guard.hook", 30, ("judged",), least=1),
                _python("bare Python", "pass", count=30),
                Contender("a call that no rule concerns", "guard.hook", 30, ("unguarded",), least=1),
                Contender("judged, after 5,000 calls", "guard.hook", 30, ("late",), least=1),
                Contender("judged, two at a time", "guard.hook", 30, ("parallel",), least=1),
                Contender("judged, with no resident process", "guard.hook", 5, ("alone",), least=1),
            ],
        ),
        "fingerprint": Row(
            "The fingerprint of a working tree in which ten files have changed",
            [
                Contender("htsm", "startup.fingerprint", 50_000),
                Contender("git status", "startup.git_status", 50_000),
            ],
        ),
        "gate": _gate("A guarded write", "1"),
        "gate-32": _gate("Guarded writes from 32 conversations", "32"),
        "proxy-read": _proxy("read", "echo"),
        "proxy-write": _proxy("write", "note"),
        "gate-threads": _gate_growth("threads", 10_000),
        "gate-objects": _gate_growth("objects", 100_000),
        "gate-calls": _gate_growth("calls", 10_000),
        "gate-by-tool": _tenfold(
            "A rule that selects by tool, with ten times the reads, median",
            "gate_history.selecting",
            10_000,
            "tool",
        ),
        "gate-by-time": _tenfold(
            "A rule over 24 hours, with ten times the writes, median",
            "gate_history.selecting",
            10_000,
            "time",
        ),
        "limit-calls": _tenfold(
            "A limit that has counted ten times the calls, median", "gate_history.limited", 10_000, "calls"
        ),
        "limit-keys": _tenfold(
            "A limit with ten times the keys, median", "gate_history.limited", 10_000, "keys"
        ),
        "gate-records": _tenfold(
            "A read of ten times the records, each with a secret, median", "gate_history.records", 15_000
        ),
        "disk": Row(
            "Disk for a 120-byte message",
            _stores("events.disk", 10_000, 2000, 500),
            once=True,
        ),
        "dead": _backlog("Behind a long queue for a dead route", "backlogs.dead_queue", 1000),
        "holds": _backlog("One author's holds on one target", "backlogs.holds", 200),
        "growth": Row(
            "Many objects and entries, against few (no batching)",
            [
                Contender("htsm, large", "growth.measure", 1_000_000, (cache,), prepare="growth.prepare"),
                Contender("htsm, small", "growth.measure", 10_000, (cache,), prepare="growth.prepare"),
            ],
        ),
    }
