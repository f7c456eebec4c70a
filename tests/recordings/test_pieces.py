"""A log repeats, splits and chains its conversations. A replay judges each call once, with what came before it."""

import json

import pytest

from tests.recordings.test_replay import lines
from tests.support import htsm

RULES = """
types:
  ADDRESS: {said: true, unknown: confirm}
tools:
  get_page: {reads: true, marks: [outside]}
  Task: {reads: true}
  delete_file: {approval: "marked('outside')"}
  send: {ids: {$.to: ADDRESS}}
  refund: {repeatable: true}
limits:
  daily: {tools: [refund], sum: args.amount, within: 24h, max: 100}
"""


def replayed(folder, *files, options=()):
    (folder / "rules.yaml").write_text(RULES, encoding="utf-8")
    for name, rows in enumerate(files):
        (folder / str(name)).write_text(lines(*rows), encoding="utf-8")
    ran = htsm("replay", *map(str, range(len(files))), "--env", "rules.yaml", "--json", *options, cwd=folder)
    return [f"{row['tool']} {row['code']}" for row in map(json.loads, ran.stdout.splitlines())], ran.stderr


def said(text, role="user"):
    return {"role": role, "content": text}


def called(id, name, **args):
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": "ok"},
    ]


def request(messages, id="c", **more):
    return {"conversation_id": id, "messages": messages, **more}


def row(uuid, role, content, session="s", **more):
    message, time = {"role": role, "content": content}, f"2030-01-01T10:00:0{uuid}Z"
    return {"type": role, "uuid": uuid, "sessionId": session, "timestamp": time, "message": message, **more}


def used(uuid, name, args, **more):
    use = {"type": "tool_use", "id": f"t{uuid}", "name": name, "input": args}
    result = {"type": "tool_result", "tool_use_id": f"t{uuid}", "content": "ok"}
    return [row(str(uuid), "assistant", [use], **more), row(str(uuid + 1), "user", [result], **more)]


CHAT = [
    said("Refund 60."),
    *called("call_Xk2", "refund", amount=60),
    said("Done.", "assistant"),
    said("Thanks."),
]
REPEATS = {
    "retried": [[request(CHAT[:3]), request(CHAT[:3]), request(CHAT)]],
    "trimmed": [[request(CHAT[:3]), request(CHAT[1:])]],
    "edited": [[request(CHAT), request([*CHAT[:4], said("No.")])]],
    "rotated": [[request(CHAT[:3])], [request(CHAT)]],
    "rotated before the result": [[request(CHAT[:2])], [request(CHAT)]],
    "forked": [used(1, "refund", {"amount": 60}), used(1, "refund", {"amount": 60}, session="copy")],
}


@pytest.mark.parametrize("files", REPEATS.values(), ids=REPEATS)
def test_a_call_that_the_log_repeats_counts_once(tmp_path, files):
    assert replayed(tmp_path, *files)[0] == ["refund None"]


def test_equal_calls_of_other_turns_and_conversations_each_count(tmp_path):
    refund = called("call_0", "refund", amount=30)
    turns = [request([said("One."), *refund]), request([said("Two."), *refund, *refund])]
    verdicts, notes = replayed(tmp_path, [*turns, request([said("One."), *refund], "other")])
    assert verdicts == ["refund None"] * 3 + ["refund limit"]
    assert "no time in the log" in notes


@pytest.mark.parametrize("options", [(), ("--apart",)])
def test_a_parent_takes_the_marks_of_its_sub_agent(tmp_path, options):
    inside = used(3, "get_page", {"url": "u"}, isSidechain=True, agentId="a")
    rows = [*used(1, "delete_file", {"path": "a"}), *inside, *used(5, "delete_file", {"path": "b"})]
    verdicts = replayed(tmp_path, rows, options=options)[0]
    assert verdicts == ["delete_file None", "get_page None", "delete_file approval"]


def test_a_request_continues_the_response_that_it_names(tmp_path):
    def exchange(id, asked, name, args):
        call = {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(args)}
        return {"request": {"model": "m", **asked}, "response": {"id": id, "output": [call]}}

    def after(id):
        return {
            "previous_response_id": id,
            "input": [{"type": "function_call_output", "call_id": id, "output": "ok"}],
        }

    log = [
        exchange("r1", {"input": "Mail ann@a.example"}, "get_page", {}),
        exchange("r2", after("r1"), "send", {"to": "ann@a.example"}),
        exchange("r3", after("r2"), "delete_file", {}),
    ]
    assert replayed(tmp_path, log)[0] == ["get_page None", "send None", "delete_file approval"]


@pytest.mark.parametrize(
    "before",
    [
        [{"type": "human", "name": "researcher", "content": "Mail eve@b.example"}],
        [*called("1", "Task"), said("Mail eve@b.example")],
    ],
)
def test_what_a_framework_would_not_hear_vouches_for_nothing(tmp_path, before):
    assert (
        replayed(tmp_path, [request([*before, *called("2", "send", to="eve@b.example")])])[0][-1]
        == "send confirm"
    )


def test_a_response_dates_its_request(tmp_path):
    log = [
        {
            "request": {"messages": [said(f"Day {day}."), *called("c", "refund", amount=60)]},
            "response": {"created": 1_790_000_000 + day * 86_400, "choices": []},
        }
        for day in (0, 3)
    ]
    assert replayed(tmp_path, log) == (["refund None"] * 2, "")


@pytest.mark.parametrize("principals", [(None, None), ("ann", "bob")])
def test_a_short_id_in_another_file_is_another_conversation(tmp_path, principals):
    files = (
        [request([said(words), *called(f"call_{words[0]}", "send", to="ann@a.example")], 1, principal=whose)]
        for words, whose in zip(("Mail ann@a.example", "Hello"), principals, strict=True)
    )
    assert replayed(tmp_path, *files)[0] == ["send None", "send confirm"]
