import re
from collections import Counter

import pytest
from msgspec.structs import replace

from htsm.core.calls import approvals, beginning, knowledge, others, setting
from htsm.journal.state import State
from htsm.runtime.runtime import Runtime
from tests.simulation.world import Broken, simulate, sweep


def test_writes_run_once_within_their_rules_through_every_kind_of_fault():
    met = sum((simulate(seed, calls=True).faults.met for seed in range(40)), Counter())
    assert met.keys() >= {
        "kill at tool", "kill at answer", "kill at commit", "kill at committed", "I/O error at committed",
        "call done", "call repeated", "call rule", "call unknown", "call denied", "call tool_error",
        "call limit",
    }  # fmt: skip


def test_the_same_holds_through_a_crash_at_each_boundary():
    assert any("kill at answer" in world.faults.met for world in list(sweep(1, 3, calls=True)))


@pytest.mark.parametrize(
    ("owner", "name", "bug", "symptom"),
    [
        (beginning._Beginning, "_repeat", lambda *_: None, "ran twice|answered wrongly"),
        (others.OtherWrites, "refuse_if_in_doubt", lambda *_: None, "ran twice|answered wrongly"),
        (others.OtherWrites, "wait_for", lambda *_: None, "against the rule covered|answered wrongly"),
        (State, "last_written", lambda *_: 0, "against the rule covered"),
        (State, "tools_in", lambda *_: [], "against the rule daily"),
        (
            knowledge.Knowledge,
            "type_of",
            lambda self, kind: replace(self.draft.environment.types[kind], read=None),
            "may not use",
        ),
        (State, "used", lambda *_: 0, "over its limit"),
        (setting.Setting, "was_said", lambda *_: True, "nobody named"),
        (setting.Setting, "marks", frozenset(), "mark was lost"),
        (approvals.Request, "is_confirmed", lambda *_: True, "unconfirmed"),
        (Runtime, "flag_abandoned_writes", lambda *_: None, "convergence"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_planted_bug_is_found(monkeypatch, owner, name, bug, symptom):
    monkeypatch.setattr(owner, name, bug)
    monkeypatch.setattr("tests.simulation.calls._CALM_STEPS", 2000)
    with pytest.raises(Broken) as found:
        for seed in range(300):
            simulate(seed, calls=True)
    assert re.search(symptom, str(found.value))
