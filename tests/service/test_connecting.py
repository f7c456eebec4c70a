import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import htsm
from htsm import Machine
from htsm.admin import tokens
from htsm.commands.table import SPECS
from tests.service.desk import RULES, ask, call_of, free_port, refund, token_for
from tests.support import ROOT, eventually, needs, write_environment

ARGS = {"order": "o1", "amount": 20}
posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")


@pytest.fixture
def machine(tmp_path):
    """On the real clock, for a service in a process of its own."""
    write_environment(tmp_path, RULES)
    with Machine.open(tmp_path) as machine:
        yield machine


def test_commands_answer_as_they_do_in_the_machines_own_process(desk):
    dana = desk.connect("operator")
    minted = dana.mint("THE_TASK", {"cost": 1.5, "tags": ["a"]})
    desk.connect().gate([refund], thread="chat").call("refund", ARGS | {"amount": 500})
    lines = [f"/{name}" for name, spec in SPECS.items() if spec.read_only]
    for line in [*lines, f"/why {minted.id}", "/conversation chat", "/status NOTHING", "/pending 1"]:
        assert dana.parse_input(line) == desk.machine.parse_input(line), line
    assert len(lines) > 10 and dana.status(minted.id).fields["tags"] == ["a"]
    with pytest.raises(htsm.ArgumentError):
        dana.approve(object())


def test_without_the_service_or_a_good_token_no_tool_runs(desk):
    ran = []
    gate = desk.connect().gate({"refund": lambda amount: ran.append(amount)})
    tokens.revoke(desk.runtime, "shop")
    with pytest.raises(htsm.HtsmError, match="revoked"):
        gate.call("refund", {"amount": 1})
    away = htsm.connect(f"http://127.0.0.1:{free_port()}", token="x")
    with pytest.raises(htsm.JournalError, match="does not answer"):
        away.gate([refund])
    assert ran == [] and away.status().code == "unreachable"


@pytest.mark.parametrize("trouble", ["revoked", "too large"])
def test_a_result_that_cannot_be_brought_is_not_shown_and_its_write_is_in_doubt(desk, trouble):
    def pay(amount: int):
        return (
            "private" * (1 << 20)
            if trouble == "too large"
            else "private" + tokens.revoke(desk.runtime, "shop")
        )

    result = desk.connect().gate({"refund": pay}).call("refund", {"amount": 1})
    assert result.code == "outcome_unknown" and "private" not in result.text and result.value is None


def test_a_caller_follows_a_change_of_rules(desk):
    def look():
        raise ValueError("no")

    gate = desk.connect().gate([look])
    assert isinstance(gate.tools[0](), str)
    write_environment(desk.machine.home, RULES | {"config": {"tools": {"mode": "observe"}}})
    desk.runtime.follow_environment()
    with pytest.raises(ValueError, match="no"):
        gate.tools[0]()


def test_a_slow_write_renews_its_lease(desk, clock):
    def renewals():
        return sum(entry.kind == "renew" for entry in desk.machine.log(limit=500).entries)

    def slow(amount: int):
        for _ in range(3):
            clock.advance(0.9)
            seen = renewals()
            eventually(lambda seen=seen: renewals() > seen)
            desk.machine.tick()
            assert desk.machine.pending().pending == []
        return "Done."

    assert desk.connect(lease=1).gate({"refund": slow}).call("refund", {"amount": 1}).text == "Done."
    assert desk.machine.conversation("main").ok and desk.machine.calls().ok


def test_a_caller_that_dies_in_a_write_leaves_an_unknown_outcome(desk, clock):
    program = (
        "import htsm, os, sys\n"
        "def refund(order: str, amount: int): os._exit(9)\n"
        f"htsm.connect(sys.argv[1], token=sys.argv[2]).gate([refund], thread='chat').call('refund', {ARGS})"
    )
    assert subprocess.run([sys.executable, "-c", program, desk.url, desk.tokens["app"]]).returncode == 9
    clock.advance(31)
    desk.machine.tick()
    (row,) = desk.machine.pending().pending
    again = desk.connect().gate([refund], thread="chat").call("refund", ARGS)
    assert row.kind == "outcome" and (again.outcome, again.code) == ("failed", "outcome_unknown")


@posix
@pytest.mark.parametrize("tool", ["refund", "look"])
def test_sigterm_lets_a_running_call_finish_and_takes_no_new_one(machine, start, tool):
    token, service = token_for(machine, "app"), start(machine.home)

    def slow(amount: int):
        service.process.terminate()
        eventually(lambda: ask(service.url, "/healthz").status == 503)
        assert ask(service.url, "/v1/calls/begin", {"call": call_of()}, token).json["code"] == "stopping"
        return "Done."

    with htsm.connect(service.url, token=token) as shop:
        assert shop.gate({tool: slow}).call(tool, {"amount": 1}).text == "Done."
    assert service.process.wait(60) == 0 and machine.pending().pending == []


def test_a_write_outlives_a_service_that_is_killed_and_started_again(machine, start):
    token, service, killed = token_for(machine, "app"), start(machine.home), threading.Event()

    def pay(amount: int):
        service.kill()
        killed.set()
        return "Done."

    with htsm.connect(service.url, token=token) as shop, ThreadPoolExecutor() as pool:
        result = pool.submit(shop.gate({"refund": pay}).call, "refund", {"amount": 1})
        assert killed.wait(60)
        service.start()
        assert result.result().text == "Done." and machine.pending().pending == []


def write_files_of(page, folder):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    for name, content in re.findall(r"<!-- file: (\S+) -->\n```\w+\n(.*?)```\n", text, re.DOTALL):
        (folder / name).write_text(content, encoding="utf-8")


def test_the_guides_program_runs(tmp_path, start):
    write_files_of("guides/http.md", tmp_path)
    with Machine.open(tmp_path) as machine:
        for name, role in (("shop", "app"), ("dana", "operator")):
            (tmp_path / f"{name}.token").write_text(f"{token_for(machine, role)}\n")
    variables = os.environ | {"HTSM_URL": start(tmp_path).url}
    assert (
        subprocess.check_output([sys.executable, "shop.py"], cwd=tmp_path, env=variables).strip()
        == b"Refunded 150."
    )


def test_the_references_node_program_guards_its_tools(tmp_path, start, stack):
    node = needs("node")
    write_files_of("reference/http.md", tmp_path)
    machine = stack.enter_context(Machine.open(tmp_path))
    variables = os.environ | {"HTSM_TOKEN": token_for(machine, "app"), "HTSM_URL": start(tmp_path).url}

    def told(id, amount, *key):
        command = [node, "guard.mjs", "refund", f'{{"id": "{id}", "amount": {amount}}}', *key]
        return subprocess.check_output(command, cwd=tmp_path, env=variables, encoding="utf-8").strip()

    assert told("o1", 20, "c1") == told("o1", 20, "c1") == '"Refunded 20 on o1."'
    assert "is not known" in told("o2", 20) and "does not fit" in told("o1", '"all"')
    assert "waits for a person's approval" in told("o1", 150)
    assert machine.approve(machine.pending().pending[0].n, set={"amount": 120}).ok
    assert told("o1", 150) == '"Refunded 120 on o1." (A person changed amount.)'
    results = [it for it in machine.log(limit=100).entries if it.kind == "result" and "refund" in it.text]
    assert len(results) == 2
