"""What must hold for any bytes at all. Each target raises if it does not."""

import contextlib
import functools
import itertools
import json
import os
import tempfile
from pathlib import Path

from htsm import FakeClock, Machine
from htsm.api.actor import context_of
from htsm.commands.parsing import parse_input
from htsm.commands.table import SPECS, spec_of
from htsm.environment.definition import FILE_NAME
from htsm.environment.inspection import inspect_environment
from htsm.environment.loading import load_environment
from htsm.errors import EnvironmentFileError, MessageError, UsageError
from htsm.journal.replay import differences
from htsm.wire.compiler import compile_message
from htsm.wire.message import MAX_HEADER
from htsm.wire.reader import as_json, parse, parse_header
from tests.support import ROOT

_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
_DESK = ROOT / "tests" / "environment" / "desk.json"
# These could reach beyond the scratch folder, or end the run.
_NOT_RUN = ("route", "spawn", "ask", "verify", "system", "quit")


def _is_one_clear_error(error):
    text = str(error)
    text.encode("utf-8")
    assert text.strip() and "\x1b" not in text, f"not fit to print: {text!r}"


def reader(data):
    """A message is refused clearly, or reads as something that compiles and reads back the same."""
    try:
        message = parse(data)
    except MessageError as error:
        return _is_one_clear_error(error)
    json.dumps(as_json(message), allow_nan=False, ensure_ascii=False).encode("utf-8")
    assert parse_header(data).sender == message.sender
    try:
        compiled = compile_message(message)
    except MessageError:
        # Escapes can take a message that is near a limit past it.
        assert len(data) > MAX_HEADER // 10
        return None
    assert parse(compiled) == message
    assert compile_message(parse(compiled)) == compiled
    return message


def command(data):
    """A line becomes a command, or a usage error."""
    try:
        return parse_input(data.decode("utf-8", "surrogateescape"))
    except UsageError as error:
        assert str(error).strip()
        return None


def environment(data):
    """The loader and the checker agree: what the checker passes loads, and what the loader refuses is fatal."""
    problems = inspect_environment(data)
    for problem in problems:
        _is_one_clear_error(problem)
    fatal = any(problem.fatal for problem in problems)
    try:
        loaded = load_environment(data)
    except EnvironmentFileError as error:
        assert fatal
        return _is_one_clear_error(error)
    return None if fatal else loaded


@contextlib.contextmanager
def _machine(settings):
    with tempfile.TemporaryDirectory(dir=_MEMORY, prefix="htsm-") as folder:
        home = Path(folder) / "desk"
        home.mkdir()
        (home / FILE_NAME).write_bytes(settings)
        with Machine.open(home, clock=FakeClock(1_800_000_000.0)) as opened:
            yield opened
            with context_of(opened).runtime.journal.read() as view:
                assert not differences(view)
                assert not [entry.text for entry in view.whole_entries() if entry.code == "internal"]


@functools.cache
def _settings():
    desk = json.loads(_DESK.read_bytes())
    seeds = {"TASK#4fA92b": {"title": "Call back"}, "REFUND#r1": {"amount": 400}}
    return json.dumps(
        desk | {"routes": {"BANK#b1": "bank"}, "inventory": seeds, "config": {"settle": 0}}
    ).encode()


def session(data):
    """Commands and mail, separated by form feeds, run on a real machine without breaking it."""
    with _machine(_settings()) as machine:
        runtime = context_of(machine).runtime
        for number, part in enumerate(data.split(b"\f")[:12]):
            if part.startswith(b"---"):
                (machine.home / "inbox" / f"{number}.md").write_bytes(part)
                assert not runtime.tick().error
            elif part == b"later":
                runtime.clock.advance("4d")
            elif (typed := command(part.removeprefix(b"!"))) and spec_of(typed).name not in _NOT_RUN:
                result = machine.acting("model" if part.startswith(b"!") else "operator").run(typed)
                assert result.outcome != "failed" or spec_of(typed).name == "audit", result.text
                json.dumps(result.as_json(), allow_nan=False, ensure_ascii=False).encode("utf-8")
        for file in itertools.chain(machine.home.glob("outbox/*.md"), machine.home.glob("bank/*.md")):
            assert reader(file.read_bytes()), "the machine sent what it cannot read"


_MAIL = [
    b"---\nfrom: ENVIRONMENT\nrefs: [CUSTOMER#Zv82q9, TASK#4fA92b]\n---\n> [EVENT]\n"
    b'> UPDATE CUSTOMER#Zv82q9 : status = "REJECTED", n = 1.5e3, task = TASK#4fA92b\n\nTHE_CUSTOMER asked twice.\n',
    b"---\nfrom: CUSTOMER#c1\nid: m1\nthread: t\nhops: 2\nby: model\nowns: [CAR#1]\nx: {a: [1, 'b']}\n---\n> [EVENT]\n"
    b"> MINT NEW_REFUND : amount = 40, customer = CUSTOMER#c1\n> APPROVE NEW_REFUND\n> QUERY TASK#4fa92b\n",
    b"---\nfrom: MACHINE#b\nreply_to: m1\ntrail:\n  - MACHINE#b\nnote: |\n  two\n  lines\n---\n> [EVENT]\n"
    b"> ERROR TASK#9 : code = unknown, why = {\"a\": [null, true]}, it = 'x\\u00e9'\n\n\\> [EVENT] &#x000D;\n",
]
_LINES = [
    b"/mint THE_CUSTOMER name='Mia Li' tags=[1,2]", b"!/do refund_r1 APPROVE", b"/approve 1", b"/deny 1 No.",
    b"!/send --key k THE_BANK 'UPDATE : status = \"DONE\"' Hello THE_CUSTOMER", b"/bind THE_BANK BANK#b1",
    b"/map objective Ship it", b"/subgoal Read", b"/next --auto Go on", b"/compact", b"!/rehydrate --budget 500",
    b"/status TASK#4fA92b --at 2", b"/list TASK --search call", b"/cut evidence 1", b"/evidence It works",
]  # fmt: skip


def seeds(target):
    """Good input to start from."""
    if target == "reader":
        text = _MAIL[0].decode()
        return [*_MAIL, text.encode("utf-16"), f"# Title\r\n```md\r\n{text}```".encode()]
    if target == "environment":
        return [
            _DESK.read_bytes(),
            *(path.read_bytes() for path in sorted(ROOT.glob(f"examples/*/{FILE_NAME}"))),
        ]
    lines = [*_LINES, *((spec.example or f"/{name}").encode() for name, spec in SPECS.items())]
    if target == "command":
        return [line.removeprefix(b"!") for line in lines]
    parts = [*lines, *_MAIL, b"later", b"/pending"]
    return [b"\f".join([_MAIL[at % 3], *parts[at : at + 6]]) for at in range(0, len(parts), 3)]


TARGETS = {target.__name__: target for target in (reader, command, environment, session)}
