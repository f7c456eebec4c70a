"""The tool gets the values that the rules saw, in the types that it declares."""

import dataclasses
import datetime
import decimal
import enum
import functools
import uuid
from pathlib import Path
from typing import Annotated, TypedDict

import msgspec
import pytest
from pydantic import (
    AliasChoices,
    BaseModel,
    Field,
    FutureDate,
    SecretStr,
    computed_field,
    field_validator,
    model_validator,
)

from htsm import UsageError
from htsm.core.calls.fitting import mismatch
from htsm.environment.tools import Tool
from htsm.gate.schemas import Schema


class Speed(enum.Enum):
    FAST = "fast"


@dataclasses.dataclass
class Line:
    item: str
    count: int


class Payment(BaseModel):
    amount: int

    @field_validator("amount")
    @classmethod
    def in_cents(cls, amount):
        return amount * 100


def call(desk_with, hint, value, entry=None, guarded=False):
    def tool(it):
        return repr(it)

    tool.__annotations__["it"] = hint
    gate = desk_with({"tools": {"tool": entry or {}}}).gate([tool])
    return gate.tools[0](it=value) if guarded else gate.call("tool", {"it": value}).text


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize(
    ("hint", "written", "received"),
    [
        (int, 12.0, 12), (float, 12, 12.0), (list[int], [1.0], [1]), (dict[str, int], {"a": 2.0}, {"a": 2}),
        (int | None, 3.0, 3), (list[int] | list[str], ["a"], ["a"]), (Speed, "fast", Speed.FAST), ("int", 4.0, 4),
        (datetime.date, "2030-01-02", datetime.date(2030, 1, 2)), (Line, {"item": "a", "count": 1.0}, Line("a", 1)),
        (decimal.Decimal, "0.10", decimal.Decimal("0.10")), (dict[int, int], {"1": 2}, {1: 2}), (Path, "a", Path("a")),
        (SecretStr, "pin", SecretStr("pin")), (FutureDate, "2999-01-02", datetime.date(2999, 1, 2)),
    ],
    ids=repr,
)  # fmt: skip
def test_a_function_gets_its_declared_types(desk_with, hint, written, received, guarded):
    assert call(desk_with, hint, written, guarded=guarded) == repr(received)


@pytest.mark.parametrize(
    ("hint", "written"),
    [
        (bool, "true"),
        (int, "5"),
        (int, 1.5),
        (int, True),
        (list[int] | list[str], [None]),
        (Payment, {"amount": "1"}),
    ],
    ids=repr,
)
def test_a_value_of_another_type_is_refused(desk_with, hint, written):
    assert call(desk_with, hint, written).startswith("Not run: it does not fit")


def test_rules_see_what_a_validator_has_made_of_a_value(desk_with):
    assert "approval" in call(desk_with, Payment, {"amount": 2}, {"approval": "args.it.amount > 100"})


def test_an_annotation_that_cannot_be_resolved_leaves_the_others_in_force(desk_with):
    def tool(context: "Nowhere", force: bool):  # noqa: F821
        pytest.fail("it ran")

    assert (
        desk_with({"tools": {"tool": {}}}).gate([tool]).call("tool", {"context": 1, "force": "no"}).code
        == "bad_arguments"
    )


@pytest.mark.parametrize(
    "broken",
    [{"pattern": "("}, {"pattern": r"^\p{L}+$"}, {"$ref": "#/nowhere"}, {"$ref": "other.json"},
     {"type": "str"}, {"required": True}, "string"],
    ids=repr,
)  # fmt: skip
def test_one_keyword_that_cannot_be_checked_leaves_the_others_in_force(broken):
    schema = Schema("tool", {"properties": {"name": broken, "force": {"type": "boolean"}}})
    assert schema.fit({"name": "Zoë", "force": True}).values == {"name": "Zoë", "force": True}
    with pytest.raises(UsageError, match="force does not fit"):
        schema.fit({"name": "Zoë", "force": "true"})


LINES = {
    "type": "object",
    "properties": {
        "lines": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Line"}}, {"type": "null"}]}, "extra": {}
    },
    "$defs": {"Line": {"type": "object", "properties": {"item": {"type": "string"}, "count": {"type": "integer"}}}},
}  # fmt: skip


def test_a_schema_is_applied_at_every_depth():
    assert repr(Schema("tool", LINES).fit({"lines": [{"count": 2.0}], "extra": 2.0}).values) == repr(
        {"lines": [{"count": 2}], "extra": 2.0}
    )
    with pytest.raises(UsageError, match="spelt count"):
        Schema("tool", LINES).fit({"lines": [{"Count": 900}]})


@pytest.mark.parametrize(
    ("path", "fits"),
    [("$.lines[*].item", True), ("$.lines[0].item", True), ("$..item", True), ("$.extra.any[1]", True),
     ("$.line", False), ("$.lines.item", False), ("$.lines[*].item_id", False), ("$.lines[*].item[*]", False)],
)  # fmt: skip
def test_a_path_in_ids_must_be_one_that_the_schema_can_match(path, fits):
    assert (mismatch(Tool(ids={path: "ITEM"}), LINES) is None) == fits


def test_a_misspelt_argument_behind_has_refuses_the_tool(desk_with):
    gate = desk_with({"tools": {"pay": {"approval": "has(args.amont) && args.amont > 9"}}}).gate(
        {"pay": lambda amount: 1}
    )
    assert "the tool calls that amount" in gate.call("pay", {"amount": 50}).text


class Part(BaseModel):
    order_id: str = Field(validation_alias=AliasChoices("orderId", "order"))


class Parts(BaseModel):
    parts: list[Part]


@pytest.mark.parametrize("name", ["orderId", "order"])
def test_an_id_is_checked_whichever_of_its_aliases_it_comes_by(desk_with, name):
    written = {"parts": [{name: "W9"}]}
    assert "ORDER W9 is not known" in call(
        desk_with, Parts, written, {"ids": {"$.it.parts[*].orderId": "ORDER"}}
    )
    assert "cannot hold" in call(desk_with, Parts, written, {"ids": {"$.it.parts[*].orderid": "ORDER"}})


def test_a_name_that_a_schema_does_not_declare_is_refused_unless_it_allows_others():
    with pytest.raises(UsageError, match="has no sku there; it takes item and count"):
        Schema("tool", LINES).fit({"lines": [{"sku": "a"}]})
    assert Schema("tool", LINES | {"additionalProperties": True}).fit({"sku": "a", "extra": {"any": 1}})


@pytest.mark.parametrize("default", [None, "mia", "bob"])
def test_a_cap_counts_a_call_that_leaves_its_id_out(desk_with, default):
    cap = {"if": "size(writes('USER', principal)) < 1", "else": "No."}
    desk = desk_with(
        {"types": {"USER": {}}, "tools": {"gift": {"ids": {"$.user": "USER"}, "rules": {"cap": cap}}}}
    )
    gate = desk.gate({"gift": lambda n, user=default: "Sent."}, thread="t", principal="mia")
    assert [gate.call("gift", {"n": n}).code for n in range(2)] == [None, "rule"]


@pytest.mark.parametrize("limit", [Field(gt=0), msgspec.Meta(gt=0)], ids=["pydantic", "msgspec"])
def test_an_annotations_constraints_are_checked(desk_with, limit):
    for hint, wrap in ((Annotated[int, limit], int), (list[Annotated[int, limit]], lambda n: [n])):
        assert call(desk_with, hint, wrap(1)) == repr(wrap(1)) and "does not fit" in call(
            desk_with, hint, wrap(-1)
        )


@dataclasses.dataclass
class Refund:
    amount: int
    order: str = "W7"


def test_a_nested_default_is_checked_and_changes_nothing_when_it_is_written_out(desk_with):
    def refund(it: Refund):
        return {"error": "no"}

    guarded = {
        "types": {"ORDER": {"key": "id", "read": "false"}},
        "tools": {"refund": {"ids": {"$.it.order": "ORDER"}}},
    }
    assert desk_with(guarded).gate([refund]).call("refund", {"it": {"amount": 1}}).code == "unknown"
    for again, code in (({"order": "W7"}, "outcome_unknown"), ({"retry": True}, "bad_arguments")):
        gate = desk_with({"tools": {"refund": {}}}).gate([refund])
        codes = [gate.call("refund", {"it": {"amount": 1} | more}).code for more in ({}, again)]
        assert codes == ["tool_error", code]


def test_a_set_is_judged_in_one_order(desk_with):
    letters = list("qwertyuiop")
    rules = {"rules": {"it": {"if": "args.it == args.it.sort()", "else": "No."}}}
    assert call(desk_with, set[str], letters, rules).startswith("{")


def test_only_a_frameworks_own_context_is_kept_from_the_rules(desk_with):
    own = dataclasses.make_dataclass("Order", ["amount"])
    own.__module__ = "agents.models"
    assert "approval" in call(desk_with, own, own(900), {"approval": "has(args.it)"}, guarded=True)


def test_a_pydantic_field_in_the_place_of_a_default_is_followed(desk_with):
    def pay(amount: int = Field(le=100), note: str = Field("none")):
        return note

    gate = desk_with({"tools": {"pay": {}}}).gate([pay])
    results = [gate.call("pay", arguments) for arguments in ({}, {"amount": 101}, {"amount": 1})]
    assert [(each.code, each.value) for each in results] == [("bad_arguments", None)] * 2 + [(None, "none")]


@pytest.mark.parametrize(("tool", "is_refused"), [("pay", True), ("other", False)])
def test_a_misspelt_argument_of_the_tools_own_earlier_calls_refuses_it(desk_with, tool, is_refused):
    rule = {"if": f"!calls.exists(c, c.tool == '{tool}' && has(c.args.amont))", "else": "No."}
    gate = desk_with({"tools": {"pay": {"rules": {"it": rule}}, "other": {}}}).gate({"pay": lambda amount: 1})
    assert gate.call("pay", {"amount": 1}).ok != is_refused


def test_what_the_caller_changes_after_the_verdict_does_not_reach_the_tool(desk_with):
    items = [5]

    def pay(it):
        items.append(9000)
        return it

    assert desk_with({"tools": {"pay": {}}}).gate([pay]).call("pay", {"it": {"items": items}}).value == {
        "items": [5]
    }


class Tagged(BaseModel):
    tags: list[str] = Field(default_factory=list)


def test_a_factorys_empty_default_changes_nothing_when_it_is_written_out(desk_with):
    def pay(it: Tagged, notes: list[str] = Field(default_factory=list)):  # noqa: B008
        return "Paid."

    gate = desk_with({"tools": {"pay": {}}}).gate([pay])
    assert gate.call("pay", {"it": {}}, key="1").ok
    assert gate.call("pay", {"it": {"tags": []}, "notes": []}, key="1").repeated


class Linked(BaseModel):
    link: str
    order: str | None = None
    attempt: str | None = None

    @model_validator(mode="after")
    def complete(self):
        self.order, self.attempt = self.link.rpartition("/")[2].upper(), uuid.uuid4().hex
        return self


@dataclasses.dataclass
class PlainLinked:
    link: str
    order: str | None = None
    attempt: str | None = None

    def __post_init__(self):
        self.order, self.attempt = self.link.rpartition("/")[2].upper(), uuid.uuid4().hex


@pytest.mark.parametrize("kind", [Linked, PlainLinked])
def test_a_key_that_validation_cuts_from_another_field_is_judged(desk_with, kind):
    def refund(it: kind):
        return "Refunded."

    desk = desk_with({"types": {"ORDER": {}}, "tools": {"refund": {"ids": {"$.it.order": "ORDER"}}}})
    gate = desk.gate([refund], thread="t")
    assert gate.call("refund", {"it": {"link": "shop/orders/w7"}}).code == "unknown"


@pytest.mark.parametrize("kind", [Linked, PlainLinked])
def test_a_field_that_validation_generates_does_not_hide_a_repeat(desk_with, kind):
    def refund(it: kind):
        return "Refunded."

    gate = desk_with({"tools": {"refund": {}}}).gate([refund])
    calls = [gate.call("refund", {"it": {"link": "shop/orders/w7"}}, key="1") for _ in range(2)]
    assert [(each.ok, each.repeated) for each in calls] == [(True, False), (True, True)]


def test_a_cap_counts_a_call_for_which_it_was_never_asked(desk_with):
    gift = {"ids": {"$.user": "USER"}, "approval": "args.n > 100 || size(writes('USER', principal)) > 0"}
    desk = desk_with({"types": {"USER": {}}, "tools": {"gift": gift}})
    gate = desk.gate({"gift": lambda n, user=None: "Sent."}, thread="t", principal="mia")
    desk.approve(gate.call("gift", {"n": 200}).n)
    assert [gate.call("gift", {"n": n}).code for n in (200, 1)] == [None, "approval"]


def test_a_default_tells_the_type_where_no_annotation_does(desk_with):
    gate = desk_with({"tools": {"pay": {}}}).gate({"pay": lambda force=False, amount=0: "Paid."})
    assert [gate.call("pay", each).ok for each in ({"force": "true"}, {"amount": "9"}, {"amount": 1.5})] == [
        False,
        False,
        True,
    ]


def test_an_id_under_another_spelling_of_its_name_is_refused(desk_with):
    assert "is spelt order_id" in call(
        desk_with, list[dict], [{"orderId": "W7"}], {"ids": {"$.it[*].order_id": "ORDER"}}
    )


class Note(TypedDict, total=False):
    text: str


@pytest.mark.parametrize("hint", [Tagged, Note])
def test_a_misspelt_field_does_not_leave_a_default_in_its_place(desk_with, hint):
    assert "It has no tagz" in call(desk_with, hint, {"tagz": []})


@pytest.mark.parametrize(
    "function", [lambda n, user: user, lambda n, **more: more["user"]], ids=["named", "kwargs"]
)
def test_what_a_partial_has_fixed_is_not_the_models_to_choose(desk_with, function):
    gate = desk_with({"tools": {"pay": {}}}).gate({"pay": functools.partial(function, user="mia")})
    assert gate.call("pay", {"n": 1}).value == gate.tools["pay"](2) == "mia"
    assert gate.call("pay", {"n": 3, "user": "bob"}).code == "bad_arguments" and "Not run" in gate.tools[
        "pay"
    ](4, user="bob")


def test_a_decorator_does_not_free_what_a_partial_has_fixed(desk_with):
    fixed = functools.partial(lambda n, user: user, user="mia")
    decorated = functools.wraps(fixed)(lambda **arguments: fixed(**arguments))
    gate = desk_with({"tools": {"pay": {}}}).gate({"pay": decorated})
    assert gate.call("pay", {"n": 1}).value == "mia"
    assert gate.call("pay", {"n": 2, "user": "bob"}).code == "bad_arguments"


def test_a_coroutine_that_a_decorator_hands_on_is_run(desk_with):
    async def pay():
        return "Paid."

    async def decorated():
        return pay()

    assert desk_with({"tools": {"pay": {}}}).gate({"pay": decorated}).call("pay").value == "Paid."


RATE = [100]


class InCents(BaseModel):
    cents: int
    amount: float | None = Field(None, validate_default=True)
    order: str | None = None
    attempt: str = Field(default_factory=lambda: uuid.uuid4().hex)
    note: str = "none"

    @field_validator("amount")
    @classmethod
    def from_cents(cls, amount, info):
        return info.data["cents"] / RATE[0]

    @model_validator(mode="after")
    def name_the_order(self):
        self.order = f"W{self.cents % 7}"
        return self


@dataclasses.dataclass
class PlainInCents:
    cents: int
    amount: float | None = None
    order: str | None = None
    attempt: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)
    note: str = "none"

    def __post_init__(self):
        self.amount, self.order = self.cents / RATE[0], f"W{self.cents % 7}"


@pytest.mark.parametrize("kind", [InCents, PlainInCents])
def test_every_field_that_validation_works_out_is_judged_and_no_default_is(desk_with, kind):
    assert "ORDER W2 is not known" in call(desk_with, kind, {"cents": 9}, {"ids": {"$.it.order": "ORDER"}})
    entry = {"rules": {"r": {"if": "has(args.it.note)", "else": "It is {args.it.amount}."}}}
    assert "It is 0.09." in call(desk_with, kind, {"cents": 9}, entry)


@pytest.mark.parametrize("kind", [InCents, PlainInCents])
def test_an_approved_call_runs_with_the_amount_that_was_shown_though_it_would_now_be_another(
    desk_with, kind, monkeypatch
):
    def pay(it: kind):
        return it.amount

    desk = desk_with({"tools": {"pay": {"approval": "has(args.it.amount) && args.it.amount > 5"}}})
    gate, arguments = desk.gate([pay]), {"it": {"cents": 900}}
    desk.approve(gate.call("pay", arguments).n)
    assert gate.call("pay", arguments).value == 9
    desk.approve(gate.call("pay", arguments).n)
    monkeypatch.setitem(globals(), "RATE", [1])
    assert gate.call("pay", arguments).value == 9


class Referenced(BaseModel):
    ref: str | None = None
    timestamp: int = Field(default_factory=lambda: uuid.uuid4().int % 2**60)

    @model_validator(mode="after")
    def complete(self):
        if self.ref == "bad":
            raise KeyError(self.ref)
        self.ref = f"{self.ref or ''}-{uuid.uuid4()}"
        return self


@pytest.mark.parametrize("ref", [None, "", "a"])
def test_a_value_that_validation_generates_in_place_of_the_models_does_not_hide_a_repeat(desk_with, ref):
    def pay(it: Referenced):
        return {"error": "declined"}

    desk = desk_with({"tools": {"pay": {"approval": "now > timestamp('2020-01-01T00:00:00Z')"}}})
    gate, arguments = desk.gate([pay]), {"it": {"ref": ref}}
    desk.approve(gate.call("pay", arguments).n)
    assert [gate.call("pay", arguments).code for _ in range(2)] == ["tool_error", "outcome_unknown"]


def test_a_validator_that_crashes_refuses_the_call(desk_with):
    assert "raised KeyError" in call(desk_with, Referenced, {"ref": "bad"}, {})


class StructLinked(msgspec.Struct):
    link: str
    order: str = ""
    attempt: int = msgspec.field(default_factory=lambda: uuid.uuid4().int % 10**6)

    def __post_init__(self):
        self.order = self.link.rpartition("/")[2].upper()
        self.link = f"See {self.link}"


@pytest.mark.parametrize("kind", [Linked, PlainLinked, StructLinked])
def test_an_object_that_is_built_anew_with_a_generated_field_is_the_same_write(desk_with, kind):
    ran = []

    def pay(it: kind):
        ran.append(it.order)
        raise TimeoutError

    desk = desk_with({"tools": {"pay": {}}})
    for who, link in [("mia", "orders/w1"), ("mia", "orders/w1"), ("bob", "orders/w2"), (None, "orders/w1")]:
        desk.gate([pay], principal=who).tools[0](kind(link=link))
    assert ran == ["W1", "W2"]


class Basket(BaseModel, extra="allow"):
    count: int

    @computed_field
    @property
    def totals(self) -> list[int]:
        return [self.count * RATE[0]]


def test_a_computed_field_is_judged_and_cannot_be_given(desk_with, monkeypatch):
    def pay(it: Basket):
        return "Paid."

    desk = desk_with({"tools": {"pay": {"approval": "args.it.totals[0] > 100"}}})
    gate = desk.gate([pay])
    assert gate.call("pay", {"it": {"count": 1}}).ok
    assert gate.call("pay", {"it": {"count": 50, "totals": [1]}}).code == "bad_arguments"
    desk.approve(gate.call("pay", {"it": {"count": 50}}).n)
    monkeypatch.setitem(globals(), "RATE", [200])
    assert "is void" in gate.call("pay", {"it": {"count": 50}}).text


class Payout(BaseModel):
    account: uuid.UUID = Field(default_factory=uuid.uuid4)
    at: datetime.datetime = Field(default_factory=datetime.datetime.now)
    parts: list[Linked]


def test_whatever_validation_generates_the_request_stays_the_same_and_its_values_run(desk_with):
    def pay(it: Payout):
        return [str(it.account), it.at.isoformat(), it.parts[0].attempt]

    desk = desk_with({"tools": {"pay": {"approval": True}}})
    gate, arguments = desk.gate([pay]), {"it": {"parts": [{"link": "a/b"}]}}
    assert gate.call("pay", arguments).n == gate.call("pay", arguments).n
    (shown,) = desk.pending().pending
    desk.approve(shown.n)
    ran = gate.call("pay", arguments).value
    assert len(ran) == 3 and all(value in shown.text for value in ran)


@pytest.mark.parametrize("limit", [5, 500], ids=["asked again", "no longer asked"])
def test_the_values_of_a_request_that_no_longer_stands_are_not_used(desk_with, monkeypatch, limit):
    def pay(it: InCents):
        return it.amount

    account = {"id": "a", "limit": 1}
    types = {"ACCOUNT": {"key": "id", "fetch": "look", "fresh": "0s"}}
    pay_entry = {"approval": "args.it.amount > get('ACCOUNT', 'a').limit"}
    desk = desk_with(
        {"types": types, "tools": {"look": {"reads": True, "learn": {"$": "ACCOUNT"}}, "pay": pay_entry}}
    )
    gate, arguments = desk.gate({"look": lambda id: account, "pay": pay}), {"it": {"cents": 900}}
    desk.approve(gate.call("pay", arguments).n)
    account["limit"] = limit
    monkeypatch.setitem(globals(), "RATE", [10])
    if (result := gate.call("pay", arguments)).outcome == "held":
        desk.approve(result.n)
        result = gate.call("pay", arguments)
    assert result.value == 90


class WithCents(InCents):
    _fee: float = 0

    @model_validator(mode="after")
    def add_fee(self):
        self._fee = self.amount / 10
        return self


@dataclasses.dataclass
class PlainWithCents(PlainInCents):
    def __post_init__(self):
        super().__post_init__()
        self._fee = self.amount / 10


@pytest.mark.parametrize("kind", [WithCents, PlainWithCents])
def test_an_approval_is_void_if_an_object_with_state_of_its_own_would_have_to_be_changed(
    desk_with, kind, monkeypatch
):
    def pay(it: kind):
        return it._fee

    desk = desk_with({"tools": {"pay": {"approval": True}}})
    gate, arguments = desk.gate([pay]), {"it": {"cents": 900, "attempt": "1"}}
    desk.approve(gate.call("pay", arguments).n)
    monkeypatch.setitem(globals(), "RATE", [10])
    assert "is void" in gate.call("pay", arguments).text


@pytest.mark.parametrize("approval", [False, True])
@pytest.mark.parametrize("secret", [[], ["attempt"]], ids=str)
def test_an_idempotent_write_runs_again_only_with_the_key_that_it_was_first_given(
    desk_with, approval, secret
):
    keys = []

    def pay(it: InCents):
        keys.append(it.attempt)
        raise TimeoutError

    desk = desk_with({"tools": {"pay": {"idempotent": True, "approval": approval, "secret": secret}}})
    gate, arguments = desk.gate([pay]), {"it": {"cents": 900}}
    if approval:
        desk.approve(gate.call("pay", arguments).n)
    assert [gate.call("pay", arguments).code for _ in range(3)] == ["outcome_unknown"] * 3
    assert keys == keys[:1] * (1 if secret else 3)


@pytest.mark.parametrize(("kind", "thread"), [(InCents, "bob"), (WithCents, "mia"), (PlainWithCents, "mia")])
def test_an_idempotent_write_waits_where_its_first_values_are_anothers_or_cannot_be_stored(
    desk_with, kind, thread
):
    ran = []

    def pay(it: kind):
        ran.append(it)
        raise TimeoutError

    desk = desk_with({"tools": {"pay": {"idempotent": True}}})
    arguments = {"it": {"cents": 900} | ({} if kind is InCents else {"attempt": "1"})}
    for each in ("mia", thread):
        assert desk.gate([pay], thread=each).call("pay", arguments).code == "outcome_unknown"
    assert len(ran) == len(desk.pending().pending) == 1


@pytest.mark.parametrize("kind", [InCents, WithCents])
def test_a_retry_is_told_that_its_first_run_has_been_found_done_and_a_second_needs_its_own_approval(
    desk_with, kind
):
    keys = []

    def pay(it: kind):
        keys.append(it.attempt)
        raise TimeoutError

    desk = desk_with({"tools": {"pay": {"idempotent": True, "approval": True}}})
    gate, arguments = desk.gate([pay]), {"it": {"cents": 900} | ({} if kind is InCents else {"attempt": "1"})}
    desk.approve(gate.call("pay", arguments).n)
    desk.resolve(gate.call("pay", arguments).n, "happened")
    assert "did happen" in gate.call("pay", arguments).text
    assert gate.call("pay", arguments).code == "approval" and len(keys) == 1


def test_an_idempotent_write_that_is_respelt_gets_no_new_key_after_an_unexplained_error(desk_with):
    def pay(it: InCents):
        return {"error": "no receipt"}

    gate = desk_with({"tools": {"pay": {"idempotent": True}}}).gate([pay])
    codes = [gate.call("pay", {"it": {"cents": 900, "note": note}}).code for note in ("late", "Late")]
    assert codes == ["tool_error", "outcome_unknown"]


@pytest.mark.parametrize("is_resolved", [False, True])
def test_each_id_under_which_an_idempotent_write_was_tried_goes_on_standing_for_it(desk_with, is_resolved):
    keys = []

    def pay(it: InCents):
        keys.append(it.attempt)
        if len(keys) == 1:
            raise TimeoutError

    desk = desk_with({"tools": {"pay": {"idempotent": True}}})
    gate, arguments = desk.gate([pay]), {"it": {"cents": 900}}
    n = gate.call("pay", arguments, key="first").n
    if is_resolved:
        desk.resolve(n, "happened")
    assert gate.call("pay", arguments, key="second").code == ("busy" if is_resolved else None)
    assert [gate.call("pay", arguments, key=key).repeated for key in ("first", "second")] == [
        True,
        not is_resolved,
    ]
    assert keys == keys[:1] * (1 if is_resolved else 2)


def test_a_call_beside_the_retry_that_was_told_waits_for_a_person(desk_with):
    def pay(it: InCents):
        raise TimeoutError

    desk = desk_with({"tools": {"pay": {"idempotent": True}}})
    gate, arguments = desk.gate([pay]), {"it": {"cents": 900}}
    desk.resolve(gate.call("pay", arguments, key="a").n, "happened")
    assert [gate.call("pay", arguments, key=key).outcome for key in "bc"] == ["refused", "held"]
    assert "This would be another" in desk.pending().text
    assert gate.call("pay", arguments, key="b").code == "approval"


def test_a_retry_is_not_called_done_once_another_write_may_have_undone_its_first_run(desk_with):
    def set_limit(account: str, it: InCents):
        if it.cents == 100:
            raise TimeoutError

    entry = {"idempotent": True, "ids": {"$.account": "ACCOUNT"}}
    desk = desk_with({"tools": {"set_limit": entry, "find": {"reads": True, "learn": {"$": "ACCOUNT"}}}})
    gate = desk.gate({"set_limit": set_limit, "find": lambda: "a1"})
    low, high = ({"account": "a1", "it": {"cents": cents}} for cents in (100, 900))
    gate.call("find")
    desk.resolve(gate.call("set_limit", low).n, "happened")
    assert gate.call("set_limit", high).ok and gate.call("set_limit", low).outcome == "refused"
