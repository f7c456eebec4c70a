import contextlib
import json
import subprocess
import sys

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters

from htsm import Machine
from htsm.api.actor import context_of
from htsm.cli import main
from htsm.hooks.quick import HARMLESS
from htsm.mcp.server import build
from tests.continuity.conftest import HOLD, has_ended
from tests.support import HTSM, drop, eventually, htsm, message, outgoing, write_environment

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


def over_stdio(home, env=None, **options):
    return Client(StdioServerParameters(command=HTSM, args=["mcp"], cwd=home, env=env), **options)


@contextlib.asynccontextmanager
async def in_process(machine):
    async with Client(build(context_of(machine.acting("model")))) as client:
        yield client


async def text_of(client, tool, error=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == error, result.content
    return result.content[0].text


async def test_an_agent_and_an_operator_in_another_process_share_a_machine(tmp_path):
    write_environment(tmp_path, {})
    async with over_stdio(tmp_path) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert {"mint", "send", "status", "rehydrate", "wait_for_mail"} <= names
        assert not {"approve", "deny", "route", "continue", "retry"} & names

        held = await text_of(client, "send", id="THE_CUSTOMER", action="NOTIFY", narrative="Grüße 👋")
        assert held.startswith("Held as 1")
        released = htsm(
            "--exec", "/route CUSTOMER#a crm", "--exec", "/bind THE_CUSTOMER CUSTOMER#a", cwd=tmp_path
        )
        assert released.returncode == 0
        await text_of(client, "approve", error=True, n=1)

        async with anyio.create_task_group() as group:
            command = [HTSM, *(f"--exec=/mint NEW_BUG --new n={n}" for n in range(30))]
            group.start_soon(lambda: anyio.run_process(command, cwd=tmp_path))
            for n in range(30):
                group.start_soon(
                    lambda n=n: text_of(client, "mint", name="NEW_TASK", new=True, fields={"n": n})
                )
        assert (await text_of(client, "list", limit=100)).count("inventory") == 60

    with Machine.open(tmp_path) as desk:
        (sent,) = outgoing(desk, "crm")
        assert (sent.by, sent.narrative) == ("model", "Grüße 👋")


async def test_a_waiting_agent_is_woken_by_mail_and_holds_up_nothing(tmp_path):
    write_environment(tmp_path, {})
    heard = []
    async with over_stdio(tmp_path, mode="legacy") as client:

        async def wait():
            heard.append(await text_of(client, "wait_for_mail", seconds=200))

        assert "No mail came" in await text_of(client, "wait_for_mail", seconds=0)
        async with anyio.create_task_group() as group:
            group.start_soon(wait)
            await text_of(client, "mint", name="NEW_TASK")
            assert not heard
            drop(tmp_path, message("CUSTOMER#a", narrative="Any news?"))
        assert "Any news?" in heard[0]

        # A wait that is given up must not take the next message, and mail flows with no call at all.
        with anyio.move_on_after(0.3):
            await wait()
        await text_of(client, "status")
        drop(tmp_path, message("CUSTOMER#a", narrative="Hello?"), "second.md")
        eventually(lambda: not (tmp_path / "inbox/second.md").exists())
        await anyio.sleep(0.3)
        assert "Hello?" in await text_of(client, "inbox")


@pytest.mark.parametrize("arguments", [{"seconds": -1}, {"seconds": "soon"}, {"seconds": "nan"}, {"for": 1}])
async def test_a_wrong_wait_is_refused_at_once(make_machine, arguments):
    async with in_process(make_machine()) as client:
        assert "a number from 0 to 600" in await text_of(client, "wait_for_mail", error=True, **arguments)


async def test_the_surfaces_are_resources(make_machine):
    desk = make_machine()
    async with in_process(desk) as client:

        async def read(name):
            return (await client.read_resource(f"htsm://{name}")).contents[0].text

        listed = (await client.list_resources()).resources
        assert {it.name for it in listed} == {
            "map",
            "scratch",
            "evidence",
            "plan",
            "system",
            "handoff",
            "output",
        }
        assert [await read(it.name) for it in listed] == [""] * 6 + ["No output."]
        await text_of(client, "map", part="objective", text="Ship the parser")
        assert "Ship the parser" in await read("map")
        with pytest.raises(MCPError, match="htsm://map"):
            await read("../state-machine-environment.json")


async def test_tools_that_claim_to_only_read_write_nothing(make_machine):
    desk = make_machine()
    task = desk.mint("NEW_TASK").id
    last = desk.log(limit=1).entries[0].n
    async with in_process(desk) as client:
        tools = (await client.list_tools()).tools
        assert all(len(tool.description.encode()) < 2000 for tool in tools)
        reading = [tool for tool in tools if tool.annotations and tool.annotations.read_only_hint]
        for tool in reading:
            await text_of(client, tool.name, **dict.fromkeys(tool.input_schema["required"], task))
    assert reading and desk.log(limit=1).entries[0].n == last


async def test_a_check_cannot_read_or_write_the_protocols_streams(tmp_path):
    script = "import sys; print('read', len(sys.stdin.read())); sys.exit(1)"
    write_environment(tmp_path, {"config": {"checks": {"tests": [sys.executable, "-c", script]}}})
    async with over_stdio(tmp_path) as client:
        assert "read 0" in await text_of(client, "verify", error=True, check="tests")
        assert "[failed]" in await text_of(client, "evidence")


async def test_a_send_that_is_retried_with_its_key_goes_once(make_machine):
    desk = make_machine({"routes": {"CUSTOMER#a": "crm"}})
    async with in_process(desk) as client:
        for _ in range(2):
            await text_of(client, "send", id="CUSTOMER#a", action="NOTIFY", key="first")
    assert len(outgoing(desk, "crm")) == 1


def test_the_server_ends_with_its_input_and_keeps_standard_output_for_the_protocol(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path / "project"))
    run = htsm("mcp", cwd=tmp_path, stdin="not JSON\n")
    assert run.returncode == 0 and "Created MACHINE#" in run.stderr
    assert all(json.loads(line)["jsonrpc"] for line in run.stdout.splitlines())
    assert (tmp_path / "project/.htsm").exists() and not (tmp_path / ".htsm").exists()


def test_without_the_extra_it_says_how_to_install_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert main(["mcp", "--home", str(tmp_path)]) == 1
    assert 'pip install ".[mcp]"' in capsys.readouterr().err and not list(tmp_path.iterdir())


async def test_the_continuity_tools_are_a_small_set_whose_annotations_match_what_hooks_allow(tmp_path):
    write_environment(tmp_path, {"config": {"checks": {"lint": ["ruff"]}}})
    async with over_stdio(tmp_path, env={"HTSM_TOOLS": "continuity"}) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert "no tool mint" in await text_of(client, "mint", error=True, name="NEW_TASK")
    assert len(json.dumps([[name, it.description, it.input_schema] for name, it in tools.items()])) < 4500
    assert "lint" in json.dumps(tools["verify"].input_schema)
    hints = {name: tool.annotations for name, tool in tools.items()}
    assert {
        name for name, it in hints.items() if not (it.destructive_hint or it.open_world_hint)
    } == HARMLESS - {"compact"}
    assert tools.keys() - HARMLESS == {"verify"}


async def test_each_call_runs_in_the_session_that_a_hook_gave_it(make_machine):
    async with in_process(make_machine()) as client:
        await text_of(client, "compact", force=True, _caller={"session": "a"})
        await text_of(client, "plan", error=True, text="Step", _caller={"session": "a"})
        for caller in ({"session": "b", "folder": "\0"}, {"session": ""}, None, 5):
            await text_of(client, "plan", text="Step", _caller=caller)


async def test_a_long_call_reports_progress(make_machine, monkeypatch):
    monkeypatch.setattr("htsm.mcp.tools._PROGRESS_SECONDS", 0.01)
    heard = []
    async with in_process(make_machine()) as client, anyio.create_task_group() as group:

        async def hear(progress, *_):
            heard.append(progress)
            if len(heard) == 3:
                group.cancel_scope.cancel()

        await client.call_tool("wait_for_mail", {"seconds": 60}, progress_callback=hear)
    assert heard[:3] == sorted(set(heard))[:3] and len(heard) >= 3


@pytest.mark.parametrize("sign", ["another call", "a long time"])
async def test_a_wait_that_may_have_been_dropped_leaves_its_mail_unread(make_machine, monkeypatch, sign):
    desk = make_machine()
    monkeypatch.setattr("htsm.mcp.waiting._SURELY_AWAITED", 0.1 if sign == "a long time" else 600)
    async with in_process(desk) as client:
        async with anyio.create_task_group() as group:
            group.start_soon(lambda: text_of(client, "wait_for_mail", seconds=60))
            await anyio.sleep(0.3)
            if sign == "another call":
                await text_of(client, "status")
            drop(desk.home, message("CUSTOMER#a", narrative="Any news?"))
            desk.tick()
        assert "Any news?" in await text_of(client, "wait_for_mail", seconds=0)
        assert await text_of(client, "inbox") == "No unread mail."


@pytest.mark.skipif(sys.platform == "win32", reason="the check holds a POSIX lock")
@pytest.mark.parametrize("ending", ["cancelled", "hung up", "terminated"])
def test_a_check_ends_with_its_call_or_its_server(tmp_path, ending):
    write_environment(tmp_path, {"config": {"checks": {"slow": [sys.executable, "-c", HOLD]}}})
    with subprocess.Popen(
        [HTSM, "mcp"], cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:

        def tell(method, id=None, **params):
            line = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})
            server.stdin.write(json.dumps(line).encode() + b"\n")
            server.stdin.flush()

        tell(
            "initialize",
            1,
            protocolVersion="2025-06-18",
            capabilities={},
            clientInfo={"name": "t", "version": "1"},
        )
        server.stdout.readline()
        tell("notifications/initialized")
        tell("tools/call", 2, name="verify", arguments={"check": "slow"})
        eventually((tmp_path / "began").exists)
        if ending == "cancelled":
            tell("notifications/cancelled", requestId=2)
        else:
            (server.stdin.close if ending == "hung up" else server.terminate)()
        assert has_ended(tmp_path)
        server.stdin.close()
        server.wait(30)
