"""OpenTelemetry's GenAI spans, as OTLP's JSON or as the SDK prints them. They may come in any order."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from htsm.core.calls.storing import parsed
from htsm.recordings.logs.conversation import (
    Answered,
    Called,
    Event,
    LeftOut,
    NotUnderstood,
    Recorded,
    Said,
    time_in,
)
from htsm.recordings.logs.messages import events_of
from htsm.recordings.logs.parts import answered

_ARGUMENTS = ("gen_ai.tool.call.arguments", "tool_arguments")
_RESULTS = ("gen_ai.tool.call.result", "tool_response")
_EMPTY_SPAN = LeftOut("calls whose span holds neither arguments nor a result")
_NO_CONTENT = (
    "its spans of tools do not hold their arguments (gen_ai.tool.call.arguments). "
    "Have your instrumentation record content."
)


class _Span(NamedTuple):
    at: float | None
    parent: str
    conversation: str | None
    principal: str | None
    is_tool: bool
    messages: list[list[Event]]


def _plain(value: Any) -> Any:
    """An attribute's value, out of OTLP's wrappers."""
    match value:
        case {"arrayValue": dict(array)}:
            return [_plain(item) for item in array.get("values", ())]
        case {"kvlistValue": dict(pairs)}:
            return _attributes(pairs.get("values"))
        case {"intValue": digits}:
            return parsed(digits)
    return next(iter(value.values()), None) if isinstance(value, dict) else value


def _attributes(listed: Any) -> dict[str, Any]:
    if isinstance(listed, dict):
        return listed
    return {str(pair.get("key")): _plain(pair.get("value")) for pair in _objects(listed)}


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _first(fields: dict[str, Any], *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _of_tool(span: dict[str, Any], attributes: dict[str, Any]) -> list[list[Event]]:
    arguments, result = _first(attributes, *_ARGUMENTS), _first(attributes, *_RESULTS)
    if arguments is None and result is None:
        return []
    status = _attributes(span.get("status"))
    is_error = "error.type" in attributes or _first(status, "code", "status_code") in (
        2,
        "STATUS_CODE_ERROR",
        "ERROR",
    )
    if is_error and result is None:
        result = _first(status, "message", "description") or attributes.get("error.type")
    return [[Called(None, attributes.get("gen_ai.tool.name"), arguments), answered(None, result, is_error)]]


def _of_model(attributes: dict[str, Any]) -> list[list[Event]]:
    lists = [parsed(attributes.get(f"gen_ai.{side}.messages")) or [] for side in ("input", "output")]
    if not all(isinstance(each, list) for each in lists):
        raise NotUnderstood("a span's messages are cut short. Raise the limit on the length of attributes.")
    # Only the first choice of an answer is acted on.
    return [events_of(message) for message in (*lists[0], *lists[1][:1])]


class Spans:
    """A conversation is the traces that share a `gen_ai.conversation.id`, or else one trace."""

    def __init__(self) -> None:
        self._traces: defaultdict[str, dict[str, _Span]] = defaultdict(dict)

    def takes(self, row: dict[str, Any], _: str | int) -> bool:
        if "resourceSpans" in row:
            scopes = (
                scope for each in _objects(row["resourceSpans"]) for scope in _objects(each.get("scopeSpans"))
            )
            spans = [span for scope in scopes for span in _objects(scope.get("spans"))]
        elif "attributes" in row and _first(row | _attributes(row.get("context")), "traceId", "trace_id"):
            spans = [row | _attributes(row.get("context"))]
        else:
            return False
        for span in spans:
            self._add(span)
        return True

    def _add(self, span: dict[str, Any]) -> None:
        attributes, nanoseconds = _attributes(span.get("attributes")), str(span.get("startTimeUnixNano"))
        is_tool = (
            attributes.get("gen_ai.operation.name") == "execute_tool" or "gen_ai.tool.name" in attributes
        )
        trace, principal = (
            self._traces[str(_first(span, "traceId", "trace_id"))],
            _first(attributes, "user.id", "enduser.id"),
        )
        trace[str(_first(span, "spanId", "span_id") or len(trace))] = _Span(
            int(nanoseconds) / 1e9
            if nanoseconds.isdecimal()
            else time_in({"timestamp": span.get("start_time")}),
            str(_first(span, "parentSpanId", "parent_id")),
            str(attributes.get("gen_ai.conversation.id") or "") or None,
            None if principal is None else str(principal),
            is_tool,
            _of_tool(span, attributes) if is_tool else _of_model(attributes),
        )

    def conversations(self) -> Iterator[Recorded]:
        grouped: defaultdict[str, list[_Span]] = defaultdict(list)
        for trace, spans in self._traces.items():
            in_order = sorted(spans.values(), key=lambda span: span.at or 0)
            id = next((span.conversation for span in in_order if span.conversation), trace)
            grouped[id] += [
                _without_words(span) if _is_inside_a_tool(span, spans) else span for span in in_order
            ]
        for id, members in grouped.items():
            yield _conversation(id, sorted(members, key=lambda span: span.at or 0))


def _is_inside_a_tool(span: _Span, trace: dict[str, _Span]) -> bool:
    for _ in trace:
        if span.parent not in trace:
            break
        if (span := trace[span.parent]).is_tool:
            return True
    return False


def _without_words(span: _Span) -> _Span:
    """What a sub-agent is told comes from a model."""
    return span._replace(
        messages=[[each for each in events if not isinstance(each, Said)] for events in span.messages]
    )


def _conversation(id: str, spans: list[_Span]) -> Recorded:
    conversation = Recorded(id, next((span.principal for span in spans if span.principal), None))
    tools = [span for span in spans if span.is_tool]
    has_tools = any(span.messages for span in tools)
    taken: Counter[bytes] = Counter()
    for span in spans:
        # Each request to the model has the whole history again.
        here: Counter[bytes] = Counter()
        for events in span.messages:
            new = []
            for event in events:
                key = msgspec.json.encode(
                    event._replace(arguments=parsed(event.arguments)) if isinstance(event, Called) else event
                )
                here[key] += 1
                is_elsewhere = has_tools and isinstance(event, Called | Answered)
                if span.is_tool or (here[key] > taken[key] and not is_elsewhere):
                    new.append(event)
            conversation.add(new, span.at)
        taken |= here
    if tools and not conversation.calls:
        raise NotUnderstood(_NO_CONTENT)
    conversation.add([_EMPTY_SPAN for span in tools if has_tools and not span.messages])
    return conversation
