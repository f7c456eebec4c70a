"""The Machine: an Actor with the operator's rights, which also opens, ticks, serves and closes."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from htsm.api import subscribing
from htsm.api.actor import Actor
from htsm.commands.context import Context
from htsm.commands.dispatch import check_session, check_thread
from htsm.core.inputs import Subscribe
from htsm.core.registers import Subscription
from htsm.errors import ArgumentError, HtsmError, UsageError, require_type, wrong_type
from htsm.runtime.clock import Clock
from htsm.runtime.handlers import Handler
from htsm.runtime.home import StrPath, find_home
from htsm.runtime.runtime import Runtime
from htsm.runtime.serving import ServeLoop
from htsm.runtime.tick import Tick

if TYPE_CHECKING:
    from htsm.api.gate import Gate

H = TypeVar("H", bound=Handler)


class Machine(Actor):
    """A machine, driven as its operator. Get one from `Machine.open`.

    Its methods wait for the disk, and it is safe to share between threads. With asyncio, use `AsyncMachine`.
    """

    def __init__(self, runtime: Runtime) -> None:
        if not isinstance(runtime, Runtime):
            raise ArgumentError('A Machine is opened, not made. Use Machine.open("FOLDER").')
        super().__init__(Context(runtime))
        self._runtime = runtime
        self._serving = ServeLoop(runtime)

    @classmethod
    def open(
        cls,
        home: StrPath | None = None,
        *,
        env: StrPath | None = None,
        id: str | None = None,
        journal: str | None = None,
        clock: Clock | None = None,
    ) -> Self:
        """Open the machine in a folder, creating it if there is none.

        Args:
            home: The folder. By default that of `env`, else $HTSM_HOME, else the nearest machine upward.
            env: The environment file, if it is not the one in the folder.
            id: The identity for a new machine, such as MACHINE#desk01. One that exists must have it.
            journal: A `postgresql://` URL, to be one replica of the machine there. By default $HTSM_JOURNAL.
                An empty string means the journal in the folder.
            clock: Where the time comes from. Tests pass a `FakeClock`.

        Raises:
            HtsmError: The folder, its environment file or its journal cannot be used.
        """
        for name, path in (("home", home), ("env", env)):
            require_type(path, str | os.PathLike | None, f"The argument {name} of open()", "a path")
        require_type(id, str | None, "The argument id of open()", "a string")
        if not isinstance(journal, str | None):
            # Its value is left out, since it may hold a password.
            raise ArgumentError("The argument journal of open() must be a URL, as a string.")
        if clock is not None and (isinstance(clock, type) or not callable(getattr(clock, "now", None))):
            raise wrong_type(clock, "The argument clock of open()", "an object with now(), like FakeClock()")
        return cls(Runtime(find_home(home, env, journal), id, clock=clock))

    def acting(
        self,
        role: Literal["operator", "model"] = "operator",
        thread: str | None = None,
        *,
        session: str | None = None,
    ) -> Actor:
        """The same commands in another role, thread or session.

        Args:
            role: Whose rights to use.
            thread: The conversation whose names to use. A model that is given one is shown no other's mail.
            session: One agent's context. Each has its own phase, unread mail, retry keys and queue of held work.
        """
        if role not in ("operator", "model"):
            raise UsageError(f"There is no role {role!r} to act in. Use operator or model.")
        if thread is not None:
            require_type(thread, str, "The argument thread of acting()", "a string")
            check_thread(thread)
        if session is not None:
            require_type(session, str, "The argument session of acting()", "a string")
            check_session(session)
        return Actor(self._context.acting(role, thread, session=session))

    def gate(
        self,
        tools: "Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]]",
        *,
        thread: str = "main",
        principal: str | None = None,
        rejections: tuple[type[Exception], ...] = (),
        wait: float = 0.0,
        context: "Mapping[str, Any] | None" = None,
    ) -> "Gate":
        """Put this machine's rules in front of your own functions, for one conversation.

        Args:
            tools: The functions, plain or async: a list, or a dict by name.
            thread: The conversation. A later gate for the same thread goes on from where this one stops.
            principal: Whom the conversation is with, for rules and `read`. A thread's is set once.
            rejections: The exceptions, besides ToolError, by which a tool says that nothing happened.
                After any other, the outcome of a write is unknown.
            wait: How many seconds a call waits for an approval, before it answers `held`.
            context: Your own facts, such as the agent's tier. Rules see them, and they are stored with each call.

        Raises:
            UsageError: The thread has another principal.
        """
        from htsm.api.gate import Gate
        from htsm.gate.link import LocalLink

        return Gate(LocalLink(self._runtime), tools, thread, principal, rejections, wait, context)

    def on(
        self, verb: str = "*", *, name: str | None = None, kind: str | None = None, state: str | None = None
    ) -> Callable[[H], H]:
        """Decorate a handler: a function that gets an `Event`, at least once, after each matching action.

        Args:
            verb: Only actions with this verb. A timer's verb is AFTER.
            name: By default the function's. It is stored, so calls that arise while no process has the
                handler wait for one that does.
            kind: Only actions on objects of this kind.
            state: Only actions that put an object in this state.
        """
        return self._registering(subscribing.subscription(verb, name, kind, state), name)

    def on_waiting(self, *, name: str | None = None) -> Callable[[H], H]:
        """Decorate a handler that is called, at least once, whenever something begins to wait for the operator.

        Its `Event` has the verb WAITING, and the fields `n`, `kind`, `thread` and `summary`.

        Args:
            name: By default the function's. It is stored, as for `on`.
        """
        return self._registering(subscribing.to_waiting(name), name)

    def _registering(self, wanted: Subscription, name: str | None) -> Callable[[H], H]:
        def register(function: H) -> H:
            known_as = subscribing.handler_name(self._runtime.handlers, function, name)
            subscribing.subscribe(self._context, known_as, wanted)
            self._runtime.handlers.add(known_as, function)
            return function

        return register

    def off(self, name: str) -> None:
        """Remove a handler for good, with the calls that wait for it.

        Args:
            name: The handler's name.

        Raises:
            HtsmError: No handler has that name.
        """
        require_type(name, str, "The argument of off()", "the handler's name")
        self._runtime.handlers.remove(name)
        outcome = self._context.submit(Subscribe(name)).outcome
        if outcome.verdict != "done":
            raise HtsmError(outcome.text, outcome.code)

    def batch(self) -> AbstractContextManager[None]:
        """Commit the commands of a `with` block as one transaction, and deliver their mail afterwards.

        Nothing is durable until the block ends; an exception undoes all of it. Other writers wait meanwhile.
        """
        return self._runtime.batch()

    def tick(self, *, patience: float | None = 1.0) -> Tick:
        """Take in waiting mail, fire due timers, deliver, and run due handlers.

        Args:
            patience: Return once a handler has run for this many seconds, and let it go on. None waits
                until it ends.
        """
        require_type(patience, Real | None, "The argument patience of tick()", "a number of seconds")
        tick = self._runtime.drain()
        self._runtime.handlers.wait(patience)
        return tick

    def serve(self, on_tick: Callable[[Tick], None] | None = None) -> None:
        """Watch the inbox and keep ticking, until `stop` or `close` is called.

        Args:
            on_tick: Called after each tick.
        """
        check_on_tick(on_tick)
        self._serving.run(on_tick)

    def stop(self) -> None:
        """Make `serve` return, even if it has yet to begin."""
        self._serving.stop()

    def close(self) -> None:
        """Stop serving, let handlers make the calls that are due, and close the journal."""
        if self._runtime.handlers.is_calling:
            raise closed_by_handler()
        if self._runtime.holds_lock:
            raise closed_in_batch()
        self._serving.stop(wait=True)
        self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def check_on_tick(on_tick: object) -> None:
    if on_tick is not None and not callable(on_tick):
        raise wrong_type(on_tick, "The argument of serve()", "a function that takes a Tick")


def closed_in_batch() -> UsageError:
    return UsageError("A machine cannot close inside a batch. Close it after the block.")


def closed_by_handler() -> UsageError:
    return UsageError("A handler cannot close its machine, or its call would be made again. Use stop().")
