"""No rule passes because history is missing, or because it could never bind. No history wears one out."""

import json
import random

import pytest

from htsm import EnvironmentFileError, Machine
from htsm.environment.expressions import history
from htsm.environment.inspection import inspect_environment
from htsm.journal import calls
from tests.gate.shop import open_desk, write_environment
from tests.support import htsm

FUNCTIONS = {
    "read": lambda **given: given | {"ok": True},
    "act": lambda **given: given,
    "other": lambda **_: "Done.",
}


def rules(rule, act=None, **config):
    tools = {
        "read": {"reads": True},
        "other": {},
        "act": {"rules": {"it": {"if": rule, "else": "No."}}} | (act or {}),
    }
    return {"tools": tools, "config": {"tools": config}}


@pytest.mark.parametrize("is_added_later", [False, True])
@pytest.mark.parametrize(
    "rule",
    [
        "!calls.exists(c, c.tool == 'read')",
        "!calls.exists(c, c.tool == 'read' && c.args.n == 1)",
        "calls.all(c, c.tool != 'read' || c.result == null)",
        "!calls.exists(c, c.tool == 'other' && c.?result.orValue('') == 'Done.')",
        "size(calls) < 2",
    ],
)
def test_a_prune_lifts_no_rule(tmp_path, rule, is_added_later):
    home = tmp_path / "desk"
    write_environment(home, rules("true" if is_added_later else rule))
    with Machine.open(home) as desk:
        gate = desk.gate(FUNCTIONS, thread="t")
        assert gate.call("read", {"n": 1}).ok and gate.call("other").ok
    for _ in range(2):
        assert htsm("prune", "--before", "0s", "--keys", "--cache", cwd=home).returncode == 0
    write_environment(home, rules(rule))
    with Machine.open(home) as desk:
        assert [desk.gate(FUNCTIONS, thread=thread).call("act").code for thread in ("t", "new")] == [
            "rule",
            None,
        ]
    assert htsm("verify", cwd=home).returncode == 0


@pytest.mark.parametrize(
    ("act", "config"), [({"secret": ["code"]}, {}), ({}, {"size_limit": 1024})], ids=["secret", "cut"]
)
def test_an_argument_that_was_not_stored_can_still_be_compared_and_not_read(desk_with, act, config):
    first, second = ({"code": letter * 2000} for letter in "ab")
    once = desk_with(rules("!calls.exists(c, c.args.code == args.code)", act, **config)).gate(FUNCTIONS)
    assert [once.call("act", each).code for each in (first, first, second)] == [None, "rule", None]
    for use in ("c.args.code.endsWith('a')", "c.result.code.endsWith('a')", "c.result.code == args.code"):
        gate = desk_with(rules(f"!calls.exists(c, {use})", act, **config)).gate(FUNCTIONS)
        gate.call("act", first)
        assert "was not stored" in gate.call("act", first).text


def test_a_value_that_no_guard_can_read_breaks_only_the_rules_that_use_it(desk_with):
    gate = desk_with(rules("calls.exists(c, c.result.n == 1)")).gate(FUNCTIONS)
    gate.call("read", {"n": 1, "huge": 10**30, "text": "\0"})
    assert gate.call("act").ok


def test_a_long_history_does_not_use_up_a_rules_turns(desk_with, monkeypatch):
    monkeypatch.setattr("htsm.environment.expressions.cel.compiling.MAX_TURNS", 20)
    gate = desk_with(rules("sum(calls.filter(c, c.args.n > 0).map(c, c.args.n)) == 50")).gate(FUNCTIONS)
    for _ in range(50):
        gate.call("read", {"n": 1})
    assert gate.call("act").ok


@pytest.mark.parametrize(
    ("rule", "most"),
    [
        ("size(calls.filter(c, c.tool == 'other')) == 1", 1),
        ("calls.all(c, c.tool != 'other' || c.result == 'Done.')", 1),
        ("size(mine.filter(c, c.tool.startsWith('oth'))) == 1", 1),
        ("calls.exists(c, c.tool == 'read')", 1),
        ("size(calls.filter(c, now - timestamp(c.at) < duration('150s'))) == 2", 2),
        ("calls.filter(c, c.tool == 'read').exists_one(c, c.at + duration('90s') >= now)", 1),
        ("'other' in calls.map(c, c.tool)", 1),
        ("size(calls.filter(c, (now - c.at).getSeconds() < 150)) == 2", 2),
        ("size(calls.filter(c, int(c.at) / 10 > int(now) / 10 - 9)) == 1", 1),
        ("!calls.exists(c, c.at.getFullYear() == now.getFullYear() - 1)", 0),
        ("size(calls.filter(c, c.tool == 'other' || now - c.at < duration('90s'))) == 2", 2),
    ],
)
def test_a_rule_reads_only_the_calls_that_it_selects(desk_with, clock, monkeypatch, rule, most):
    gate = desk_with(rules(rule, {"let": {"mine": "calls"}})).gate(FUNCTIONS)
    for tool in ["other"] + ["read"] * 30:
        gate.call(tool)
        clock.advance(60)
    read, everything = [], calls.history
    monkeypatch.setattr(
        calls, "history", lambda *them: (read.append(each) or each for each in everything(*them))
    )
    assert gate.call("act").ok and len(read) == most
    assert all((each.result is not None) == ("result" in rule) for each in read)


def condition(draw, depth=0):
    if depth < 2 and draw.random() < 0.6:
        first, second, third = (condition(draw, depth + 1) for _ in range(3))
        return draw.choice(
            [
                f"({first} && {second})",
                f"({first} || {second})",
                f"!({first})",
                f"({first} ? {second} : {third})",
            ]
        )
    span, sign = f"duration('{draw.randrange(12) * 60}s')", draw.choice(["<", "<=", ">", ">="])
    return draw.choice(
        [f"c.tool {draw.choice(['==', '!='])} '{draw.choice(['read', 'other'])}'", f"c.args.n {sign} 5",
         f"now - c.at {sign} {span}", f"now - {span} {sign} timestamp(c.at)",
         f"(now - c.at).getMinutes() {draw.choice([sign, '==', '!='])} {draw.randrange(12)}",
         f"int(c.at) / 120 {draw.choice([sign, '=='])} int(now) / 120 - {draw.randrange(6)}",
         f"c.at.getMinutes() {sign} 5", f"c.at - now {sign} duration('0s') - {span}"]
    )  # fmt: skip


def test_selecting_never_changes_what_a_rule_sees(tmp_path, clock, monkeypatch):
    draw = random.Random(5)
    forms = [
        "calls.filter(c, {}).map(c, c.args.n)",
        "calls.all(c, {})",
        "calls.filter(c, {}).all(c, {})",
        "calls.exists(c, {})",
    ]
    lets = {f"v{n}": draw.choice(forms).format(condition(draw), condition(draw)) for n in range(300)}
    act = {"let": lets, "rules": {name: {"if": "false", "else": f"{{{name}}}"} for name in lets}}
    with open_desk(tmp_path / "desk", rules("true", act), clock) as desk:
        gate = desk.gate(FUNCTIONS)
        for n in range(10):
            gate.call(draw.choice(["read", "other"]), {"n": n})
            clock.advance(60)
        selecting = gate.call("act").text
        monkeypatch.setattr(history, "_can_matter", lambda *_: True)
        monkeypatch.setattr(history, "_bounds", lambda *_: (0, 1e12))
        assert selecting == gate.call("act").text and "not known" not in selecting and "[" in selecting


def counting(rule, **lets):
    return {
        "types": {"USER": {"key": "id", "fetch": "look"}, "ORDER": {"key": "id", "fetch": "look"}},
        "tools": {
            "look": {"reads": True, "learn": {"$": "USER", "$.order": "ORDER"}},
            "move": {"ids": {"$.user": "USER"}},
            "pay": {"let": lets, "rules": {"cap": {"if": rule, "else": "No."}}},
        },
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (counting("size(writes('USER', 'mia')) < 3"), "pay has no USER"),
        (counting("!writes('USER', 'mia').exists(w, w.tool in ['move', 'pay'])"), "pay has no USER"),
        (counting("past.all(w, w.tool == 'look')", past="writes('USER', 'mia')"), "look has no USER"),
        (counting("size(writes('ORDER', 1)) < 3"), "always empty"),
        (counting("!calls.exists(c, 'pays' == c.tool)"), 'did you mean "pay"'),
        (counting("!('paid' in calls.map(c, c.tool))"), 'no tool is called "paid"'),
        (counting("!calls.map(c, c.tool).exists(t, t == 'paid')"), 'no tool is called "paid"'),
        (counting("size(calls) == 0 || calls[0].tool != 'mov'"), 'no tool is called "mov"'),
        (counting("!calls.exists(c, c.tool.startsWith('refund'))"), "a name that no tool"),
        (counting("!writes('USER', 'mia').exists(w, w.tool == 'move')"), None),
        (counting("args.parts.all(c, c.tool == 'hammer')"), None),
    ],
    ids=lambda value: value["tools"]["pay"]["rules"]["cap"]["if"] if isinstance(value, dict) else "",
)
def test_a_rule_that_can_never_bind_is_an_error_and_its_tool_is_refused(desk_with, content, cause):
    errors = [each for each in inspect_environment(json.dumps(content).encode()) if each.severity == "error"]
    result = desk_with(content).gate({"pay": lambda parts: "Paid."}).call("pay", {"parts": []})
    if cause is None:
        assert errors == [] and result.ok
    else:
        assert [each.path for each in errors] == ["tools.pay.rules.cap.if"] and cause in errors[0].text
        assert result.rules == ["cap"] and cause in result.text


@pytest.mark.parametrize(
    "test", ["!has(o.fraud)", "!has(o.notes)", "o.card.fraud != 'high'", "size(o.notes) < 500"]
)
def test_a_field_that_was_not_stored_does_not_seem_absent_or_harmless(desk_with, test):
    content = rules(test, {"let": {"o": "get('ORDER', 1)"}}, size_limit=1024) | {
        "types": {"ORDER": {"key": "id"}}
    }
    content["tools"]["read"] |= {"learn": {"$": "ORDER"}, "secret": ["fraud"]}
    order = {"id": 1, "fraud": "high", "card": {"fraud": "high"}, "notes": "x" * 2000}
    gate = desk_with(content).gate(FUNCTIONS | {"read": lambda: order})
    assert gate.call("read").ok and gate.call("act").code == "rule"


def test_calls_in_one_millisecond_keep_their_order(desk_with):
    rule = "calls.exists(a, a.tool == 'read' && !calls.exists(b, b.tool == 'other' && b.at > a.at))"
    gate = desk_with(rules(rule)).gate(FUNCTIONS)
    assert [gate.call(tool).ok for tool in ("read", "act", "other", "act", "read", "act")].count(False) == 1


@pytest.mark.parametrize(
    "guard", ["!calls.exists(c, c.tool == 'raed')", "!calls.exists(c, c.tool.lowerAscii() == 'raed')",
              "!(calls + calls).exists(c, c.tool == 'raed')"],
)  # fmt: skip
def test_no_pattern_and_no_detour_hides_a_misspelt_tool(desk_with, guard):
    content = rules(guard)
    content["tools"]["*"] = {"secret": ["password"]}
    assert 'no tool is called "raed"' in desk_with(content).gate(FUNCTIONS).call("act").text


def test_a_limit_that_counts_on_a_misspelt_tool_is_an_error(desk_with):
    limit = {"tools": ["act"], "max": "calls.exists(c, c.tool == 'raed') ? 0 : 9"}
    with pytest.raises(EnvironmentFileError, match="no tool is called"):
        desk_with(rules("true") | {"limits": {"it": limit}})
