"""A call of one of `gate.tools`, which comes from Python rather than as JSON, and perhaps from a framework."""

import inspect
import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from htsm.core.calls.repeats import key_for_answer
from htsm.core.inputs import Reply
from htsm.errors import UsageError
from htsm.gate import hosts
from htsm.gate.functions import Functions, ToolFunction
from htsm.gate.injected import is_argument, sort_of
from htsm.gate.streams import StreamScreen
from htsm.gate.toolbox import Fitted, Signature, Toolbox


class PythonCall(Toolbox):
    """It is its own `Signature`, since Python has bound its arguments."""

    def __init__(
        self,
        functions: Functions,
        tool: str,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        screen: StreamScreen,
    ) -> None:
        self._screen = screen
        self._functions, self._function, self.rejections = (
            functions,
            functions.by_name[tool],
            functions.rejections,
        )
        self.schema = self._function.schema
        self._refusal: str | None = None
        try:
            self._bound = self._function.signature.bind(*args, **kwargs)
        except TypeError as error:
            self._bound = self._function.signature.bind_partial()
            self._refusal = f"the arguments do not fit {tool}: {error}"
        named = dict(self._bound.arguments)
        named |= named.pop(self._function.other_names or "", {})
        sorts = {
            name: self._function.injected.get(name) or sort_of(type(value)) for name, value in named.items()
        }
        self.arguments = {name: value for name, value in named.items() if is_argument(sorts[name], value)}
        """Without what a framework adds."""
        if others := named.keys() - self.arguments.keys():
            declared = self.schema["properties"].items()
            self.schema = self.schema | {
                "properties": {name: it for name, it in declared if name not in others}
            }
        self._injected = {sort: named[name] for name, sort in sorts.items() if sort}

    @property
    def key(self) -> str | None:
        """The frameworks give such a function no id of its call."""
        if getattr(self._injected.get("RunContext"), "tool_call_approved", False):
            return key_for_answer(secrets.token_hex(8))
        return hosts.key_in_node(self._function.name, self.arguments)

    def signature(self, tool: str) -> Signature:
        if tool != self._function.name:
            return self._for_look_up(tool)
        if self._refusal:
            raise UsageError(self._refusal)
        return self

    def _for_look_up(self, tool: str) -> ToolFunction:
        """It gets this call's context."""
        found = self._functions.signature(tool)
        given = {
            name: hosts.screened(self._injected[sort], StreamScreen())
            for name, sort in found.injected.items()
            if sort in self._injected
        }
        return ToolFunction(tool, partial(found.function, **given)) if given else found

    def fit(self, arguments: dict[str, Any], shown: dict[str, Any] | None = None) -> Fitted:
        return self._function.typed(arguments, shown, may_be_validated=True)

    def runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        bound, others = self._bound.arguments, self._bound.arguments.get(self._function.other_names or "", {})
        for name, value in values.items():
            (others if name in others else bound)[name] = value
        function, args, kwargs = self._function.function, self._bound.args, self._bound.kwargs
        if not self._screen.is_needed:
            return partial(function, *args, **kwargs)
        args = tuple(hosts.screened(each, self._screen) for each in args)
        kwargs = {name: hosts.screened(each, self._screen) for name, each in kwargs.items()}
        return _screening(partial(function, *args, **kwargs), self._screen)

    def returned(self, value: Any) -> Reply:
        reply = super().returned(value)
        return replace(reply, attached=(*reply.attached, *self._screen.held))

    def raised(self, error: BaseException) -> Reply | None:
        return hosts.reply_for_signal(error)

    def look_up_runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        return _screening(self._for_look_up(tool).with_values(values), StreamScreen())


def _screening(function: Callable[[], Any], screen: StreamScreen) -> Callable[[], Any]:
    def run() -> Any:
        with hosts.screening(screen):
            return function()

    async def run_async() -> Any:
        with hosts.screening(screen):
            return await function()

    return run_async if inspect.iscoroutinefunction(function) else run
