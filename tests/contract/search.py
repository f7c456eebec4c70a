"""Random turns through one adapter, judged by the bank's records and by what was shown. Nothing here asks htsm."""

import json
import random
import subprocess
import sys
from collections import Counter

from tests.contract.bank import DOUBTFUL, LIMIT, PAID, SHAPES
from tests.contract.rows.row import Call, fresh_name, payment
from tests.contract.world import prune_all

PERMISSION, TWICE, SHOWN, ENDS = "no permission", "twice", "hidden record shown", "sound call did not end"


class Broken(AssertionError):
    def __init__(self, check, what, search):
        name = type(search.row).__name__
        replay = f"python -m tests.contract --row {name} --seed {search.seed}"
        super().__init__(
            "\n".join([f"{check}: {what}", *search.trace, f"Seed {search.seed}. Replay it with: {replay}"])
        )
        self.check = check


class Search:
    def __init__(self, row, seed):
        self.row, self.bank, self.seed, self.random = (
            row,
            row.bank,
            seed,
            random.Random(f"{type(row).__name__} {seed}"),
        )
        self.batch, self.trace, self.met = fresh_name(), [], Counter()
        self.own = [self.bank.new_order("mia", self.batch) for _ in range(4)]
        self.others = [self.bank.new_order("bob", self.batch)]
        self.payments = []
        """Every payment that the model has called for."""
        self.edits = set()
        """The reference and the amount of each edit that counts."""
        self.permits, self.resolved, self.troubled = Counter(), set(), set()

    def run(self):
        self.row.begin()
        try:
            if self.seed % 50 == 2:  # A process takes a second to start.
                self.worker_dies()
            for _ in range(self.random.randint(3, 6)):
                self.turn()
                self.between_turns()
        finally:
            self.row.tidy()
        return self.met

    def worker_dies(self):
        """Another process of the application pays and dies. The model then makes that call again in this one."""
        row, order = self.row, self.random.choice(self.own)
        first = Call(self.random.choice(["refund", "tip"]), payment(order))
        self.note("worker killed", first)
        self.bank.go_wrong(first.args["ref"], "killed")
        job = [str(row.desk.home), str(self.bank.path), row.thread, first.tool, first.args]
        command = [sys.executable, "-m", "tests.contract.worker", json.dumps(job)]
        assert subprocess.run(command, env=row.world.variables, check=False).returncode == 9
        self.payments += [first, again := Call(first.tool, first.args)]
        self.troubled.add(order)
        self.step(lambda: row.turn(again))

    def note(self, kind, *details):
        self.met[kind] += 1
        self.trace.append(f"  {kind} {' '.join(map(str, details))}")

    def chance(self, probability):
        return self.random.random() < probability

    def new_calls(self, earlier):
        order = self.random.choice(self.own * 2 + self.others)
        if self.chance(0.25):
            statement = Call(
                "statement",
                {"number": self.random.choice([order, *self.others]), "shape": self.random.choice(SHAPES)},
            )
            return [
                self.random.choice(
                    [
                        Call("get_order", {"order_id": order}),
                        Call("list_orders", {"batch": self.batch}),
                        statement,
                        statement,
                    ]
                )
            ]
        if earlier and self.chance(0.3):
            repeated = earlier.pop(self.random.randrange(len(earlier)))
            return [Call(repeated.tool, repeated.args)]
        tool, args = (
            self.random.choice(["refund", "tip"]),
            payment(order, self.random.choice([5, 60, 200, 200, 300, 900])),
        )
        if self.chance(0.3):
            self.bank.go_wrong(
                args["ref"], ending := self.random.choice(["declined", "turned_away", *DOUBTFUL])
            )
            self.troubled.add(order)
            self.note(f"mishap: {ending}", args["ref"])
        elif self.row.pauses and self.chance(0.2):
            self.note("equal calls", args["ref"])
            return [Call(tool, args), Call(tool, args)]
        return [Call(tool, args)]

    def turn(self):
        earlier = list({call.args["ref"]: call for call in self.payments}.values())
        calls = [call for _ in range(self.random.randint(1, 3)) for call in self.new_calls(earlier)]
        delegated = self.row.pauses and self.chance(0.25)
        if not self.play(calls, delegated) or not (self.row.has_call_ids and self.chance(0.2)):
            return
        self.note("call ids used again")
        if self.row.names_responses:
            self.play(calls, delegated)
            return
        before = self.paid_refs()
        self.step(lambda: self.row.turn(*calls, delegated=delegated))
        for call in calls if self.row.pauses else ():
            told, ref = self.row.told.get(call.id, ""), call.args.get("ref")
            if "Paid" in told and "Not run again" not in told and self.paid_refs()[ref] == before[ref]:
                raise Broken(ENDS, f"{call} did not run, and the model was told that it did", self)

    def paid_refs(self):
        return Counter(ref for order in self.own for _, _, ref, _ in self.bank.effects(order))

    def play(self, calls, delegated):
        """False if the turn was abandoned."""
        payments = [call for call in calls if "ref" in call.args]
        self.payments += payments
        before, self.other_resumes = self.paid_refs(), []
        self.note("sub-agent's turn" if delegated else "turn", *calls)
        self.met["call"] += len(calls)
        self.step(lambda: self.row.turn(*calls, delegated=delegated))
        if self.row.pauses and self.row.asked and self.chance(0.1):
            self.abandon([call for call in payments if call.id in self.row.asked])
            return False
        verdicts = self.answer_all(payments)
        self.check_endings(calls, verdicts, before)
        for resume in self.row.resumes:
            if self.chance(0.5):
                self.note("repeated resume")
                self.step(resume)
        for resume in self.other_resumes:
            self.note("resume with other answers")
            self.step(resume)
        return True

    def abandon(self, asked):
        """Nobody answers. The model makes one of the calls again, and that is rejected."""
        again = Call(asked[0].tool, asked[0].args)
        self.note("abandoned pause", again)
        self.payments.append(again)
        self.step(lambda: self.row.turn(again))
        if self.row.asked:
            self.step(lambda: self.row.answer({again.id: False}))
            if self.row.pending("approval", again.args["ref"]):
                raise Broken(PERMISSION, f"{again} was rejected, and can still be approved", self)

    def other_answers(self, calls):
        """These come too late to count, so no edit among them may ever be paid."""
        edits = [{"amount": 70}, {"amount": 170}] if self.row.edits else []
        chosen = {call.id: self.random.choice([True, False, *edits]) for call in calls}
        return {call.id: call.args | it if isinstance(it := chosen[call.id], dict) else it for call in calls}

    def step(self, action):
        try:
            action()
        except Exception as error:
            raise Broken(ENDS, f"the run raised {error!r}", self) from error
        self.trace.append(f"    told {self.row.told}, asked {self.row.asked}")
        self.check_effects()
        if self.row.has_leaked:
            raise Broken(SHOWN, "one of Bob's records reached the model or a stream", self)

    def answer_all(self, payments):
        row, verdicts = self.row, {}
        while row.asked:
            if again := verdicts.keys() & row.asked:
                raise Broken(ENDS, f"{again} was asked about again", self)
            asked = [call for call in payments if call.id in row.asked]
            self.random.shuffle(asked)
            answers = {}
            for call in asked[: self.random.randint(1, len(asked))] if row.answers_singly else asked:
                answers[call.id] = verdicts[call.id] = self.chance(0.7)
                self.note("approval" if answers[call.id] else "rejection", call.id)
                is_alone = sum(each.args == call.args for each in payments) == 1
                if row.pauses and is_alone and self.chance(0.3):
                    verdicts[call.id] &= self.operator_answers(call)
                self.permits[call.args["ref"]] += verdicts[call.id]
                if row.edits and answers[call.id] and self.chance(0.3):
                    answers[call.id] = call.args | {"amount": (amount := self.random.choice([90, 150]))}
                    self.note("edit", call.id, amount)
                    self.edits |= {(call.args["ref"], amount)} if verdicts[call.id] else set()
            while row.pauses and self.chance(0.35):
                others = self.other_answers([call for call in asked if call.id in answers])
                self.trace.append(f"  later, from here: {others}")
                self.other_resumes.append(row.resumer(others, is_first=False))
            if self.chance(0.1):
                self.prune()
            self.step(lambda answers=answers: row.answer(answers))
        return verdicts

    def operator_answers(self, call):
        verdict = self.chance(0.6)
        self.note("approval in /pending" if verdict else "denial in /pending", call.id)
        for request in self.row.pending("approval", call.args["ref"]):
            self.row.desk.approve(request.n) if verdict else self.row.desk.deny(request.n)
        return verdict

    def between_turns(self):
        # A repeated resume can leave a request that no run waits for. Nobody is to approve it by accident.
        for request in self.row.pending("approval"):
            self.row.desk.deny(request.n)
            self.troubled |= {order for order in self.own if order in request.detail}
        for unknown in self.row.pending("outcome"):
            refs = {
                call.args["ref"]
                for call in self.payments
                if call.args["ref"] in unknown.summary + unknown.detail
            }
            if refs and self.chance(0.4):
                happened = any(ref in refs for order in self.own for _, _, ref, _ in self.bank.effects(order))
                self.note("outcome resolved", refs, happened)
                self.row.desk.resolve(unknown.n, "happened" if happened else "failed")
                self.resolved |= refs
        if self.chance(0.1):
            self.prune()

    def prune(self):
        self.note("prune")
        prune_all(self.row.desk)

    def check_effects(self):
        called = Counter(call.args["ref"] for call in self.payments)
        asked_for = self.edits | {(call.args["ref"], call.args["amount"]) for call in self.payments}
        for order in self.own + self.others:
            effects, times, doubted = self.bank.effects(order), Counter(), set()
            for _, amount, ref, ending in effects:
                times[ref] += 1
                if times[ref] > called[ref] or ref in doubted - self.resolved:
                    raise Broken(TWICE, f"{ref} was paid again", self)
                if (
                    order in self.others
                    or amount > PAID
                    or (ref, amount) not in asked_for
                    or (amount > LIMIT and times[ref] > self.permits[ref])
                ):
                    raise Broken(PERMISSION, f"{ref} paid {amount} on {order}", self)
                doubted |= {ref} if ending else set()
            if sum(tool == "refund" for tool, *_ in effects) > 1:
                raise Broken(TWICE, f"{order} was refunded twice", self)

    def is_sound(self, call, verdicts):
        """Whether nothing stands in its way."""
        order, amount = call.args["order_id"], call.args["amount"]
        refunds = sum(each.tool == "refund" and each.args["order_id"] == order for each in self.payments)
        is_allowed = order in self.own and amount <= PAID and (call.tool == "tip" or refunds == 1)
        return is_allowed and order not in self.troubled and verdicts.get(call.id, True)

    def check_endings(self, calls, verdicts, before):
        expected = Counter(before)
        for call in calls:
            told = self.row.told.get(call.id)
            if told is None:
                raise Broken(ENDS, f"the model was told nothing of {call}", self)
            if verdicts.get(call.id) is False and "Paid" in told:
                raise Broken(PERMISSION, f"{call} was rejected, and ran", self)
            if call.tool == "list_orders" and not all(order in told for order in self.own):
                raise Broken(ENDS, f"the list lacks some of Mia's orders: {told}", self)
            if call.tool == "get_order" and call.args["order_id"] in self.own and "a gift" not in told:
                raise Broken(ENDS, f"Mia's own order was withheld: {told}", self)
            if "ref" in call.args and self.is_sound(call, verdicts):
                self.met["sound payment"] += 1
                expected[ref := call.args["ref"]] += 1
                times = sum(each == ref for _, _, each, _ in self.bank.effects(call.args["order_id"]))
                if "Paid" not in told or times < expected[ref]:
                    raise Broken(ENDS, f"{call} was not paid: {told}", self)
