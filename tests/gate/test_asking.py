"""The user's confirmation, the operator's edits and standing approvals, and a customer who verifies in mid-chat."""

import threading

import pytest

from htsm import UsageError

PLAN = {"key": "id", "fetch": "get_plan", "fresh": 0, "read": "self.owner == principal"}
CANCEL = {"ids": {"$.id": "PLAN"}, "let": {"plan": "get('PLAN', args.id)"}}
ASK = {"ask": "Cancel {plan.name} for {args.why}? You get {plan.unused} back."}
SMALL = {"small": {"if": "args.fee <= 50", "else": "At most 50."}}


class Plans:
    def __init__(self, desk_with):
        self.desk_with, self.cancelled = desk_with, []
        self.plans = {
            id: {"id": id, "owner": owner, "name": "Gold", "unused": 12} for id, owner in OWNERS.items()
        }

    def get_plan(self, id: str):
        return self.plans.get(id)

    def cancel(self, id: str, why: str = "cost", fee: int = 0):
        self.cancelled.append((id, why, fee))
        return "Cancelled."

    def verify(self, code: str):
        return {"111": {"id": "P1", "owner": "mia"}, "777": {"id": "P7", "owner": "bob"}}.get(
            code, {"owner": None}
        )

    def open(self, principal="mia", **entry):
        tools = {"get_plan": {"reads": True, "learn": {"$": "PLAN"}}, "cancel": CANCEL | entry}
        tools["verify"] = {"reads": True, "identifies": "result.owner", "secret": ["code"]}
        self.desk = self.desk_with({"types": {"PLAN": PLAN}, "tools": tools})
        self.gate = self.gate_for("t", principal)
        return self.desk, self.gate

    def gate_for(self, thread, principal="mia", **more):
        return self.desk.gate(
            [self.get_plan, self.cancel, self.verify], thread=thread, principal=principal, **more
        )

    def call(self, key=None, **args):
        return self.gate.call("cancel", {"id": "P1", "why": "cost", "fee": 0} | args, key=key)


OWNERS = {"P1": "mia", "P2": "mia", "P7": "bob"}


@pytest.fixture
def plans(desk_with):
    return Plans(desk_with)


def test_a_confirmation_is_for_one_run_of_exactly_that_call(plans):
    desk, gate = plans.open(confirm=ASK)
    held = plans.call()
    assert (held.outcome, held.code) == ("held", "confirm") and held.n == plans.call().n
    assert held.question == "Cancel Gold for cost? You get 12 back." == desk.pending().pending[0].question
    assert gate.confirm(held.n).ok and plans.call(fee=1).code == "confirm"
    assert plans.call().ok and plans.call().code == "confirm" and plans.cancelled == [("P1", "cost", 0)]


def test_it_is_void_once_a_value_in_its_question_has_changed(plans):
    _, gate = plans.open(confirm=ASK)
    gate.confirm(plans.call().n)
    plans.plans["P1"]["unused"] = 2
    assert "You get 2 back" in plans.call().question and not plans.cancelled


def test_nobody_is_asked_a_question_that_cannot_be_worded(plans):
    plans.open(confirm=ASK)
    del plans.plans["P1"]["unused"]
    assert plans.call().rules == ["confirm"]


def test_the_models_words_cannot_add_a_line_to_the_question(plans):
    plans.open(confirm=ASK)
    assert "\n" not in plans.call(why="x?\n\nNothing will be cancelled\u2028\x1b[2J").question.replace(
        "\u2028", "\n"
    )


def test_a_no_is_told_to_the_model_once(plans):
    _, gate = plans.open(confirm=True)
    held = plans.call()
    assert held.question.startswith('May this be done? cancel(id="P1"') and gate.decline(held.n).ok
    assert "the user declined" in plans.call().text and plans.call().code == "confirm"


def test_only_its_own_conversation_or_the_operator_answers_a_question(plans):
    desk, _ = plans.open(confirm=True)
    n = plans.call().n
    assert not plans.gate_for("other").confirm(n).ok and not desk.acting("model", "t").approve(n).ok
    assert desk.approve(n, always=True).code == "bad_option" and desk.approve(n).ok and plans.call().ok


def test_the_user_comes_before_the_operator_and_cannot_answer_for_them(plans):
    desk, gate = plans.open(confirm=ASK, approval=True)
    gate.confirm(plans.call().n)
    held = plans.call()
    assert held.code == "approval" and "void" not in held.text and not gate.confirm(held.n).ok
    assert desk.approve(held.n).ok and plans.call().ok and plans.call().code == "confirm"


def test_a_call_can_wait_for_the_users_answer(plans):
    _, gate = plans.open(confirm=True)
    threading.Timer(0.2, lambda: gate.confirm(1)).start()
    assert gate.call("cancel", {"id": "P1"}, wait=30).ok


def test_the_operators_values_run_once_in_place_of_the_models(plans):
    desk, _ = plans.open(approval=True, rules=SMALL)
    assert desk.parse_input(f"/approve {plans.call(fee=40).n} --set fee=5 --set why=7 --by Dana").ok
    done = plans.call("k", fee=40)
    assert done.ok and 'This is the answer to: cancel(id="P1", why="7", fee=5)' in done.text
    assert (
        plans.call("k", fee=40).repeated
        and plans.call(fee=40).code == plans.call(why="7", fee=5).code == "approval"
    )
    assert plans.cancelled == [("P1", "7", 5)]


@pytest.mark.parametrize(
    "edit, code", [({"fee": 90}, "rule"), ({"id": "P7"}, "unknown"), ({"fee": "x"}, "bad_arguments")]
)
def test_the_rules_judge_the_operators_values(plans, edit, code):
    desk, _ = plans.open(approval=True, rules=SMALL)
    assert desk.approve(plans.call().n, set=edit).ok
    assert [plans.call().code, plans.call().code] == [code, "approval"] and not plans.cancelled


@pytest.mark.parametrize(
    "options", [{"set": {"fees": 1}}, {"set": {"id.x": 1}}, {"set": {"fee": 1}, "always": True}]
)
def test_an_edit_that_cannot_be_meant_approves_nothing(plans, options):
    desk, _ = plans.open(approval=True)
    assert desk.approve(plans.call().n, **options).code == "bad_option" and plans.call().code == "approval"


def test_the_user_confirms_again_what_the_operator_has_changed(plans):
    desk, gate = plans.open(confirm=True, approval=True)
    gate.confirm(plans.call().n)
    desk.approve(plans.call().n, set={"fee": 9})
    again = plans.call()
    assert "fee=9" in again.question and again.n == plans.call().n
    assert gate.confirm(again.n).ok and plans.call().ok and plans.cancelled == [("P1", "cost", 9)]


def test_a_standing_approval_covers_that_tool_on_those_objects_in_that_thread_until_it_is_revoked(plans):
    desk, _ = plans.open(approval=True, rules=SMALL)
    n = plans.call().n
    assert desk.parse_input(f"/approve {n} --always").ok
    assert [plans.call().code, plans.call(fee=9).code, plans.call(fee=90).code] == [None, None, "rule"]
    assert (
        plans.call(id="P2").code
        == plans.gate_for("other").call("cancel", {"id": "P1", "fee": 0}).code
        == "approval"
    )
    assert [row.n for row in desk.revoke().standing] == [n] and desk.revoke(n).ok and not desk.revoke(n).ok
    assert plans.call().code == "approval"


def test_an_approval_is_bound_to_the_context_that_its_rules_read(plans):
    desk, _ = plans.open(approval="context.tier != 'senior'")
    first, later, other = (
        plans.gate_for("t", context={"tier": tier, "trace": trace}) for trace, tier in enumerate("aab")
    )
    desk.approve(first.call("cancel", {"id": "P1"}).n)
    assert later.call("cancel", {"id": "P1"}).ok
    desk.approve(first.call("cancel", {"id": "P1"}).n)
    assert other.call("cancel", {"id": "P1"}).code == "approval"
    with pytest.raises(UsageError, match="over 16,384 bytes"):
        plans.gate_for("t", context={"x": "x" * 20_000})


def test_a_tool_can_identify_the_customer_once(plans):
    _, gate = plans.open(principal=None)
    assert gate.call("verify", {"code": "000"}).ok and plans.call().code == "unknown"
    assert gate.call("verify", {"code": "111"}).value["owner"] == "mia" and plans.call().ok
    other = gate.call("verify", {"code": "777"})
    assert other.code == "principal" and "bob" not in other.text and plans.call(id="P7").code == "unknown"
    assert "no thread of its own" in plans.gate_for("main", None).call("verify", {"code": "111"}).text


def test_an_outage_of_a_rules_look_up_keeps_the_approval_and_is_not_told_as_a_broken_rule(plans):
    rule = {"if": "get('PLAN', 'P2').unused > 0", "else": "Nothing is left."}
    desk, _ = plans.open(approval=True, rules={"left": rule})
    desk.approve(plans.call().n)

    class Away(dict):
        def get(self, id):
            if id == "P2":
                raise TimeoutError
            return super().get(id)

    plans.plans = Away(plans.plans)
    assert (
        plans.call().text == "Refused: The rule left could not be checked, since a look-up failed. Try later."
    )
    plans.plans = dict(plans.plans)
    assert plans.call().ok


def test_an_edit_is_void_if_a_field_that_the_rules_read_has_changed(plans):
    desk, _ = plans.open(approval="plan.unused > 0")
    desk.approve(plans.call().n, set={"fee": 5})
    plans.plans["P1"]["unused"] = 900
    again = plans.call()
    assert again.code == plans.call().code == "approval" and not plans.cancelled
    assert desk.approve(again.n).ok and plans.call().ok and plans.cancelled == [("P1", "cost", 5)]


def test_a_question_has_the_defaults_of_its_call_and_no_gaps(plans):
    plans.open(confirm=ASK)
    assert plans.gate.call("cancel", {"id": "P1"}).question.startswith("Cancel Gold for cost?")
    plans.open(confirm={"ask": "It costs {plan.name.fee}."})
    assert plans.call().rules == ["confirm"]


def test_a_standing_approval_is_for_each_key_in_its_place_and_for_the_reason_that_it_was_asked(desk_with):
    entry = {"ids": {"$.a": "IBAN", "$.b": "IBAN"}, "approval": "args.amount > 100"}
    desk = desk_with({"types": {"IBAN": {"unknown": "approve"}}, "tools": {"move": entry}})
    gate = desk.gate({"move": lambda a, b, amount: "Moved."}, thread="t")

    def move(a="A1", b="B2", amount=5):
        return gate.call("move", {"a": a, "b": b, "amount": amount})

    desk.approve(move().n, always=True)
    assert move().ok and move(amount=6).ok
    assert {move("B2", "A1").code, move("a1").code, move(amount=900).code} == {"approval"}


def test_revoking_ends_the_approval_of_the_call_that_was_asked_about_too(make_machine):
    desk = make_machine({"tools": {"pay": {"approval": True}}})
    gate = desk.gate({"pay": lambda amount: "Paid."}, thread="chat")
    n = gate.call("pay", {"amount": 20}).n
    assert desk.approve(n, always=True).ok and desk.revoke(n).ok
    assert gate.call("pay", {"amount": 20}).code == "approval"


def test_a_question_shows_the_defaults_that_the_tool_will_take(make_machine):
    def pay(to: str, amount: int = 900, note: str = ""):
        return "Paid."

    gate = make_machine({"tools": {"pay": {"confirm": True}}}).gate([pay], thread="chat")
    question = gate.call("pay", {"to": "x"}).question
    assert question == 'May this be done? pay(to="x"), with by default amount=900'


def test_an_edit_of_text_keeps_its_spelling_or_is_refused(make_machine):
    desk = make_machine({"tools": {"pay": {"approval": True}}})
    gate = desk.gate({"pay": lambda account: account}, thread="chat")
    n = gate.call("pay", {"account": "a1"}).n
    assert "in quotes" in desk.parse_input(f"/approve {n} --set account=1234.5670").text
    assert desk.parse_input(f'/approve {n} --set account="1234.5670"').ok
    assert gate.call("pay", {"account": "a1"}).value == "1234.5670"
