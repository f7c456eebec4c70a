"""No rule or limit counts on a call that has not shown that it worked."""

import pytest

FAILURES = [
    {"message": "Slow down"},
    [{"error": "timed out"}],
    ["Error: db down"],
    "Access denied",
    {"result": {"status": "error"}},
    {"response": {"status_code": 503}},
    {"code": "RATE_LIMITED"},
    "Wartung, bitte später",
    {"status": "maintenance"},
    {"verified": False},
    {"ok": True, "valid": False},
    None,
]


PLAIN = [
    {"success": True, "message": "Code accepted"},
    {"verified": True, "message": "No issues found"},
    True,
    "OK",
]


def screened(desk_with, answer, condition="true", entry=None, **config):
    rule = {"if": f"calls.exists(c, c.tool == 'screen' && {condition})"}
    tools = {"screen": {"reads": True} | (entry or {}), "pay": {"rules": {"screened": rule}}}
    desk = desk_with({"tools": tools, "config": {"tools": config}})
    gate = desk.gate({"screen": lambda: answer, "pay": lambda: "Paid."})
    gate.call("screen")
    return gate.call("pay")


@pytest.mark.parametrize("answer", [*FAILURES, *PLAIN], ids=str)
def test_a_rule_counts_on_a_read_only_if_that_has_plainly_worked(desk_with, answer):
    assert screened(desk_with, answer).ok == (answer in PLAIN)


@pytest.mark.parametrize(
    ("answer", "condition", "passes"),
    [
        ({"hit": False}, "c.result.hit != true", True),
        ({"hits": []}, "size(c.result.hits) == 0", True),
        ({"risk": 3}, "c.result.risk < 50", True),
        ("Fine", "c.result == 'Fine'", True),
        ({"note": "Wartung"}, "!has(c.result.hit)", False),
        ({"status": "throttled"}, "c.result.status != 'blocked'", False),
        ({"risk": 0, "status": "failed"}, "c.result.risk < 50", False),
        ({"risk": 0, "status": "clear"}, "c.result.risk < 50", True),
        ({"hits": [], "warning": "no index"}, "size(c.result.hits) == 0", False),
        ([{"by": "a"}, {"by": "b"}], "size(c.result) >= 2", True),
        ({"id": "9f", "type": "overloaded"}, "true", False),
        ({"success": True, "data": {"status": "pending", "risk": 0}}, "c.result.data.risk < 50", False),
        ({"hits": [], "note": "Service unavailable"}, "size(c.result.hits) == 0", False),
        ({"risk": 1, "message": "All clear", "state": "CA"}, "c.result.risk < 50", True),
        ({}, "type(c.result) == map && !has(c.result.hit)", False),
        ({"hits": [], "status": 202}, "size(c.result.hits) == 0", False),
        ({"hits": [], "jobComplete": False}, "size(c.result.hits) == 0", False),
        ({"hits": [], "throttled": True}, "size(c.result.hits) == 0", False),
        ({"hits": [], "searched": False}, "size(c.result.hits) == 0", False),
        ({"hits": [], "check_id": "k1", "made_at": "2027-01-01"}, "size(c.result.hits) == 0", True),
        ({"hits": [], "lists_checked": 0}, "size(c.result.hits) == 0", False),
        ({"eligible": True, "most": 250}, "c.result.eligible", True),
        ({"risk": -1, "reason": "provider down"}, "c.result.risk < 50", False),
        ("Back at noon", "!c.result.contains('MATCH')", False),
    ],
)
def test_a_rule_counts_on_any_other_answer_only_if_it_would_not_accept_nonsense(
    desk_with, answer, condition, passes
):
    result = screened(desk_with, answer, condition)
    assert result.ok == passes and ("config.tools.succeeds" in result.text) != passes


def test_a_read_is_proven_by_its_authors_word_or_by_giving_what_its_entry_says(desk_with):
    assert screened(desk_with, "Fine", succeeds="result == 'Fine'").ok
    for answer in ({"hits": []}, {"hits": ["H1"]}):
        assert screened(desk_with, answer, entry={"learn": {"$.hits[*]": "HIT"}}).ok


def test_neither_of_two_unproven_reads_stands_in_for_the_other(desk_with):
    rule = {"if": "calls.exists(c, c.tool in ['one', 'two'])"}
    desk = desk_with(
        {"tools": {"one": {"reads": True}, "two": {"reads": True}, "pay": {"rules": {"r": rule}}}}
    )
    gate = desk.gate({"one": lambda: "Wartung", "two": lambda: "Wartung", "pay": lambda: "Paid."})
    assert [gate.call(name).code for name in ("one", "two", "pay")] == [None, None, "rule"]


@pytest.mark.parametrize("latest", [{"error": "down"}, {"risk": None, "message": "Review it"}], ids=str)
def test_a_guard_that_errs_on_a_failed_read_is_broken(desk_with, latest):
    rule, answers = {"if": "calls.all(c, c.result.risk < 50)"}, iter([{"risk": 3}, latest])
    desk = desk_with({"tools": {"score": {"reads": True}, "pay": {"rules": {"low": rule}}}})
    gate = desk.gate({"score": lambda: next(answers), "pay": lambda: "Paid."})
    assert [gate.call(name).code for name in ("score", "score", "pay")][2] == "rule"


@pytest.mark.parametrize("failure", [{"payee": "b", "message": "Busy"}, {"payee": "b"}], ids=str)
def test_neither_an_echo_nor_another_call_vouches_for_a_read(desk_with, failure):
    screened = "calls.exists(c, c.tool == 'screen' && c.result.payee == args.payee)"
    clean = "!calls.exists(c, c.tool == 'screen' && has(c.result.hit) && c.result.hit)"
    rules = {"screened": {"if": f"{screened} && {clean}"}}
    answers = {"a": {"payee": "a", "hit": False}, "b": failure}
    gate = desk_with({"tools": {"screen": {"reads": True}, "pay": {"rules": rules}}}).gate(
        {"screen": lambda payee: answers[payee], "pay": lambda payee: "Paid."}
    )
    assert all(gate.call("screen", {"payee": each}).ok for each in "ab")
    assert [gate.call("pay", {"payee": each}).code for each in "ab"] == [None, "rule"]


@pytest.mark.parametrize("reads", [False, True])
@pytest.mark.parametrize("answer", [{"verified": False}, {"error": "declined"}, {"ok": True}], ids=str)
def test_a_limit_is_not_raised_by_a_call_that_may_have_failed(desk_with, answer, reads):
    limit = {
        "tools": ["pay"],
        "sum": "args.amount",
        "max": "calls.exists(c, c.tool == 'deposit') ? 5000 : 100",
    }
    desk = desk_with({"tools": {"deposit": {"reads": reads}, "pay": {}}, "limits": {"cap": limit}})
    gate = desk.gate({"deposit": lambda: answer, "pay": lambda amount: "Paid."})
    gate.call("deposit")
    assert gate.call("pay", {"amount": 4000}).ok == (answer == {"ok": True})


@pytest.mark.parametrize(
    "rule",
    [
        "args.to.all(p, calls.exists(c, c.tool == 'screen' && c.args.to == p && c.result.risk < 50))",
        "args.to[0] + '!' in calls.filter(c, c.tool == 'screen').map(c, c.result.name)",
    ],
)
def test_other_unproven_reads_do_not_wear_a_rule_out(desk_with, rule):
    gate = desk_with({"tools": {"screen": {"reads": True}, "pay": {"rules": {"it": {"if": rule}}}}}).gate(
        {"screen": lambda to: {"risk": 3, "name": f"{to}!"}, "pay": lambda to: "Paid."}
    )
    payees = [f"p{n}" for n in range(60)]
    assert (
        all(gate.call("screen", {"to": each}).ok for each in payees) and gate.call("pay", {"to": payees}).ok
    )


@pytest.mark.parametrize("step", [1, -1])
def test_two_failures_of_different_sorts_do_not_cover_for_each_other(desk_with, step):
    answers = [{"error": "declined"}, {"id": "pi_1", "status": "requires_action"}]
    rule, said = {"if": "calls.exists(c, c.tool == 'charge')"}, iter(answers[::step])
    gate = desk_with({"tools": {"charge": {}, "ship": {"rules": {"paid": rule}}}}).gate(
        {"charge": lambda card: next(said), "ship": lambda: "Shipped."}
    )
    assert all(gate.call("charge", {"card": card}).outcome in ("done", "failed") for card in "ab")
    assert not gate.call("ship").ok


@pytest.mark.parametrize(
    ("test", "answers"),
    [
        (
            "result.risk < 50",
            [{"ok": True, "risk": 1}, {"risk": 90}, *[{"status": "pending", "risk": 0}] * 2],
        ),
        ("result != 'blocked'", ["OK", "blocked", "busy", "busy"]),
    ],
)
def test_an_inconclusive_check_does_not_bury_a_bad_one(desk_with, test, answers):
    rule, said = {"if": f"calls[size(calls) - 1].{test}"}, iter(answers)
    gate = desk_with({"tools": {"screen": {"reads": True}, "pay": {"rules": {"latest": rule}}}}).gate(
        {"screen": lambda: next(said), "pay": lambda: "Paid."}
    )
    assert all(gate.call("screen").ok for _ in answers) and gate.call("pay").code == "rule"
