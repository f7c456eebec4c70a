import contextlib
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from htsm import Machine
from htsm.service import bounds, server
from tests.service.desk import NAMES, RULES, ask, call_of, dial, refund, token_for
from tests.support import message, write_environment

MIB = 1 << 20


def begin_with(args):
    return b'{"call": {"thread": "chat", "tool": "refund", "args": %s}}' % args


BAD = {
    "empty": (b"", 400, "truncated"),
    "no JSON": (b"<xml/>", 400, "malformed"),
    "no UTF-8": (begin_with(b'{"a": "\xff"}'), 400, "cannot be read"),
    "half a character": (begin_with(b'{"a": "\\ud800"}'), 400, "cannot be read"),
    "a wrong type": (begin_with(b"[]"), 400, "call.args"),
    "a misspelt field": (json.dumps({"call": call_of(contxt={})}), 400, "contxt"),
    "a thread of two lines": (json.dumps({"call": call_of(thread="a\nb")}), 400, "one short line"),
    "a large context": (json.dumps({"call": call_of(context={"a": "x" * 20_000})}), 400, "context"),
    "deep": (begin_with(b'{"a": %s}' % (b"[" * 200 + b"]" * 200)), 400, "nest"),
    "very deep": (begin_with(b'{"a": %s}' % (b"[" * 100_000 + b"]" * 100_000)), 400, "nested"),
    "large": (b" " * (4 * MIB + 1), 413, "4,194,304 bytes"),
    "large, in chunks": ([b" " * MIB] * 5, 413, "4,194,304 bytes"),
}


def test_a_bad_body_gets_its_cause_and_changes_nothing(desk):
    head = desk.runtime.head
    for name, (body, status, cause) in BAD.items():
        answer = desk.ask("/v1/calls/begin", body)
        assert (name, answer.status) == (name, status) and cause in answer.json["text"], answer
    large = message(NAMES["sender"], narrative="x" * MIB)
    assert [desk.ask("/v1/mail", it, "sender").status for it in (b"\xff\0", "Hi", "{}", large)] == [
        400,
        400,
        400,
        413,
    ]
    assert desk.ask("/v1/commands/approve", {"n": "x"}, "operator").status == 400
    assert desk.runtime.head == head


def test_arguments_are_checked_against_the_schema_that_comes_with_them(desk):
    schema = {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"maximum": 50}}}
    steps = [desk.ask("/v1/calls/begin", {"call": call_of(it, schema=schema)}).json for it in (60, 40)]
    assert (steps[0]["verdict"]["code"], steps[1]["next"]) == ("bad_arguments", "run")


def test_a_caller_over_its_rate_is_refused_and_no_other_is(serve, monkeypatch):
    desk = serve(rate=3)
    monkeypatch.setattr(bounds, "time", type("Still", (), {"monotonic": lambda: 0.0}))
    assert [desk.ask("/v1/rules").status for _ in range(4)] == [200, 200, 200, 429]
    assert desk.ask("/metrics", role="operator").status == 200


def head_of(token, size):
    headers = f"Host: x\r\nAuthorization: Bearer {token}\r\nContent-Length: {size}"
    return f"POST /v1/calls/begin HTTP/1.1\r\n{headers}\r\n\r\n"


def test_slow_clients_hold_up_nobody(desk, stack):
    token = desk.tokens["app"]
    for start in ("", "POST /v1/ca", head_of(token, 100) + "{", head_of(token, MIB) + "{") * 40:
        stack.enter_context(dial(desk.url)).sendall(start.encode())
    assert desk.connect(timeout=20).gate([refund]).call("refund", {"order": "o1", "amount": 5}).ok


def test_a_slow_client_is_dropped_in_the_end(desk, monkeypatch):
    monkeypatch.setattr(bounds, "BODY_SECONDS", 0.05)
    with dial(desk.url) as client:
        client.sendall(head_of(desk.tokens["app"], 100).encode())
        assert client.recv(100).startswith(b"HTTP/1.1 408")
    monkeypatch.setattr(server, "QUIET_SECONDS", 0.05)
    with dial(desk.url) as client, contextlib.suppress(ConnectionResetError):
        client.sendall(b"POST /v1/ca")
        assert client.recv(100) == b""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak of memory from /proc")
def test_a_flood_of_large_bodies_stays_under_a_cap_on_memory(tmp_path, start):
    write_environment(tmp_path, RULES)
    with Machine.open(tmp_path) as machine:
        token = token_for(machine, "app")
    service = start(tmp_path)
    swelling = begin_with(b'{"a": [%s{}]}' % (b"{}," * (MIB + MIB // 4)))[:-1]
    floods = [([b" " * MIB] * 60, token), ([b" " * MIB] * 60, None), *[(swelling, token)] * 8] * 3
    with ThreadPoolExecutor(len(floods)) as pool:
        statuses = set(pool.map(lambda each: ask(service.url, "/v1/calls/begin", *each).status, floods))
    assert {400, 401} <= statuses <= {400, 401, 413, 429}
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())[1]
    assert (
        int(peak) < 300 << 10
        and ask(service.url, "/v1/calls/begin", {"call": call_of()}, token).status == 200
    )


def test_the_figures_count_calls_and_hold_nobodys_words(desk):
    gate = desk.connect().gate([refund], thread="private-chat", principal="private-person")
    for tool, amount in (("refund", 5), ("refund", 500), ("private-tool", 1)):
        gate.call(tool, {"order": "private-order", "amount": amount})
    desk.ask("/private-path", role="operator")
    text = desk.ask("/metrics").body.decode()
    assert 'htsm_calls_total{code="approval",outcome="held"} 1.0' in text and "htsm_waiting 1.0" in text
    assert "private" not in text and "NaN" not in text
