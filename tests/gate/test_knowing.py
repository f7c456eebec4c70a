"""What becomes known, which keys are one object, and what a write locks."""

import contextvars

import pytest

from htsm import ToolError

FAILS = {"tools": {"fails": "type(result) == string && result.startsWith('Error')"}}


def gate_with(desk_with, path, read, order=None, config=None, **more):
    tools = {
        "read": {"reads": True, "learn": {path: "ORDER"}},
        "pay": {"ids": {"$.order_id": "ORDER"}, "repeatable": True},
        "save": {},
    }
    desk = desk_with(
        {"types": {"ORDER": {"key": "order_id"} | (order or {})}, "tools": tools, "config": config or {}}
    )
    functions = {"read": read, "pay": lambda order_id: "Paid.", "save": lambda text: "Saved."}
    return lambda thread="t", principal=None: desk.gate(functions, thread=thread, principal=principal)


def knows(gate, key):
    return gate.call("pay", {"order_id": key}).ok


@pytest.mark.parametrize(
    ("answer", "is_real"),
    [
        *((answer, False) for answer in (
            {"detail": "Not Found"}, {"status": 404}, {"found": False}, {"exists": False, "order_id": "W9", "n": 1},
            {"order_id": "W9", "error": "not found", "docs": "x"}, {"order_id": "W9"},
            {"order_id": "W9", "order": None}, {"results": [], "count": 0}, {"message": "Nothing here"},
            {"error": "forbidden", "docs": "x"}, {"detail": "Not Found", "path": "/orders/W9"},
            {"code": "missing", "message": "No such order: W9", "param": "id"}, {"order_id": "W9", "valid": False},
            {"ResponseMetadata": {"HTTPStatusCode": 200}}, {"order_id": "W9", "results": [], "page": 1},
            None, "No such order: W9", "W9", '{"detail": "No Order matches the given query."}',
        )),
        ({"order_id": "W9", "status": "open"}, True), ({"paid": 0}, True),
        ({"order_id": "W9", "status": "failed", "error": "card declined", "paid": 4}, True),
        ({"order_id": "W9", "status": "failed", "reason": "Card not found", "paid": 4}, True),
    ],
    ids=repr,
)  # fmt: skip
def test_only_a_record_makes_the_key_that_was_asked_for_known(desk_with, answer, is_real):
    gate = gate_with(desk_with, "$", lambda order_id: answer)()
    gate.call("read", {"order_id": "W9"})
    assert knows(gate, "W9") == is_real


@pytest.mark.parametrize("config", [{}, FAILS], ids=["default", "fails"])
@pytest.mark.parametrize("query", ["W9", "w9", "is W9 late?", {"any": ["W9"]}], ids=repr)
@pytest.mark.parametrize("path", ["$", "$.text"])
def test_an_echoed_query_is_not_known(desk_with, path, query, config):
    text = f"Nothing for {str(query).upper()}. The nearest is W1."
    read = lambda query: text if path == "$" else {"text": text}  # noqa: E731
    gate = gate_with(desk_with, path, read, {"pattern": "W[0-9]+"}, config)()
    gate.call("read", {"query": query})
    assert (knows(gate, "W9"), knows(gate, "W1")) == (False, True)


@pytest.mark.parametrize(("note", "order"), [("ask about w9", {"pattern": "W[0-9]+"}), ("W9", {})])
def test_a_note_that_the_model_saved_teaches_nothing_even_in_a_later_thread(desk_with, note, order):
    gates = gate_with(desk_with, "$[*]", lambda: [note.upper(), "W1"], order)
    gates("first", "mia").call("save", {"text": note})
    for thread, principal, is_known in (
        ("first", "mia", False),
        ("second", "mia", False),
        ("other", "bob", True),
    ):
        gate = gates(thread, principal)
        gate.call("read")
        assert (knows(gate, "W9"), knows(gate, "W1")) == (is_known, True)


def test_a_write_can_make_an_object_under_the_name_that_it_was_given(desk_with):
    tools = {"branch": {"learn": {"$": "BRANCH"}}, "merge": {"ids": {"$.name": "BRANCH"}}}
    gate = desk_with({"types": {"BRANCH": {"pattern": r"fix/\w+"}}, "tools": tools}).gate(
        {"branch": lambda name, why: f"Made {name}: {why}", "merge": lambda name: "Merged."}
    )
    gate.call("branch", {"name": "fix/a", "why": "like fix/b"})
    assert [gate.call("merge", {"name": name}).ok for name in ("fix/a", "fix/b")] == [True, False]


def shop(desk_with, rule, answer):
    paid = []
    tools = {
        "look": {"reads": True, "learn": {"$": "ORDER"}},
        "pay": {"ids": {"$.id": "ORDER"}, "rules": {"it": {"if": rule, "else": "No."}}},
    }
    desk = desk_with({"types": {"ORDER": {"key": "id", "fetch": "look"}}, "tools": tools})
    functions = {"look": lambda id: answer(id) | {"open": not paid}, "pay": lambda id: paid.append(id)}
    return desk.gate(functions, thread="t"), paid


ONCE = [
    "size(writes('ORDER', args.id)) == 0",
    "!calls.exists(c, c.tool == 'pay' && c.args.id == args.id)",
    "get('ORDER', args.id).open",
]


@pytest.mark.parametrize("rule", ONCE)
def test_keys_that_differ_in_case_or_outer_spaces_share_one_history(desk_with, rule):
    gate, paid = shop(desk_with, rule, lambda id: {"id": id})
    keys = ["#wä1", "#WÄ1", " #wä1\n"]
    for key in keys:
        gate.call("look", {"id": key})
    assert [gate.call("pay", {"id": key}).code for key in keys] == [None, "rule", "rule"] and paid == ["#wä1"]


@pytest.mark.parametrize("rule", ONCE)
def test_the_key_that_a_look_up_answers_with_is_the_object_and_the_tool_gets_it(desk_with, rule):
    gate, paid = shop(desk_with, rule, lambda id: {"id": "W1"})
    assert [gate.call("pay", {"id": key}).code for key in ("W-001", "1", "W1")] == [None, "rule", "rule"]
    assert paid == ["W1"]


class Credit:
    """Each refund draws on one customer's credit, which the write does not name."""

    def __init__(self, desk_with, **customer):
        rule = {"if": "args.amount <= get('CUSTOMER', 'mia').credit", "else": "Too much."}
        tools = {
            "customer": {"reads": True, "learn": {"$": "CUSTOMER"}},
            "refund": {"rules": {"credit": rule}},
        }
        types = {"CUSTOMER": {"key": "id", "fetch": "customer"} | customer}
        desk = desk_with({"types": types, "tools": tools, "config": {"tools": {"patience": "20ms"}}})
        self.credit, self.look_ups, self.meanwhile = 100, 0, []
        tools = {"customer": self._customer, "refund": self._refund}
        self.gate, self.others = (desk.gate(tools, principal=name) for name in ("mia", "bob"))

    def _customer(self, id):
        self.look_ups += 1
        return {"id": id, "credit": self.credit}

    def _refund(self, amount):
        if amount == 1:
            self.meanwhile.append(contextvars.Context().run(self.refund, 2))  # As another caller.
        if amount == 3:
            raise ToolError("no") from TimeoutError()
        self.credit -= amount

    def refund(self, amount):
        return self.gate.call("refund", {"amount": amount}).code


def test_an_object_that_a_rule_reads_is_locked_and_then_stale_but_not_blocked_by_an_unknown_outcome(
    desk_with,
):
    it = Credit(desk_with)
    assert [it.refund(amount) for amount in (1, 3)] == [None, "outcome_unknown"]
    assert [it.others.call("refund", {"amount": amount}).code for amount in (60, 61)] == [None, "rule"]
    assert it.meanwhile == ["busy"]


def test_reading_only_fixed_fields_locks_nothing(desk_with):
    it = Credit(desk_with, fixed=["credit"])
    assert [it.refund(amount) for amount in (1, 60)] == [None, None] and (it.meanwhile, it.look_ups) == (
        [None],
        1,
    )


class Invoice:
    """A kind with no `fetch`, so the model has to read it."""

    def __init__(self, desk_with, rule, **kind):
        tools = {
            "read": {"reads": True, "learn": {"$": "INVOICE"}},
            "pay": {
                "ids": {"$.id": "INVOICE"},
                "repeatable": True,
                "learn": {"$": "INVOICE"},
                "rules": {"it": {"if": rule, "else": "No."}},
            },
        }
        self.desk = desk_with({"types": {"INVOICE": {"key": "id"} | kind}, "tools": tools})
        self.fields, self.receipt = {"id": "I1", "due": 100, "signed": True}, lambda: "Paid."
        self.gate = self.desk.gate({"read": lambda id: dict(self.fields), "pay": lambda id: self.receipt()})

    def call(self, tool):
        return self.gate.call(tool, {"id": "I1"})


def test_without_fetch_the_absence_of_a_field_goes_stale_too(desk_with):
    it = Invoice(desk_with, "!has(get('INVOICE', args.id).paid_at)")
    assert [it.call(tool).ok for tool in ("read", "pay", "pay", "read", "pay")] == [
        True,
        True,
        False,
        True,
        True,
    ]


def test_without_fetch_what_a_write_gave_is_stale_after_the_next(desk_with):
    it = Invoice(desk_with, "get('INVOICE', args.id).due > 0")
    it.receipt = lambda: {"id": "I1", "due": 90, "status": "paid"}
    assert it.call("read").ok and it.call("pay").ok
    it.receipt = lambda: 1 / 0
    it.desk.resolve(it.call("pay").n, "happened")
    assert "call read again" in it.call("pay").text


def test_without_fetch_a_field_goes_when_its_read_stops_giving_it_and_ages_by_fresh(desk_with, clock):
    it = Invoice(desk_with, "has(get('INVOICE', args.id).signed)", fresh="1m")
    it.call("read")
    clock.advance(61)
    assert "call read again" in it.call("pay").text
    del it.fields["signed"]
    assert it.call("read").ok and it.call("pay").text == "Refused: No."
