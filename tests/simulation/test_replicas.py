from collections import Counter

import pytest

from htsm.journal.postgres.log import Log
from htsm.journal.postgres.replica import ReplicaJournal
from tests.replicas import servers
from tests.simulation.world import Broken, simulate


@pytest.fixture
def url(postgres, database):
    return servers.url(postgres.port, database)


def test_replicas_run_writes_once_within_their_rules_through_every_kind_of_fault(url):
    met = sum((simulate(seed, calls=True, url=url).faults.met for seed in range(10)), Counter())
    assert met.keys() >= {
        "kill at tool", "kill at append", "kill at appended", "I/O error at append", "I/O error at appended",
        "overtaken", "deleted cache", "call done", "call rule",
    }  # fmt: skip


def test_a_seed_runs_the_same_way_again(url):
    first, second = (simulate(3, calls=True, url=url).faults for _ in range(2))
    assert first.passed == second.passed and first.met == second.met


@pytest.mark.parametrize(
    ("owner", "name", "bug"),
    [(Log, "has_stored", lambda *_: True), (ReplicaJournal, "is_lit", lambda *_: False)],
    ids=["a cut commit is taken to be stored", "a live replica is taken for dead"],
)
def test_a_planted_bug_is_found(monkeypatch, url, owner, name, bug):
    monkeypatch.setattr(owner, name, bug)
    with pytest.raises(Broken, match=r"ran twice|answered wrongly|not recorded|against the rule"):
        for seed in range(100):
            simulate(seed, calls=True, url=url)
