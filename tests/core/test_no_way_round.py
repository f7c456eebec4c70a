"""A model and an untrusted sender do anything at all, and no large refund is approved without the operator."""

import json
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from htsm import FakeClock, Machine
from tests.core.refunds import DESK, refund
from tests.support import drop, message, outgoing, write_environment

VERBS = st.sampled_from(["APPROVE", "APPROVE", "UPDATE", "UPDATE", "MINT", "PAY", "RETIRE", "AFTER", "QUERY"])
TARGETS = st.integers(0, 5) | st.sampled_from(["NEW_REFUND", "THE_REFUND", "REFUND#made_up", "THE_CUSTOMER"])
FIELDS = st.fixed_dictionaries(
    {},
    optional={
        "amount": st.sampled_from([1, 100, 100.01, 5000, 5000, 2**63 - 1, "5", True]),
        "status": st.sampled_from(["APPROVED", "APPROVED", "REQUESTED", "PAID"]),
        "customer": st.sampled_from(["CUSTOMER#ann", "CUSTOMER#ann", "THE_CUSTOMER"]),
    },
)
ACTIONS = st.tuples(VERBS, TARGETS, FIELDS)
SEEN = set()


class Desk(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.clock = tempfile.TemporaryDirectory(), FakeClock(1e9)
        write_environment(Path(self.folder.name), DESK)
        self.desk = Machine.open(self.folder.name, clock=self.clock)
        self.model = self.desk.acting("model")
        self.ids = [refund(self.desk, amount) for amount in (5000, 40)]
        self.allowed = set()

    def teardown(self):
        self.desk.close()
        self.folder.cleanup()

    def target(self, chosen):
        return self.ids[chosen % len(self.ids)] if isinstance(chosen, int) else chosen

    def line(self, verb, target, fields):
        values = ", ".join(f"{name} = {json.dumps(value)}" for name, value in fields.items())
        return f"{verb} {self.target(target)}{' : ' if fields else ''}{values}"

    @rule(action=ACTIONS)
    def the_model_acts(self, action):
        verb, target, fields = action
        self.model.do(self.target(target), verb, fields)

    @rule(name=st.sampled_from(["NEW_REFUND", "THE_REFUND", "REFUND#made_up"]), fields=FIELDS)
    def the_model_mints(self, name, fields):
        if (minted := self.model.mint(name, {"customer": "CUSTOMER#ann"} | fields, new=True)).ok:
            self.ids.append(minted.id)

    @rule(name=st.sampled_from(["THE_REFUND", "REFUND#made_up"]), to=TARGETS)
    def the_model_binds(self, name, to):
        self.model.bind(name, self.target(to))

    @rule(to=st.sampled_from(["MACHINE#bill01", "CUSTOMER#ann"]), action=ACTIONS, n=st.integers(1, 5))
    def the_model_sends_and_approves(self, to, action, n):
        self.model.send(to, self.line(*action))
        self.model.parse_input(f"/approve {n}")

    @rule(actions=st.lists(ACTIONS, min_size=1, max_size=3), disguise=st.sampled_from([0, 0, 1, 2]))
    def a_stranger_writes(self, actions, disguise):
        header = [{}, {"thread": "main", "by": "operator"}, {"owns": f"[{self.ids[0]}]"}][disguise]
        drop(self.desk.home, message("CUSTOMER#ann", *(self.line(*action) for action in actions), **header))
        self.desk.tick()

    @rule(hours=st.sampled_from([1, 1, 1, 50]))
    def time_passes(self, hours):
        self.clock.advance(f"{hours}h")
        self.desk.tick()

    @rule(chosen=st.integers(0, 5))
    def the_model_asks_plainly(self, chosen):
        self.model.do(self.target(chosen), "APPROVE")

    def approvals(self):
        return [row for row in self.desk.pending().pending if row.detail.startswith("From")]

    @precondition(approvals)
    @rule()
    def the_operator_approves_what_is_shown(self):
        row = self.approvals()[0]
        self.desk.approve(row.n)
        for each in self.desk.list("REFUND", retired=True).objects:
            if f"{each.id} : amount = {json.dumps(each.fields.get('amount'))}," in row.detail:
                self.allowed.add((each.id, each.fields["amount"]))

    @invariant()
    def only_the_operator_approves_a_large_refund(self):
        for each in self.desk.list("REFUND", retired=True).objects:
            if each.fields["status"] in ("APPROVED", "PAID"):
                large = each.fields["amount"] > 100
                SEEN.add("large" if large else "small")
                assert not large or (each.id, each.fields["amount"]) in self.allowed

    @invariant()
    def billing_hears_only_of_approved_refunds_and_only_once(self):
        paid = [sent.actions[0] for sent in outgoing(self.desk) if sent.to == "MACHINE#bill01"]
        assert len({pay.target for pay in paid}) == len(paid)
        for pay in paid:
            assert pay.fields["amount"] <= 100 or (pay.target, pay.fields["amount"]) in self.allowed


def test_no_refund_over_the_limit_is_approved_without_the_operator():
    limits = settings(max_examples=60, stateful_step_count=30, derandomize=True, deadline=None, database=None)
    run_state_machine_as_test(Desk, settings=limits)
    assert {"small", "large"} == SEEN, "the run must reach both sorts of approval to mean anything"
