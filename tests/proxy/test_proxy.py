"""The installed proxy between the SDK's client and real servers."""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from htsm.runtime.clock import SystemClock
from tests.gate.shop import environment, open_desk, refund_of
from tests.support import HTSM, ROOT, eventually, htsm, needs

ENVIRONMENT = environment(lambda it: it["tools"]["refund"]["rules"].pop("in_time"))
ENVIRONMENT["tools"] |= {name: {"safe_to_show": True} for name in ("shop://*", "prompts/greet")}
VARIABLES = os.environ | {
    "SHOP_HOURS": "9 to 5",
    "PYTHONPATH": os.pathsep.join([str(ROOT / "src"), str(ROOT)]),
}


class Bench:
    def __init__(self, folder):
        self.ledger = folder / "ledger"
        self.ledger.touch()
        self.desk = open_desk(folder / "desk", ENVIRONMENT, clock=SystemClock())
        self.command = [sys.executable, "-m", "tests.proxy.server", str(self.ledger)]
        self.upstream = ["--", *self.command]

    def client(self, *options, mode="auto"):
        words = ["proxy", "--home", str(self.desk.home), "--principal", "mia", *options, *self.upstream]
        return Client(StdioServerParameters(command=HTSM, args=words, env=VARIABLES), mode=mode)

    @property
    def ran(self):
        return self.ledger.read_text(encoding="utf-8").splitlines()

    def pending(self):
        return self.desk.pending().pending


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(params=["stdio", "http"])
def bench(request, tmp_path):
    bench = Bench(tmp_path)
    with bench.desk, contextlib.ExitStack() as stack:
        if request.param == "http":
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            server = stack.enter_context(subprocess.Popen([*bench.command, str(port)], env=VARIABLES))
            stack.callback(server.kill)
            eventually(lambda: is_listening(port))
            bench.upstream = ["--url", f"http://127.0.0.1:{port}/mcp"]
        yield bench


over_stdio = pytest.mark.parametrize("bench", ["stdio"], indirect=True)
in_both_eras = pytest.mark.parametrize("mode", ["auto", "legacy"])


def words(result):
    return result.is_error, result.content[0].text


@in_both_eras
def test_the_client_sees_the_same_server_with_the_rules_in_front(bench, mode):
    async def look(client):
        return [
            client.instructions,
            (await client.list_tools()).tools,
            await client.read_resource("shop://hours"),
            await client.get_prompt("greet", {"name": "Mia"}),
            await client.call_tool("get_order", {"order_id": "#W25"}),
            await client.call_tool("search", {"text": "#W2"}),
            await client.call_tool("refund", refund_of(13, "#W25")),
        ]

    async def main():
        direct = StdioServerParameters(command=sys.executable, args=bench.command[1:], env=VARIABLES)
        async with Client(direct, mode=mode) as plain, bench.client(mode=mode) as client:
            assert await look(client) == await look(plain)
            assert words(await client.call_tool("refund", refund_of(900))) == (
                True,
                "Refused: The customer paid 250.5.",
            )
            assert (
                "CARD c0 is not known" in words(await client.call_tool("refund", refund_of(card_id="c0")))[1]
            )
            foreign, absent = [
                words(await client.call_tool("get_order", {"order_id": id})) for id in ("#W77", "#W78")
            ]
            hidden, none = [await client.call_tool("search", {"text": text}) for text in ("#W77", "#W78")]
            assert hidden == none
            assert foreign == (True, absent[1].replace("#W78", "#W77"))
            for arguments in (refund_of("40"), refund_of() | {"Order_ID": "#W77"}):
                assert words(await client.call_tool("refund", arguments))[1].startswith("Not run: ")
            both = await asyncio.gather(*(client.call_tool("refund", refund_of(n)) for n in (1, 2)))
            assert sorted(result.is_error for result in both) == [False, True]

    asyncio.run(main())
    assert len(bench.ran) == 1 and bench.pending() == []


@over_stdio
def test_a_held_call_sends_progress_until_it_is_approved_or_its_time_is_up(bench):
    async def main():
        heard = []

        async def progress(_done, _total, message):
            heard.append(message)
            if len(heard) == 1:
                bench.desk.approve(1)

        async with bench.client("--wait", "1s") as client:
            assert (
                "waits for a person's approval" in words(await client.call_tool("refund", refund_of(200)))[1]
            )
            assert not (await client.call_tool("refund", refund_of(200), progress_callback=progress)).is_error
            assert heard == ["Waiting for a person to answer request 1.", "Paying."]

    asyncio.run(main())
    assert bench.ran == ["refund #W23 200"]


@in_both_eras
def test_a_server_that_dies_in_mid_write_leaves_the_outcome_unknown(bench, mode):
    async def main():
        async with bench.client(mode=mode) as client:
            return words(await client.call_tool("refund", refund_of(66)))

    is_error, text = asyncio.run(main())
    assert is_error and "nobody knows how it ended" in text
    assert [row.kind for row in bench.pending()] == ["outcome"] and bench.ran == ["refund #W23 66"]


@in_both_eras
def test_a_cancellation_reaches_the_server_and_leaves_the_outcome_unknown(bench, mode):
    async def main():
        async with bench.client(mode=mode) as client:
            call = asyncio.create_task(client.call_tool("refund", refund_of(77)))
            await asyncio.to_thread(eventually, lambda: bench.ran)
            call.cancel()
            await asyncio.to_thread(eventually, lambda: "cancelled" in bench.ran and bench.pending())
            assert "Do not repeat it" in words(await client.call_tool("refund", refund_of(5)))[1]

    asyncio.run(main())


@over_stdio
def test_each_connection_is_a_new_thread_unless_one_is_named(bench):
    async def main(*options):
        async with bench.client(*options) as client:
            await client.call_tool("get_order", {"order_id": "#W23"})

    for options in ((), (), ("--thread", "chat")):
        asyncio.run(main(*options))
    threads = [entry.thread for entry in bench.desk.log().entries if entry.kind == "result"]
    assert len(set(threads)) == 3 and threads[-1] == "chat"


@over_stdio
def test_no_line_gets_a_call_past_the_gate_and_none_runs_after_the_client_has_left(bench):
    def call(amount, **more):
        return {
            "jsonrpc": "2.0",
            "method": "tools/call",
            "params": {"name": "refund", "arguments": refund_of(amount)},
        } | more

    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    lines = [
        {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        [call(1, id=1)], call(2), call(2, id=None), call(900, id=3), call(200, id=4),
        {"jsonrpc": "2.0", "id": 5, "method": "ping"},
    ]  # fmt: skip
    text = "".join(f"{json.dumps(line)}\n" for line in lines) + "not json\n"
    ran = htsm("proxy", "--principal", "mia", *bench.upstream, cwd=bench.desk.home, stdin=text, env=VARIABLES)
    answers = [json.loads(line) for line in ran.stdout.splitlines()]
    assert ran.returncode == 0 and sorted(str(answer["id"]) for answer in answers) == [
        "0",
        "3",
        "5",
        "None",
        "None",
    ]
    assert bench.ran == [] and [row.kind for row in bench.pending()] == ["approval"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["proxy"], 2, "Name one MCP server"),
        (["proxy", "--url", "shop"], 2, "not a URL"),
        (["proxy", "--wait", "soon", "--", "x"], 2, "not a duration"),
        (["proxy", "--", "no-such-program"], 1, "no-such-program cannot be started"),
        (["draft", "--", sys.executable, "-c", "pass"], 1, "did not list its tools"),
    ],
)
def test_a_mistake_gets_its_cause(tmp_path, arguments, status, cause):
    ran = htsm(*arguments, cwd=tmp_path)
    assert ran.returncode == status and cause in ran.stderr and "Traceback" not in ran.stderr


def test_a_draft_from_the_servers_list_of_tools(bench):
    draft = json.loads(htsm("draft", *bench.upstream, cwd=bench.desk.home, env=VARIABLES).stdout)
    assert draft["tools"]["get_order"]["reads"] and draft["tools"]["get_order"]["learn"]["$"] == "ORDER"
    assert draft["tools"]["refund"]["ids"] == {"$.order_id": "ORDER", "$.card_id": "CARD"}
    assert draft["tools"]["search"]["learn"] == {"$..order_id": "ORDER", "$..card_id": "CARD"}


def test_a_server_that_answers_in_prose(tmp_path):
    def git(*words):
        author = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
        return subprocess.check_output([needs("git"), *author, *words], cwd=tmp_path, text=True).strip()

    git("init", "-q")
    git("commit", "-qm", "First", "--allow-empty")
    first = git("rev-parse", "HEAD")
    tools = {
        "git_log": {"reads": True, "learn": {"$": "COMMIT"}},
        "git_checkout": {"ids": {"$.branch_name": "COMMIT"}},
    }
    content = {
        "types": {"COMMIT": {"pattern": "[0-9a-f]{40}"}},
        "tools": tools,
        "config": {"tools": {"unlisted": "refuse"}},
    }
    open_desk(tmp_path / "desk", content).close()
    command = ["proxy", "--home", str(tmp_path / "desk"), "--", sys.executable, "-m", "mcp_server_git"]

    async def main():
        async with Client(StdioServerParameters(command=HTSM, args=command)) as client:

            async def call(tool, **arguments):
                return words(await client.call_tool(tool, {"repo_path": str(tmp_path), **arguments}))

            assert "is not known" in (await call("git_checkout", branch_name=first))[1]
            assert first in (await call("git_log"))[1]
            assert f"It has seen {first}" in (await call("git_checkout", branch_name=first[:-1] + "x"))[1]
            assert await call("git_reset") == (True, "Not run: git_reset may not be used here.")
            assert not (await call("git_checkout", branch_name=first))[0]

    asyncio.run(main())
    assert git("branch", "--show-current") == ""
