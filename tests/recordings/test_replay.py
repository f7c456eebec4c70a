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
def test_each_conversation_is_judged_from_nothing_and_nothing_is_stored(tmp_path, form, save):
    conversation = {"principal": "mia", "messages": form(CALLS), "other": 1}
    ran = replay(tmp_path, save(lines(conversation, conversation | {"id": "b"})), "--json")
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


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (
            b'{"messages": []}\n{"id": 2}\n',
            "line 2 is not a conversation (Object missing required field `messages`)",
        ),
        (b'[\n{"messages": []}\n]', "Each line is one conversation"),
        ('{"messages": [], "id": "é"}'.encode("cp1252"), "not UTF-8"),
        (gzip.compress(b'{"messages": []}\n' * 99)[:-9], "cut short"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_gets_its_cause(tmp_path, data, cause):
    ran = replay(tmp_path, data)
    assert ran.returncode == 1 and cause in ran.stderr and "Traceback" not in ran.stderr
