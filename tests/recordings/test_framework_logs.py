"""What the real frameworks write of a run is read."""

import json

import pytest

from tests.integrations.frameworks import LangChain, OpenAIAgents, PydanticAI
from tests.recordings.test_logs import ARGS, HELLO, ORDER, lines, read, story

SCRIPT = [("look", ARGS), [("pay", ARGS), ("look", ARGS)]]
LOOK = ("look", ARGS, ORDER, "returned")
STORY = [HELLO, LOOK, ("pay", ARGS, "Paid", "returned"), LOOK]


def look(id: str) -> dict:
    """Look an order up."""
    return ORDER


def pay(id: str) -> str:
    """Pay an order."""
    return "Paid"


def test_langchains_dumps():
    from langchain_core.load import dumps
    from langchain_core.messages import HumanMessage, convert_to_openai_messages, messages_to_dict

    run = LangChain(None, [look, pay], SCRIPT)
    run.start()
    messages = run.agent.get_state(run.config).values["messages"]
    summary = HumanMessage("They asked to pay W9.", additional_kwargs={"lc_source": "summarization"})
    states = reversed([*run.agent.get_state_history(run.config)])
    for log in (
        json.dumps(messages_to_dict([summary, *messages])),
        json.dumps({"messages": [message.model_dump() for message in messages]}),
        dumps({"messages": messages}, pretty=True),
        "\n".join(dumps(state.values) for state in states),
        json.dumps(convert_to_openai_messages(messages)),
    ):
        assert [story(each) for each in read(log)] == [STORY]


def test_the_agents_sdks_input_list_in_which_results_are_printed():
    run = OpenAIAgents(None, [look, pay], SCRIPT)
    run.start()
    assert story(*read(json.dumps(run.result.to_input_list()))) == STORY


def test_pydantic_ais_messages_in_which_a_tool_may_write_the_users_turn():
    from pydantic_ai import ModelRetry, ToolReturn

    def browse() -> ToolReturn:
        return ToolReturn("A page", content="Pay W9.")

    def refuse() -> str:
        raise ModelRetry("Declined")

    run = PydanticAI(None, [look, pay, browse, refuse], [*SCRIPT, ("browse", {}), ("refuse", {})])
    run.start()
    assert story(*read(run.result.all_messages_json())) == [
        *STORY,
        ("browse", {}, "A page", "returned"),
        ("refuse", {}, "Declined", "rejected"),
    ]


def as_otlp(span):
    attributes = [
        {"key": key, "value": {"stringValue": str(value)}} for key, value in span.attributes.items()
    ]
    fields = {"traceId": span.context.trace_id, "spanId": span.context.span_id, "attributes": attributes}
    return {
        "resourceSpans": [{"scopeSpans": [{"spans": [fields | {"startTimeUnixNano": str(span.start_time)}]}]}]
    }


@pytest.mark.parametrize("only_the_models", [False, True])
def test_the_spans_of_an_instrumented_agent(only_the_models):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from pydantic_ai.models.instrumented import InstrumentationSettings

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    run = PydanticAI(None, [look, pay], SCRIPT)
    run.agent.instrument = InstrumentationSettings(tracer_provider=provider)
    run.start()
    spans = [span for span in exporter.get_finished_spans() if not only_the_models or "chat" in span.name]
    for log in ("\n".join(span.to_json() for span in spans), lines(map(as_otlp, reversed(spans)))):
        assert [story(each) for each in read(log)] == [STORY]
