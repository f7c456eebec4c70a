"""The public Machine: a thin facade over the runtime and the command table."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, Self, TypeVar

from htsm.api.continuity_methods import ContinuityMethods
from htsm.api.methods import CoreMethods, SpawnMethods, ToolMethods
from htsm.commands.context import Context, R, from_error
from htsm.commands.dispatch import check_thread, execute
from htsm.commands.parsing import parse_input
from htsm.commands.results import Result
from htsm.commands.spec import Command
from htsm.core.inputs import Subscribe
from htsm.core.registers import HANDLERS, Subscription
from htsm.errors import HtsmError, UsageError
from htsm.runtime.clock import Clock
from htsm.runtime.handlers import Handler
from htsm.runtime.home import StrPath, find_home
from htsm.runtime.runtime import Runtime, Tick
from htsm.runtime.serving import ServeLoop

_H = TypeVar("_H", bound=Handler)


class Actor(CoreMethods, ContinuityMethods, SpawnMethods, ToolMethods):
    """A machine's commands, in one role and thread. Get one from `Machine.acting`."""

    def __init__(self, context: Context) -> None:
        self._context = context

    @property
    def id(self) -> str:
        """The machine's identity."""
        return self._context.runtime.id

    @property
    def home(self) -> Path:
        return self._context.runtime.home.folder

    def run(self, command: Command[R]) -> R:
        return execute(self._context, command)

    def parse_input(self, raw: str) -> Result:
        """Run one line of the command language, as the prompt would."""
        try:
            return self.run(parse_input(raw))
        except UsageError as error:
            return from_error(Result, error)


class Machine(Actor):
    """A machine, driven as its operator. It is synchronous, and safe to share between threads."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(Context(runtime))
        self._runtime = runtime
        self._server = ServeLoop(runtime)

    @classmethod
    def open(
        cls,
        home: StrPath | None = None,
        *,
        env: StrPath | None = None,
        id: str | None = None,
        clock: Clock | None = None,
    ) -> Self:
        """Open the machine in a folder, creating it if there is none. Raises HtsmError if that fails."""
        return cls(Runtime(find_home(home, env), id, clock=clock))

    def acting(self, role: Literal["operator", "model"] = "operator", thread: str | None = None) -> Actor:
        """The same commands in another role or thread. A model given a thread is shown no other's mail."""
        if role not in ("operator", "model"):
            raise UsageError(f"There is no role {role!r} to act in. Use operator or model.")
        if thread is not None:
            check_thread(thread)
        return Actor(self._context.acting(role, thread))

    def on(
        self, verb: str = "*", *, name: str | None = None, kind: str | None = None, state: str | None = None
    ) -> Callable[[_H], _H]:
        """Decorate a handler, to be called at least once after each matching action has committed.

        `name` (by default the function's) is stored, so calls that arise while this process is away wait
        for it. `state` keeps to actions that put an object in that state. A timer's verb is `AFTER`.
        """

        if not isinstance(verb, str):
            raise UsageError('`on` makes a decorator, so it must be called: @machine.on("VERB").')

        def register(function: _H) -> _H:
            if name is None and (
                function.__name__ == "<lambda>" or function.__name__ in self._runtime.handlers
            ):
                raise UsageError(
                    f"A handler needs a name of its own, and {function.__name__} is not. Pass name=."
                )
            known_as, wanted = name or function.__name__, Subscription(verb.upper(), kind, state)
            with self._context.reading() as view:
                stored = (view.get(HANDLERS) or {}).get(known_as)
            if stored != wanted:
                self._context.submit(Subscribe(known_as, verb.upper(), kind, state))
            self._runtime.handlers.add(known_as, function)
            return function

        return register

    def off(self, name: str) -> None:
        """Remove a handler for good, with the calls that wait for it."""
        self._runtime.handlers.remove(name)
        outcome = self._context.submit(Subscribe(name)).outcome
        if outcome.verdict != "done":
            raise HtsmError(outcome.text, outcome.code)

    def batch(self) -> AbstractContextManager[None]:
        """Commit the commands made inside as one transaction, and deliver their mail afterwards.

        Nothing is durable until the block ends; an exception undoes all of it. Other writers wait meanwhile.
        """
        return self._runtime.batch()

    def tick(self, *, patience: float | None = 1.0) -> Tick:
        """Take in waiting mail, fire due timers, deliver, and run due handlers.

        It waits for a handler until that has run for `patience` seconds (None: until it ends), then lets it go on.
        """
        tick = self._runtime.drain()
        self._runtime.handlers.wait(patience)
        return tick

    def serve(self, on_tick: Callable[[Tick], None] | None = None) -> None:
        """Watch the inbox and keep ticking, until another thread or a handler calls `stop`."""
        self._server.run(on_tick)

    def stop(self) -> None:
        """Make `serve` return, even if it has yet to begin."""
        self._server.stop()

    def close(self) -> None:
        """Stop serving, let running handlers finish, and close the journal."""
        if self._runtime.handlers.is_calling:
            raise UsageError(
                "A handler cannot close its machine, or its call would be made again. Use stop()."
            )
        self._server.stop(wait=True)
        self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def context_of(actor: Actor) -> Context:
    """The inside of a machine, for htsm's own front ends."""
    return actor._context
