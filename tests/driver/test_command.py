"""The driver through the installed command."""

import json
import os
import subprocess
import sys
import threading

import pytest

from htsm import Machine
from tests.driver.desk import DESK, desk, new_ticket, opinion, plan, step, titles
from tests.driver.server import Raw
from tests.support import (
    HTSM,
    drop,
    eventually,
    htsm,
    message,
    missing,
    outgoing,
    reads_all,
    write_environment,
)


def test_ask_shows_its_steps_and_journals_no_key(tmp_path, server):
    write_environment(tmp_path, desk(url=server.url))
    server.say(
        plan("ticket", "ticket"),
        *new_ticket("tap"),
        Raw(401, {"error": {"message": "made-up-key-123 has expired"}}),
    )
    environment = os.environ | {"HTSM_MODEL_KEY": "made-up-key-123"}
    done = htsm(
        "--json", "--model", "mine", "--exec", "/ask File the tap and the door", cwd=tmp_path, env=environment
    )
    assert (done.returncode, json.loads(done.stdout)["code"]) == (1, "model_auth")
    assert "1. mint TAP" in done.stderr
    assert (server.requests[0]["model"], server.headers[0]["Authorization"]) == (
        "mine",
        "Bearer made-up-key-123",
    )
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"made-up" in file.read_bytes()]


def test_without_an_address_ask_says_how_to_give_one(tmp_path):
    done = htsm("--exec", "/ask Hello", cwd=tmp_path)
    assert (done.returncode, "--model-url" in done.stderr) == (1, True)


def test_without_the_extra_the_package_imports_and_a_driver_says_what_to_install(tmp_path):
    code = "import sys; sys.modules['openai'] = None; from htsm import *; Driver(Machine.open('.'))"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert "HtsmError: This needs the model extra" in done.stderr


@reads_all
def test_serve_killed_in_the_middle_of_a_turn_repeats_no_step(tmp_path, server):
    def serve():
        return subprocess.Popen([HTSM, "serve", "--quiet", "--model-url", server.url], cwd=tmp_path)

    def think(_):
        thinking.set()
        server.ended.wait(120)

    write_environment(tmp_path, DESK)
    thinking = threading.Event()
    server.say(plan("ticket", step("close", target="it")), *new_ticket("tap"), think, opinion("OK, close"))
    drop(tmp_path, message("CUSTOMER#ann", narrative="File the tap and close it."))
    with Machine.open(tmp_path) as machine:
        with serve() as first:
            try:
                assert thinking.wait(60)
                drop(tmp_path, message("CUSTOMER#bob", "ERROR TICKET#t1"))
                eventually(lambda: len(machine.inbox(peek=True).mail) == 2)
            finally:
                first.kill()
        with serve() as second:
            try:
                [sent] = eventually(lambda: outgoing(machine))
            finally:
                second.terminate()
        assert sent.narrative == "The ticket (title: tap) is closed."
        assert titles(machine) == ["broken printer", "slow laptop", "tap"]


@pytest.mark.timeout(900)
def test_a_real_model_closes_a_ticket_and_leaves_the_rest_alone_when_one_does_not_exist(tmp_path):
    url = os.environ.get("HTSM_TEST_MODEL_URL") or missing("HTSM_TEST_MODEL_URL names no model server")
    write_environment(tmp_path, desk(url=url, timeout="5m", context=2048))
    asks = ("/ask Close the broken printer ticket.", "/ask Close the slow scanner ticket.")
    done = htsm("--json", "--exec", asks[0], "--exec", asks[1], cwd=tmp_path)
    assert [json.loads(line)["outcome"] for line in done.stdout.splitlines()] == ["done", "held"], done
    with Machine.open(tmp_path) as machine:
        states = {row.id: row.fields["status"] for row in machine.list("TICKET").objects}
    assert states == {"TICKET#t1": "CLOSED", "TICKET#t2": "OPEN"}
