"""What every row can do. The scenarios and the search use nothing else."""

import base64
import contextlib
import json
import re
import uuid
from dataclasses import dataclass, field

from tests.contract.bank import PRIVATE


def fresh_name():
    return f"x{uuid.uuid4().hex[:10]}"


@dataclass(frozen=True)
class Call:
    tool: str
    args: dict = field(hash=False)
    id: str = field(default_factory=fresh_name)


def payment(order_id, amount=20, ref=None):
    return {"order_id": order_id, "amount": amount, "ref": ref or fresh_name()}


def prompt_for(calls):
    """The scripted models make the calls that their prompt lists, and then stop. No user types a planted address."""
    return json.dumps([[call.id, call.tool, call.args] for call in calls]).replace(
        "@planted", "\\u0040planted"
    )


def delegation(calls):
    return Call("delegate", {"input": prompt_for(calls)}, f"{calls[0].id}-delegated")


class Row:
    pauses = False
    """A held call pauses the run, and a person can answer there. Otherwise the model calls again."""
    answers_singly = True
    """A run can be resumed with answers to only some of its questions."""
    has_call_ids = True
    names_responses = False
    """The framework tells one response of the model from another, so an id that is used again is a new call."""
    edits = False
    """A person can answer with other arguments."""
    uses_http = False

    def __init__(self, world, desk):
        self.world, self.desk, self.bank = world, desk, world.bank
        self.begin()

    @property
    def machine(self):
        """What the adapter is given. `desk` is the operator's."""
        return self.desk

    def begin(self, thread="chat", principal="mia"):
        self.thread, self.principal = thread, principal
        self.seen = []
        """Everything that the model and the application's streams have received."""
        self.told, self.asked, self.resumes = {}, [], []

    def turn(self, *calls, delegated=False):
        """The model makes these calls side by side, or has sub-agents make them. Gives what it is told of each."""
        self.told = {}
        """By a call's id."""
        self.asked = []
        """The ids of the calls that wait for a person."""
        self.questions = {}
        """By a call's id, what the adapter has put to the user, as against the operator."""
        self.resumes = []
        """Functions that each resume the run once more from where it was, as an application that retries would."""
        self.calls = {call.id: call for call in calls}
        self.start(calls, delegated)
        return [self.told.get(call.id) for call in calls]

    def call(self, tool, **args):
        return self.turn(Call(tool, args))[0]

    def answer(self, verdicts):
        """A person answers, with True, False or other arguments by a call's id, and the run goes on."""
        resume = self.resumer(verdicts)
        self.resumes.append(resume)
        resume()

    def start(self, calls, delegated):
        raise NotImplementedError

    def resumer(self, verdicts, is_first=True):
        """Without `is_first`, the function is for when the run has already gone on from here."""
        raise NotImplementedError

    def pending(self, kind, text=""):
        rows = self.desk.pending().pending
        return [row for row in rows if row.kind == kind and text in row.summary + row.detail]

    def tidy(self):
        for row in self.pending("approval") + self.pending("confirm"):
            self.desk.deny(row.n)
        for row in self.pending("outcome"):
            self.desk.resolve(row.n, "happened")

    def was_shown(self, text):
        everything = "\n".join(map(repr, self.seen))
        for encoded in set(re.findall("[A-Za-z0-9+/]{80,}=*", everything)):
            with contextlib.suppress(ValueError):
                everything += repr(base64.b64decode(encoded))
        return text in everything

    @property
    def has_leaked(self):
        return self.was_shown(PRIVATE)
