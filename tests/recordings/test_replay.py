import gzip
import json

import pytest

from tests.gate.shop import ENVIRONMENT, Shop, refund_of, write_environment
from tests.support import htsm

ORDER = Shop().orders["#W23"]
CALLS = [
    ("get_order", {"order_id": "#W23"}, json.dumps(ORDER)),
    ("refund", refund_of(card_id="c0"), "Error: no such card"),
    ("refund", refund_of(900), json.dumps(ORDER)),
    ("refund", refund_of(5), json.dumps(ORDER)),
    ("get_order", {"order_id": "#W77"}, json.dumps(Shop().orders["#W77"])),
    ("wipe", "{not json", "Error: bad"),
]
VERDICTS = [
    ("done", None, []), ("refused", "unknown", []), ("refused", "rule", ["amount"]), ("refused", "rule", ["once"]),
    ("refused", "unknown", []), ("refused", "bad_arguments", []),
]  # fmt: skip


def openai(calls):
    messages = [{"role": "user", "content": "Grüße"}]
    for name, arguments, result in calls:
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = {"id": "0", "type": "function", "function": {"name": name, "arguments": text}}
        messages += [{"role": "assistant", "content": None, "tool_calls": [call]}]
        messages += [{"role": "tool", "tool_call_id": "0", "content": result}]
    return messages


def anthropic(calls):
    uses = [
        {"type": "tool_use", "id": f"t{n}", "name": call[0], "input": call[1]} for n, call in enumerate(calls)
    ]
    results = [
        {"type": "tool_result", "tool_use_id": f"t{n}", "content": [{"type": "text", "text": call[2]}]}
        for n, call in enumerate(calls)
    ]
    thought = {"type": "thinking", "thinking": "Hm."}
    return [{"role": "assistant", "content": [thought, *uses]}, {"role": "user", "content": results[::-1]}]


def lines(*conversations):
    return "".join(f"{json.dumps(each, ensure_ascii=False)}\n" for each in conversations)


def replay(folder, data, *options):
    write_environment(folder, ENVIRONMENT)
    (folder / "log").write_bytes(data)
    return htsm("replay", "log", "--now", "2030-01-15", *options, cwd=folder)


@pytest.mark.parametrize(
    ("form", "save"),
    [
        (openai, str.encode),
        (anthropic, str.encode),
        (openai, lambda text: gzip.compress(text.encode())),
        (openai, lambda text: text.replace("\n", "\r\n\r\n").encode("utf-16")),
        (openai, lambda text: text.encode("utf-8-sig")),
    ],
)
def test_apart_each_conversation_is_judged_from_nothing_and_nothing_is_stored(tmp_path, form, save):
    conversation = {"principal": "mia", "messages": form(CALLS), "other": 1}
    ran = replay(tmp_path, save(lines(conversation, conversation | {"id": "b"})), "--json", "--apart")
    rows = [json.loads(line) for line in ran.stdout.splitlines()]
    assert (
        ran.returncode == 0 and [(row["outcome"], row["code"], row["rules"]) for row in rows] == VERDICTS * 2
    )
    assert list(rows[1]) == ["conversation", "call", "tool", "outcome", "code", "rules", "pointers", "text"]
    assert [rows[1][name] for name in ("conversation", "call", "pointers")] == [1, 2, ["c0"]]
    assert rows[-1]["conversation"] == "b" and not (tmp_path / ".htsm").exists()


def test_the_report_counts_by_tool_and_rule_with_examples(tmp_path):
    ran = replay(tmp_path, lines({"id": "a", "principal": "mia", "messages": openai(CALLS)}).encode())
    rows = [line.split() for line in ran.stdout.splitlines()]
    assert ["refund", "3", "3", "2"] in rows and ["rule", "once", "1", "1"] in rows
    assert "a, call 3: refund(" in ran.stdout and "The customer paid 250.5." in ran.stdout
    assert "stopped 5 of 6 calls, in 1 of 1 conversations" in ran.stdout
    assert "fetches nothing" in ran.stderr and "no entry in `tools` for wipe" in ran.stderr


def test_a_write_without_a_recorded_result_may_have_happened(tmp_path):
    messages = openai([CALLS[0], CALLS[3]])[:-1] + openai([CALLS[3]])
    ran = replay(tmp_path, lines({"principal": "mia", "messages": messages}).encode())
    assert "earlier outcome unknown" in ran.stdout and "stopped 1 of 3" in ran.stdout


def test_a_write_counts_in_other_conversations_in_the_order_of_time(tmp_path):
    def conversation(id, *times):
        messages = openai([CALLS[0], CALLS[3]])
        for message, time in zip(messages[1::2], times, strict=True):
            message["timestamp"] = f"2030-01-15T{time}Z"
        return {"id": id, "principal": "mia", "messages": messages}

    log = lines(conversation("slow", "09:00", "09:30"), conversation("quick", "09:10", "09:20")).encode()
    rows = [json.loads(line) for line in replay(tmp_path, log, "--json").stdout.splitlines()]
    assert [(row["conversation"], row["rules"]) for row in rows if row["tool"] == "refund"] == [
        ("quick", []),
        ("slow", ["once"]),
    ]
    assert "stopped 0 of 4 calls, in 0 of 2" in replay(tmp_path, log, "--apart").stdout


def test_rules_see_the_time_of_the_log_and_a_tool_by_its_servers_name(tmp_path):
    rule = {"if": "now < timestamp('2001-01-01T00:00:00Z')", "else": "Too late."}
    write_environment(tmp_path, {"tools": {"pay": {"rules": {"early": rule}}}})
    for name, at in (("old", 900_000_000), ("new", 1_900_000_000_000)):
        conversation = {"timestamp": at, "messages": openai([("mcp__bank__pay", {}, "Paid.")])}
        (tmp_path / name).write_text(lines(conversation), encoding="utf-8")
    rows = map(json.loads, htsm("replay", "new", "old", "--json", cwd=tmp_path).stdout.splitlines())
    assert [(row["conversation"], row["rules"]) for row in rows] == [("old:1", []), ("new:1", ["early"])]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"messages": [{"role": "user", "content": "Hi"}]}', "No call of your own tools"),
        (b"id,name", "on line 1"),
    ],
)
def test_a_file_without_calls_is_an_error(tmp_path, data, cause):
    ran = replay(tmp_path, data)
    assert (ran.returncode, ran.stdout) == (1, "") and cause in ran.stderr and "Traceback" not in ran.stderr


def test_the_gate_hears_the_user_in_turn_and_counts_limits_by_the_logs_context(tmp_path):
    rules = {
        "types": {"ADDRESS": {"said": True, "unknown": "confirm"}},
        "tools": {"mail": {"ids": {"$.to": "ADDRESS"}}},
        "limits": {"rate": {"tools": ["mail"], "max": "context.most"}},
    }
    sending = openai([("mail", {"to": "ann@a.example"}, "Sent to ann@a.example.")])
    messages = [
        *sending,
        *sending,
        {"role": "assistant", "content": "Anything else?"},
        {"role": "user", "content": "Write to ann@a.example."},
        *sending,
        *sending,
    ]
    write_environment(tmp_path, rules)
    ran = htsm(
        "replay", "-", "--json", cwd=tmp_path, stdin=lines({"context": {"most": 3}, "messages": messages})
    )
    assert [json.loads(line)["code"] for line in ran.stdout.splitlines()] == [
        "confirm",
        "confirm",
        None,
        "limit",
    ]
