"""An OpenTelemetry span for each call through the gate, if that API is installed. No span holds an argument."""

import contextlib
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from htsm.gate.answers import Answer
from htsm.gate.protocol import Proposal

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer


@cache
def _api() -> Any:
    is_installed = find_spec("opentelemetry") and find_spec("opentelemetry.trace")
    return import_module("opentelemetry.trace") if is_installed else None


def _tracer() -> "Tracer | None":
    """None until the program has set a provider, since a span that goes nowhere still takes time."""
    provider = _api() and _api().get_tracer_provider()
    return (
        None
        if provider is None or isinstance(provider, _api().ProxyTracerProvider)
        else provider.get_tracer("htsm")
    )


@contextlib.contextmanager
def span(call: Proposal) -> Iterator[Callable[[Answer], Answer]]:
    """Gives a function that notes the call's result on the span, and returns that result."""
    tracer = _tracer()
    if tracer is None:
        yield lambda result: result
        return
    from opentelemetry.trace import StatusCode

    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.tool,
        "gen_ai.conversation.id": call.thread,
    }
    attributes |= {"gen_ai.tool.call.id": call.key} if call.key else {}
    with tracer.start_as_current_span(
        f"execute_tool {call.tool}", attributes=attributes, record_exception=False
    ) as current:

        def note(result: Answer) -> Answer:
            current.set_attributes(
                {"htsm.outcome": result.outcome, "htsm.code": result.code or "", "htsm.rules": result.rules}
            )
            if result.outcome == "failed":
                current.set_attribute("error.type", result.code or "")
                current.set_status(StatusCode.ERROR)
            return result

        yield note
