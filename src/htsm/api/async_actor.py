"""The AsyncActor: Actor's own methods, made awaitable."""

import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from msgspec.structs import replace

from htsm.api.actor import Actor, ActorBase
from htsm.api.callbacks import Callbacks
from htsm.api.workers import Workers
from htsm.commands.context import Context, R
from htsm.commands.spec import Command
from htsm.commands.table import spec_of

P = ParamSpec("P")
T = TypeVar("T")
_Method = Callable[Concatenate[Any, P], T]
_AsyncMethod = Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]


def _command(method: _Method[P, T]) -> _AsyncMethod[P, T]:
    """For a method that only builds a command and returns `self.run(command)`, which here is awaitable."""

    @wraps(method)
    async def awaitable(self: "AsyncActor", /, *args: P.args, **kwargs: P.kwargs) -> T:
        running: Any = method(self, *args, **kwargs)
        result: T = await running
        return result

    return awaitable


def _on_a_thread(method: _Method[P, T]) -> _AsyncMethod[P, T]:
    """For any other method: a plain Actor runs it, off the loop."""

    @wraps(method)
    async def awaitable(self: "AsyncActor", /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self._cancellable() as context:
            return await self._workers.call(partial(method, Actor(context), *args, **kwargs))

    return awaitable


class AsyncActor(ActorBase):
    """A machine's commands, in one role and thread, for asyncio. Get one from `AsyncMachine.acting`.

    Cancelling a command stops the waiting, but the command may still take effect. Give it a `key`, so that
    it can be repeated safely. A check that is running is ended.
    """

    def __init__(self, context: Context, workers: Workers, callbacks: Callbacks) -> None:
        super().__init__(context)
        self._workers, self._callbacks = workers, callbacks

    def _for_caller(self) -> Context:
        """This actor's context, set to pass the calling task's variables on to the handlers that it sets off."""
        self._callbacks.follow_loop()
        return replace(self._context, on_decided=partial(self._callbacks.remember, copy_context()))

    @contextmanager
    def _cancellable(self) -> Iterator[Context]:
        """The caller's context, in which a check ends as soon as the caller stops waiting."""
        cancelled = threading.Event()
        try:
            yield replace(self._for_caller(), cancelled=cancelled)
        finally:
            cancelled.set()

    async def run(self, command: Command[R]) -> R:
        """Run a command that is already parsed, as each command's own method does.

        Args:
            command: The command's record.
        """
        if spec_of(command).name != "verify":
            return await self._workers.execute(self._for_caller(), command)
        with self._cancellable() as context:
            return await self._workers.execute(context, command)

    parse_input = _on_a_thread(Actor.parse_input)
    tools = _on_a_thread(Actor.tools)
    call_tool = _on_a_thread(Actor.call_tool)

    mint = _command(Actor.mint)
    do = _command(Actor.do)
    bind = _command(Actor.bind)
    route = _command(Actor.route)
    concept = _command(Actor.concept)
    spawn = _command(Actor.spawn)
    send = _command(Actor.send)
    approve = _command(Actor.approve)
    revoke = _command(Actor.revoke)
    deny = _command(Actor.deny)
    retry = _command(Actor.retry)
    dismiss = _command(Actor.dismiss)
    resolve = _command(Actor.resolve)
    ask = _command(Actor.ask)
    inbox = _command(Actor.inbox)
    pending = _command(Actor.pending)
    status = _command(Actor.status)
    list = _command(Actor.list)
    env = _command(Actor.env)
    log = _command(Actor.log)
    why = _command(Actor.why)
    threads = _command(Actor.threads)
    conversation = _command(Actor.conversation)
    limits = _command(Actor.limits)
    calls = _command(Actor.calls)
    names = _command(Actor.names)
    lifecycle = _command(Actor.lifecycle)
    peers = _command(Actor.peers)
    help = _command(Actor.help)
    map = _command(Actor.map)
    subgoal = _command(Actor.subgoal)
    next = _command(Actor.next)
    checkpoint = _command(Actor.checkpoint)
    finish = _command(Actor.finish)
    scratch = _command(Actor.scratch)
    plan = _command(Actor.plan)
    system = _command(Actor.system)
    evidence = _command(Actor.evidence)
    verify = _command(Actor.verify)
    output = _command(Actor.output)
    audit = _command(Actor.audit)
    cut = _command(Actor.cut)
    compact = _command(Actor.compact)
    rehydrate = _command(Actor.rehydrate)
    reorient = _command(Actor.reorient)
    continue_ = _command(Actor.continue_)
