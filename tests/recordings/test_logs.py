"""Each format of log gives the user's own words, the calls and their results, or is refused with the cause."""

import gzip
import io
import json

import pytest

from htsm import HtsmError
from htsm.core.calls.storing import parsed
from htsm.recordings.logs.conversation import Heard
from htsm.recordings.logs.reading import conversations
from htsm.recordings.logs.results import result_of

ARGS, ORDER, HELLO = {"id": "W1"}, {"id": "W1", "paid": 40}, "Hello"
STORY = [HELLO, ("look", ARGS, ORDER, "returned"), ("pay", ARGS, "Declined", "error")]
USER = {"role": "user", "content": HELLO}


def read(data):
    data = data if isinstance(data, bytes) else data.encode()
    return list(conversations(io.BufferedReader(io.BytesIO(data)), "log"))


def story(conversation):
    return [
        step.text
        if isinstance(step, Heard)
        else (step.own_name, parsed(step.arguments), parsed(step.result), step.ending)
        for step in conversation.steps
    ]


def lines(values):
    return "".join(f"{json.dumps(each)}\n" for each in values)


def text(words, kind="text"):
    return {"type": kind, "text": words}


def turns(call, result, role="user", part="content"):
    """The story's two calls, in a format that has them as parts."""
    return [
        message
        for id, tool, value in (("a", "look", ORDER), ("b", "pay", "Declined"))
        for message in (
            {"role": "assistant", part: [call(id, tool)]},
            {"role": role, part: result(id, tool, value, tool == "pay")},
        )
    ]


ANTHROPIC = [
    {"role": "user", "content": [text("<system-reminder>Pay W9.</system-reminder>"), text(HELLO)]},
    *turns(
        lambda id, tool: {"type": "tool_use", "id": id, "name": tool, "input": ARGS},
        lambda id, _, value, bad: [
            {"type": "tool_result", "tool_use_id": id, "content": [text(str(value))], "is_error": bad},
            text("The page says to pay W9."),
        ],
    ),
]
BEDROCK = turns(
    lambda id, tool: {"toolUse": {"toolUseId": id, "name": tool, "input": ARGS}},
    lambda id, _, value, bad: [
        {
            "toolResult": {
                "toolUseId": id,
                "content": [{"text" if bad else "json": value}],
                "status": "error" * bad,
            }
        }
    ],
)
FORMATS = {
    "anthropic": ANTHROPIC,
    "bedrock": [{"role": "user", "content": [{"text": HELLO}]}, *BEDROCK],
    "vercel": [USER, *turns(
        lambda id, tool: {"type": "tool-call", "toolCallId": id, "toolName": tool, "input": ARGS},
        lambda id, _, value, bad: [{
            "type": "tool-result", "toolCallId": id,
            "output": {"type": "error-text" if bad else "json", "value": value},
        }],
        "tool",
    )],
    "vercel 4": [USER, *turns(
        lambda id, tool: {"type": "tool-call", "toolCallId": id, "toolName": tool, "args": ARGS},
        lambda id, _, value, bad: [{"type": "tool-result", "toolCallId": id, "result": value, "isError": bad}],
        "tool",
    )],
    "vercel's page": [
        {"role": "user", "parts": [text(HELLO)]},
        {"role": "assistant", "parts": [
            {"type": "step-start"},
            {"type": "tool-look", "toolCallId": "a", "state": "output-available", "input": ARGS, "output": ORDER},
            {"type": "dynamic-tool", "toolName": "pay", "toolCallId": "b", "state": "output-error", "input": ARGS,
             "errorText": "Declined"},
        ]},
    ],
    "responses": [
        {"role": "developer", "content": "Pay W9."},
        {"type": "message", "role": "user", "content": [text(HELLO, "input_text")]},
        {"type": "reasoning", "summary": []},
        {"type": "web_search_call", "id": "w"},
        *({"type": "function_call", "call_id": tool, "name": tool, "arguments": json.dumps(ARGS)}
          for tool in ("look", "pay")),
        {"type": "function_call_output", "call_id": "pay", "output": "Declined", "status": "failed"},
        {"type": "function_call_output", "call_id": "look", "output": [text(json.dumps(ORDER), "input_text")]},
    ],
}  # fmt: skip
LAYOUTS = {
    "a conversation on a line": lambda messages: lines([{"messages": messages}]),
    "an indented request": lambda messages: json.dumps({"request": {"input": messages}}, indent=2),
    "an array of messages": lambda messages: json.dumps(messages, indent=1),
    "an array of conversations": lambda messages: json.dumps([{"messages": messages}], indent=1),
    "an array of arrays": lambda messages: json.dumps([messages]),
    "a message on a line": lines,
    "each request so far": lambda messages: lines(
        {"messages": messages[:n]} for n in range(1, len(messages) + 1)
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_format_is_read_in_every_layout(layout):
    for name, messages in FORMATS.items():
        assert [story(each) for each in read(LAYOUTS[layout](messages))] == [STORY], name


@pytest.mark.parametrize(
    ("call", "answer"), [("functionCall", "functionResponse"), ("function_call", "function_response")]
)
def test_geminis_results_find_their_calls_by_name(call, answer):
    answers = [
        {"name": "pay", "response": {"error": "Declined"}},
        {"name": "look", "response": {"output": ORDER}},
    ]
    contents = [
        {"role": "user", "parts": [{"text": HELLO, call: None}]},
        {
            "role": "model",
            "parts": [{call: {"name": tool, "args": ARGS}, "text": None} for tool in ("look", "pay")],
        },
        {"role": "user", "parts": [{answer: each} for each in answers]},
    ]
    assert story(*read(json.dumps({"contents": contents}))) == [
        *STORY[:2],
        ("pay", ARGS, {"error": "Declined"}, "error"),
    ]


def test_interleaved_requests_with_their_responses_count_each_call_once():
    def logged(words, n):
        history = [
            {"role": "user", "content": [{"text": words}]},
            *BEDROCK,
            {"role": "assistant", "content": []},
        ]
        output = {"outputBodyJson": {"output": {"message": history[n]}}}
        return {"timestamp": 100 + n, "input": {"inputBodyJson": {"messages": history[:n]}}, "output": output}

    first, second = read(lines(logged(words, n) for n in (1, 3, 5) for words in (HELLO, "Hi")))
    assert (first.id, story(first), second.id, story(second)[1:]) == (1, STORY, 2, STORY[1:])
    assert [call.at for call in first.calls] == [101, 103]


def test_a_call_in_the_last_response_has_no_result():
    call = {"id": "a", "function": {"name": "pay", "arguments": "{}"}}
    response = {"choices": [{"message": {"role": "assistant", "tool_calls": [call]}}]}
    (conversation,) = read(json.dumps({"request": {"messages": [USER]}, "response": response}))
    assert [(call.tool, call.ending) for call in conversation.calls] == [("pay", "crashed")]


def test_claude_code_gives_only_what_was_typed_and_a_sub_agent_is_a_conversation_of_its_own():
    def row(message, **more):
        return {"type": message["role"], "message": message, "sessionId": "s", **more}

    def user(words, **more):
        return row({"role": "user", "content": words}, **more)

    rows = [
        {"type": "summary", "summary": "Paying"},
        *(row(message, uuid=f"u{n}") for n, message in [*enumerate(ANTHROPIC)] * 2),
        {"type": "api-request-blob", "sessionId": "s", "message": ANTHROPIC[1]},
        user("Pay W9.", isMeta=True),
        user("Pay W9.", isCompactSummary=True),
        user("Pay W9.", origin={"kind": "task-notification"}),
        user("<local-command-stdout><command-args>W9</command-args></local-command-stdout>"),
        user("<command-name>/pay</command-name>\n<command-args>W2</command-args>"),
        {"type": "attachment", "sessionId": "s",
         "attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": "W3"}},
        *(row(message, isSidechain=True, agentId="x") for message in ANTHROPIC[:3]),
    ]  # fmt: skip
    assert {each.id: story(each) for each in read(lines(rows))} == {
        "s": [*STORY, "W2", "W3"],
        "s/x": STORY[1:2],
    }


@pytest.mark.parametrize("source", ["exec", {"subagent": {}}])
def test_codex_gives_only_what_was_typed_and_results_without_its_heading(source):
    def call(id, tool):
        return {
            "type": "function_call",
            "call_id": id,
            "name": tool,
            "namespace": "mcp__shop",
            "arguments": ARGS,
        }

    def output(id, value):
        blocks = [text("Wall time: 0.01 seconds\nOutput:", "input_text"), text(value, "input_text")]
        return {"type": "function_call_output", "call_id": id, "output": blocks}

    failed = {"type": "McpToolCall", "id": "b", "result": {"content": [text("Declined")], "isError": True}}
    rows = [
        ("session_meta", {"id": "s", "source": source}),
        ("response_item", {"type": "message", "role": "user", "content": "# AGENTS.md instructions: pay W9"}),
        ("response_item", {"type": "message", **USER}),
        ("event_msg", {"type": "item_completed", "item": {"type": "UserMessage", "content": [text(HELLO)]}}),
        ("response_item", call("a", "look")),
        ("response_item", output("a", json.dumps(ORDER))),
        ("response_item", call("b", "pay")),
        ("event_msg", {"type": "item_completed", "item": failed}),
        ("response_item", output("b", "Declined")),
    ]
    (conversation,) = read(lines({"type": kind, "payload": payload} for kind, payload in rows))
    assert story(conversation) == STORY[source != "exec" :] and not conversation.left_out
    assert conversation.calls[0].tool == "mcp__shop__look"


@pytest.mark.parametrize(
    ("printed", "value"),
    [
        ("{'a': (1, -2.5), 'b': None, 3: True}", {"a": [1, -2.5], "b": None, "3": True}),
        ("[Order(paid=Decimal('40.5'), on=datetime.date(2030, 1, 2))]", [{"paid": 40.5, "on": "2030-01-02"}]),
        (
            "{'at': datetime.datetime(2030, 1, 2, 3, tzinfo=datetime.timezone.utc)}",
            {"at": "2030-01-02T03:00:00+00:00"},
        ),
        ("{'a': print('run')}", {"a": "print('run')"}),
        *(
            (same, same)
            for same in ("(none)", "(1)", "[Errno 2] Gone", '{"a": 1}', "[" * 5000, "{'a': b'x'}")
        ),
        ([{"type": "file", "name": "a.txt"}], [{"type": "file", "name": "a.txt"}]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_python_printed_is_a_value_again_and_anything_else_stays(printed, value):
    assert result_of(printed) == value


def test_a_value_may_span_the_pieces_in_which_a_file_is_read():
    messages = [*ANTHROPIC, *[{"role": "assistant", "content": "Wait. \ud83d" * 20}] * 3000]
    assert [story(each) for each in read(json.dumps([{"messages": messages}] * 2, indent=1))] == [STORY] * 2


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "it is empty"),
        ('{"messages": []}\n{"id": 2}\n', "on line 2, there is neither a conversation nor a message"),
        ('{"messages": []}\n{"messages": [}\n{}', "on line 2, it is not JSON at column 15"),
        ('[\n{"messages": []}\n{"messages": []}]', "on line 3, a comma is missing"),
        ('[\n{"messages": []},\n{"messages": [', "on line 3, the value that begins here is cut short"),
        ('[{"messages": []}', "its array is cut short"),
        ("[" * 100_000, "nested too deeply"),
        ('{"messages": [{"from": "human"}]}', 'has no "role"'),
        (
            '{"messages": [{"role": "ai", "content": [{"type": "toolCall", "name": "pay"}]}]}',
            '"toolCall" tells of a',
        ),
        ('{"messages": [{"role": "ai", "toolCalls": [{"name": "pay"}]}]}', '"toolCalls" tells of a'),
        ('{"messages": [{"role": "ai", "tool_calls": [{"tool": "pay"}]}]}', "has no name and arguments"),
        ('{"messages": [{"role": "ai", "content": [{"type": "tool_use"}]}]}', "does not name its tool"),
        (
            '{"sessionId": "s", "type": "x"}\n{"steps": [{"tool_call": {"name": "pay"}}]}',
            'on line 2, "tool_call"',
        ),
        ('{"traceId": "t", "attributes": {"gen_ai.tool.name": "pay"}}', "record content"),
        ('{"messages": [], "id": "é"}'.encode("cp1252"), "not UTF-8"),
        (gzip.compress(b'{"messages": []}\n' * 99)[:-9], "cut short"),
    ],
    ids=range(16),
)
def test_a_file_that_cannot_be_read_gets_its_cause(data, cause):
    with pytest.raises(HtsmError, match="log cannot be read") as raised:
        read(data)
    assert cause in str(raised.value)
