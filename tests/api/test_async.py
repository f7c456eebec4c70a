import asyncio
import contextlib
import functools
import inspect
import socket
import subprocess
import sys
import threading
from contextvars import ContextVar

import httpx2 as httpx
import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from htsm import ArgumentError, AsyncActor, AsyncMachine, HtsmError, Machine, UsageError
from htsm.api.actor import Actor, context_of
from htsm.journal.journal import Journal
from htsm.runtime import delivery
from tests.support import drop, message, outgoing, reads_all, write_environment

REQUEST = ContextVar("request", default=None)
POOL = ContextVar("pool", default=None)


def in_a_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), 120))

    return run


@pytest.fixture
def home(tmp_path):
    write_environment(tmp_path, {"inventory": {"TASK#t": {}}})
    return tmp_path


@pytest.mark.parametrize(("plain", "awaitable"), [(Actor, AsyncActor), (Machine, AsyncMachine)])
def test_it_has_the_same_methods_with_the_same_arguments(plain, awaitable):
    def methods(kind):
        found = inspect.getmembers(kind, inspect.isroutine)
        return {
            name: [(each.name, each.kind, each.default) for each in inspect.signature(it).parameters.values()]
            for name, it in found
            if not name.startswith("_")
        }

    assert methods(awaitable) == methods(plain)
    not_awaited = {
        name for name in methods(plain) if not inspect.iscoroutinefunction(getattr(awaitable, name))
    }
    assert not_awaited <= {"open", "acting", "on", "on_waiting", "batch"}


@in_a_loop
@reads_all
async def test_commands_answer_as_they_do_without_asyncio(home):
    desk = await asyncio.create_task(AsyncMachine.open(home))
    async with desk:
        model = desk.acting("model", "chat")
        held = await model.send("THE_CUSTOMER", "NOTIFY", "Hello.")
        assert (held.outcome, held.pointers) == ("held", ["THE_CUSTOMER"])
        assert "Wrote outbox" in (await model.mint("THE_CUSTOMER")).text
        assert (await model.approve(1)).code == "forbidden"
        assert (await desk.parse_input("/next Call back")).map["next_action"] == "Call back"
        assert "TASK#t" in await model.call_tool("list")
        with pytest.raises(ArgumentError):
            await desk.do(123, "UPDATE")
    assert [each.narrative for each in outgoing(desk)] == ["Hello."]
    assert (await desk.status()).code == (await desk.do("TASK#t", "PING")).code == "closed"


@in_a_loop
async def test_the_loop_runs_on_while_another_process_holds_the_lock(home):
    async with AsyncMachine.open(home) as desk:
        with Machine.open(home) as other, other.batch():
            desk.on("PING", name="ping")(lambda _: None)
            calls = [desk.do("TASK#t", "PING"), desk.next("Go"), desk.off("ping"), desk.tick()]
            waiting = [asyncio.create_task(call) for call in calls]
            await asyncio.sleep(0.2)
            assert not any(task.done() for task in waiting)
        assert all((await asyncio.gather(*waiting))[:2])


@in_a_loop
async def test_tasks_share_a_commit_and_each_gets_its_own_answer(home, monkeypatch):
    async with AsyncMachine.open(home) as desk:
        commits, commit = [], Journal._commit
        monkeypatch.setattr(Journal, "_commit", lambda self: commits.append(commit(self)))
        mints = [desk.mint("TASK", {"n": n}, new=True) for n in range(50)]
        *minted, refused, wrong = await asyncio.gather(
            *mints, desk.do("TASK#t", "no verb"), desk.mint(7), return_exceptions=True
        )
        assert (len(commits), refused.code, type(wrong)) == (1, "usage", ArgumentError)
        assert [(await desk.status(each.id)).fields["n"] for each in minted] == list(range(50))


@in_a_loop
async def test_a_cancelled_command_disturbs_no_other_and_its_key_makes_a_repeat_safe(home):
    async with AsyncMachine.open(home) as desk:
        with Machine.open(home) as other, other.batch():
            first, second = (asyncio.create_task(desk.mint("BUG", new=True, key=key)) for key in "ab")
            await asyncio.sleep(0.05)
            first.cancel()
        assert (await second).ok and (await desk.mint("BUG", new=True, key="a")).ok
        assert len((await desk.list("BUG")).objects) == 2


@in_a_loop
async def test_a_batch_that_is_undone_takes_no_other_tasks_work_with_it(home):
    async with AsyncMachine.open(home) as desk:
        began = asyncio.Event()

        async def outsider():
            await began.wait()
            return await desk.mint("THE_KEPT")

        other = asyncio.create_task(outsider())
        with pytest.raises(KeyError):
            async with desk.batch():
                began.set()
                assert all(await asyncio.gather(desk.mint("THE_LOST"), desk.send("ENVIRONMENT", "NOTIFY")))
                await asyncio.sleep(0.05)
                assert (await desk.status("THE_LOST")).ok and not other.done()
                raise KeyError
        assert (await other).ok and (await desk.status("THE_KEPT")).ok
        assert (await desk.status("THE_LOST")).code == "unknown" and outgoing(desk) == []


@in_a_loop
async def test_a_batch_commits_at_its_end_and_a_task_that_outlives_it_goes_on_alone(home):
    async with AsyncMachine.open(home) as desk:
        ended = asyncio.Event()

        async def later():
            await ended.wait()
            return await desk.mint("THE_LATER")

        async with desk.batch(), desk.batch():
            task = asyncio.create_task(later())
            await desk.send("ENVIRONMENT", "NOTIFY")
            assert outgoing(desk) == []
            for refused in (desk.tick, desk.close):
                with pytest.raises(HtsmError, match="inside a batch"):
                    await refused()
        assert len(outgoing(desk)) == 1
        ended.set()
        assert (await task).ok


@in_a_loop
async def test_a_task_that_is_cancelled_while_it_waits_for_a_batch_leaves_the_lock_free(home):
    async with AsyncMachine.open(home) as desk:
        with Machine.open(home) as other, other.batch(), pytest.raises(TimeoutError):
            async with asyncio.timeout(0.05), desk.batch():
                pytest.fail("two batches were open at once")
        assert (await desk.mint("THE_BUG")).ok


@in_a_loop
async def test_a_handler_sees_the_variables_of_its_registration_and_of_its_cause(home):
    seen = []
    async with AsyncMachine.open(home) as desk:

        async def register():
            POOL.set("pool")

            @desk.on("PING")
            async def on_the_loop(event):
                seen.append((event.changes["by"], REQUEST.get(), POOL.get(), asyncio.get_running_loop()))

        async def request(name):
            REQUEST.set(name)
            await desk.do("TASK#t", "PING", {"by": name})

        await asyncio.create_task(register())
        await asyncio.gather(request("ann"), request("bob"))
        drop(home, message("ENVIRONMENT", "PING TASK#t : by = mail"))
        REQUEST.set("ticker")
        await desk.tick(patience=None)
    loop = asyncio.get_running_loop()
    assert seen == [
        ("ann", "ann", "pool", loop),
        ("bob", "bob", "pool", loop),
        ("mail", "ticker", "pool", loop),
    ]


@in_a_loop
async def test_a_plain_handler_runs_off_the_loop_with_the_callers_variables(home):
    seen = []
    async with AsyncMachine.open(home) as desk:
        desk.on("PING", name="plain")(lambda _: seen.append((REQUEST.get(), threading.current_thread())))
        REQUEST.set("ann")
        await desk.do("TASK#t", "PING")
    ((request, thread),) = seen
    assert request == "ann" and thread is not threading.current_thread()


@in_a_loop
async def test_a_handler_may_use_its_machine_and_close_waits_for_it(home):
    async with AsyncMachine.open(home) as desk:

        @desk.on("PING")
        async def answer(event):
            await desk.tick(patience=None)
            with pytest.raises(UsageError, match="cannot close"):
                await desk.close()
            await asyncio.sleep(0.05)
            await desk.do(event.target, "UPDATE", {"answered": True})

        await desk.do("TASK#t", "PING")
    with Machine.open(home) as again:
        assert (again.status("TASK#t").fields, again.status().machine["warnings"]) == ({"answered": True}, [])


@pytest.mark.parametrize("error", [ConnectionError("shut"), SystemExit("shut")], ids=repr)
@in_a_loop
async def test_a_handler_that_raises_is_logged_and_waits_to_be_tried_again(home, caplog, error):
    async with AsyncMachine.open(home) as desk:

        @desk.on("PING")
        async def fail(_):
            raise error

        await desk.do("TASK#t", "PING")
        await desk.tick(patience=None)
        assert "shut" in (await desk.pending()).pending[0].detail
    assert type(error).__name__ in caplog.text


@pytest.mark.parametrize("ending", ["cancel", "stop", "close"])
@in_a_loop
async def test_serving_takes_mail_in_until_it_is_ended(home, ending):
    async with AsyncMachine.open(home) as desk:
        ticks = asyncio.Queue()
        serving = asyncio.create_task(desk.serve(ticks.put))
        drop(home, message("ENVIRONMENT", "UPDATE ORDER#o : n = 1"))
        while not (await ticks.get()).mail:
            pass
        serving.cancel() if ending == "cancel" else await getattr(desk, ending)()
        await asyncio.wait([serving])
        assert serving.cancelled() if ending == "cancel" else serving.result() is None
        assert context_of(desk).runtime.on_step is None


@in_a_loop
async def test_reads_and_handlers_get_a_thread_however_many_calls_are_waiting(home):
    async with AsyncMachine.open(home) as desk:
        with Machine.open(home) as other, other.batch():
            writers = []
            for _ in range(40):
                writers += map(asyncio.create_task, (desk.do("TASK#t", "UPDATE"), desk.scratch("A note")))
                await asyncio.sleep(0.001)
            assert (await desk.status("TASK#t")).version == 1
        assert all(await asyncio.gather(*writers))

        go = asyncio.Event()

        @desk.on("PING")
        async def note(_):
            await go.wait()
            await desk.plan("Answer")

        await desk.do("TASK#t", "PING")
        ticks = asyncio.gather(*(desk.tick(patience=None) for _ in range(40)))
        await asyncio.sleep(0.1)
        go.set()
        await ticks
        assert len((await desk.plan()).entries) == 1


@in_a_loop
async def test_a_slow_folder_delays_only_the_command_that_has_mail_for_it(home, monkeypatch):
    go, write = threading.Event(), delivery.write
    monkeypatch.setattr(delivery, "write", lambda *given: go.wait(60) and write(*given))
    async with AsyncMachine.open(home) as desk:
        send, mint = map(asyncio.create_task, (desk.send("ENVIRONMENT", "NOTIFY"), desk.mint("THE_BUG")))
        assert (await mint).ok and not send.done()
        go.set()
        assert (await send).path


@pytest.mark.parametrize("how", ["outlives", "fails"])
@in_a_loop
async def test_a_batch_inside_another_is_never_committed_in_part(home, how):
    async with AsyncMachine.open(home) as desk:
        begun, ended = asyncio.Event(), asyncio.Event()

        async def inner():
            async with desk.batch():
                await desk.mint("THE_FIRST")
                begun.set()
                if how == "fails":
                    raise UsageError("Something went wrong.")
                await ended.wait()
                await desk.mint("THE_SECOND")

        with pytest.raises(HtsmError, match=r"both were undone|none of it was committed"):
            async with desk.batch():
                task = asyncio.create_task(inner())
                await begun.wait()
        ended.set()
        with pytest.raises(UsageError):
            await task
        assert (await desk.mint("THE_BUG")).ok and len((await desk.list()).objects) == 2


@in_a_loop
async def test_the_variables_of_a_request_that_ticked_do_not_linger(home):
    async with AsyncMachine.open(home) as desk:
        seen = asyncio.Queue()

        @desk.on("PING")
        async def note(_):
            await seen.put(REQUEST.get())

        async def request():
            REQUEST.set("ann")
            await desk.tick()

        serving = asyncio.create_task(desk.serve())
        await asyncio.create_task(request())
        with pytest.raises(UsageError, match="already"):
            await desk.serve()
        drop(home, message("ENVIRONMENT", "PING TASK#t"))
        assert await seen.get() is None
    await serving


@in_a_loop
async def test_serving_can_be_cancelled_while_its_callback_waits(home):
    async with AsyncMachine.open(home) as desk:
        called = asyncio.Event()
        serving = asyncio.create_task(desk.serve(lambda _: called.set() or asyncio.Event().wait()))
        await called.wait()
        serving.cancel()
        await asyncio.wait([serving])
        assert serving.cancelled()


LEFT_SERVING = """
import asyncio, htsm
async def main():
    desk, ticked = await htsm.AsyncMachine.open("."), asyncio.Event()
    asyncio.create_task(desk.serve(lambda _: ticked.set()))
    await ticked.wait()
asyncio.new_event_loop().run_until_complete(main())
"""


def test_a_process_can_exit_while_its_machine_is_being_served(home):
    assert subprocess.run([sys.executable, "-c", LEFT_SERVING], cwd=home, timeout=60).returncode == 0


def test_a_machine_can_outlive_the_loop_that_opened_it(home):
    desk, seen = asyncio.run(AsyncMachine.open(home)), []

    @desk.on("PING")
    async def note(_):
        seen.append(asyncio.get_running_loop())

    async def use():
        async with desk:
            await desk.do("TASK#t", "PING")
        return asyncio.get_running_loop()

    assert seen == [asyncio.run(use())]


@in_a_loop
async def test_in_an_asgi_application_a_handler_uses_the_applications_own_connection(home):
    """The bank is a socket that the application connects to once. Streams work only on the loop that made them."""
    paid = asyncio.Queue()

    async def bank(reader, writer):
        async for line in reader:
            paid.put_nowait(line.decode().split())
            writer.write(b"receipt-" + line.split()[0] + b"\n")
        writer.close()

    @contextlib.asynccontextmanager
    async def lifespan(_):
        reader, writer = await asyncio.open_connection(*bank_server.sockets[0].getsockname())
        async with AsyncMachine.open(home) as desk:

            @desk.on("MINT", kind="BILL")
            async def pay(event):
                writer.write(f"{event.fields['who']} {REQUEST.get()}\n".encode())
                await desk.do(event.target, "UPDATE", {"receipt": (await reader.readline()).decode().strip()})

            serving = asyncio.create_task(desk.serve())
            yield {"desk": desk}
        await serving
        writer.close()

    async def order(request):
        who = request.path_params["who"]
        REQUEST.set(f"request-of-{who}")
        return JSONResponse((await request.state.desk.mint("BILL", {"who": who}, new=True)).as_json())

    app = Starlette(routes=[Route("/{who}", order, methods=["POST"])], lifespan=lifespan)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    names = [f"c{n}" for n in range(40)]
    async with await asyncio.start_server(bank, "127.0.0.1", 0) as bank_server:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            running = asyncio.create_task(server.serve([listener]))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as client:
                answers = await asyncio.gather(*(client.post(f"/{who}") for who in names))
            payments = [await paid.get() for _ in names]
            server.should_exit = True
            await running
    assert sorted(payments) == sorted([who, f"request-of-{who}"] for who in names)
    with Machine.open(home) as desk:
        receipts = [desk.status(answer.json()["id"]).fields["receipt"] for answer in answers]
    assert receipts == [f"receipt-{who}" for who in names]
