"""A rule that is added later counts the writes that were made before, or is broken."""

import pytest

from tests.gate.shop import open_desk, write_environment

ONCE = {"once": {"if": "!writes('ORDER', args.order).exists(w, w.tool == 'refund')", "else": "Only once."}}
FIND = {"reads": True, "learn": {"$[*]": "ORDER"}}
IDS = {"ids": {"$.order": "ORDER"}}


@pytest.fixture
def edited(desk_with, clock):
    """Refunds W1 under one entry, and gives a function that refunds under another."""
    opened = []

    def edit(before, after, paid, **first):
        def environment(entry):
            return {"types": {"ORDER": {"key": "id"}}, "tools": {"find": FIND, "refund": entry}}

        def gate_of(desk, thread):
            orders = [{"id": "W1", "user": "mia"}, {"id": "W2", "user": "mia"}, {"id": "W3", "user": "bob"}]
            tools = {"find": lambda: orders, "refund": lambda **args: paid.append(args) or "Refunded."}
            gate = desk.gate(tools, thread=thread)
            gate.call("find")
            return gate

        old = desk_with(environment(before))
        assert gate_of(old, "first").call("refund", first or {"order": "W1", "amount": 40}).ok
        old.close()
        clock.advance(7200)
        opened.append(open_desk(old.home, environment(after), clock))
        gate = gate_of(opened[-1], "second")
        return lambda order: gate.call("refund", {"order": order, "amount": 5})

    yield edit
    for desk in opened:
        desk.close()


@pytest.mark.parametrize("before", [{}, {"reads": True}, {"ids": {"$.coupon": "COUPON"}}], ids=repr)
def test_a_write_from_before_its_tool_had_ids_counts(edited, before):
    refund = edited(before, IDS | {"rules": ONCE}, paid := [])
    assert (refund("W1").text, refund("W2").ok, len(paid)) == ("Refused: Only once.", True, 2)


def test_it_counts_under_an_object_that_only_a_new_rule_looks_at(edited):
    guard = "!writes('USER', get('ORDER', args.order).user).exists(w, w.tool == 'refund')"
    after = {"ids": {"$.order": "ORDER", "$.user": "USER"}, "rules": {"once": {"if": guard}}}
    refund = edited(IDS, after, [])
    assert (refund("W2").code, refund("W3").ok) == ("rule", True)


@pytest.mark.parametrize(
    ("before", "first"), [({"secret": ["order"]}, {}), ({}, {"order_number": "W1"}), ({}, {"order": [1.5]})]
)
def test_a_write_whose_object_is_not_known_breaks_the_rule(edited, before, first):
    refund = edited(before, IDS | {"rules": ONCE}, paid := [], **first)
    assert "it is not known which ORDER an earlier refund concerned" in refund("W1").text and len(paid) == 1


def test_a_rule_that_selects_later_writes_is_not_broken_by_it(edited):
    guard = "!writes('ORDER', args.order).exists(w, now - timestamp(w.at) < duration('1h'))"
    refund = edited({"secret": ["order"]}, IDS | {"rules": {"hourly": {"if": guard}}}, [])
    assert [refund("W1").ok, refund("W1").code] == [True, "rule"]


def test_an_earlier_write_under_a_key_that_was_never_looked_up_may_be_this_objects(tmp_path, clock):
    def refund(entry, order):
        types = {"ORDER": {"key": "id", "fetch": "get"}}
        rules = {"get": {"reads": True, "learn": {"$": "ORDER"}}, "refund": entry}
        tools = {"get": lambda id: {"id": id.lstrip("#"), "paid": 90}, "refund": lambda order: "Refunded."}
        with open_desk(tmp_path, {"types": types, "tools": rules}, clock) as desk:
            return desk.gate(tools, thread=order).call("refund", {"order": order}).code

    assert refund({}, "#W1") is None
    assert [refund(IDS | {"rules": ONCE}, order) for order in ("W1", "W2")] == ["rule", None]


@pytest.mark.parametrize("answer", ["Error: timed out", {"error": "E4711"}, "Erledigt"], ids=repr)
@pytest.mark.parametrize(("before", "after"), [(IDS, {}), ({}, IDS)], ids=["removed", "added"])
def test_no_edit_of_ids_lets_a_write_in_doubt_run_again_unasked(tmp_path, clock, answer, before, after):
    paid = []
    for entry in (before, after):
        tools = {"find": lambda: ["W1"], "refund": lambda order, amount: paid.append(amount) or answer}
        with open_desk(tmp_path, {"tools": {"find": FIND, "refund": entry}}, clock) as desk:
            gate = desk.gate(tools, thread="t")
            gate.call("find")
            gate.call("refund", {"order": "W1", "amount": 40})
    assert paid == [40]


@pytest.mark.parametrize(
    ("guard", "other"),
    [
        (ONCE["once"]["if"], None),
        ("!calls.exists(c, c.tool == 'refund' && c.args.order == args.order)", "rule"),
    ],
)
def test_a_new_name_for_a_tool_does_not_lift_its_rule(tmp_path, clock, guard, other):
    def refund(name, *orders):
        once = {"once": {"if": guard.replace("refund", name)}}
        with open_desk(tmp_path, {"tools": {"find": FIND, name: IDS | {"rules": once}}}, clock) as desk:
            gate = desk.gate({"find": lambda: ["W1", "W2"], name: lambda order: "Refunded."}, thread="t")
            gate.call("find")
            return [gate.call(name, {"order": order}).code for order in orders]

    assert (refund("refund", "W1"), refund("refund_order", "W1", "W2")) == ([None], ["rule", other])


def test_an_upgrade_files_the_writes_that_the_earlier_release_left_out(desk_with, clock, monkeypatch):
    """0.2.0 never filed a write anew, so its rules may be in force with writes that they do not count."""
    tools = {"find": lambda: ["W1"], "refund": lambda order: "Refunded."}
    with monkeypatch.context() as as_released:
        as_released.setattr("htsm.runtime.settings._DEFAULTS", 2)
        as_released.setattr("htsm.core.calls.refiling.refile", lambda *_: [])
        old = desk_with({"tools": {"find": FIND, "refund": {}}})
        gate = old.gate(tools, thread="t")
        assert gate.call("find").ok and gate.call("refund", {"order": "W1"}).ok
        write_environment(old.home, content := {"tools": {"find": FIND, "refund": IDS | {"rules": ONCE}}})
        old.tick()
        old.close()
    with open_desk(old.home, content, clock) as desk:
        assert desk.gate(tools, thread="t").call("refund", {"order": "W1"}).rules == ["once"]
