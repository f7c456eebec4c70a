"""A failover to a standby that was behind."""

import contextlib

import pytest

from tests.admin import story
from tests.replicas import servers
from tests.replicas.desk import ENVIRONMENT, Till, count, counted, waiting


@pytest.mark.usefixtures("postgres")
def test_lost_commits_are_reported_and_their_writes_still_count(replica, caplog):
    with contextlib.ExitStack() as stack:
        primary = stack.enter_context(contextlib.closing(servers.Postgres("fsync = off")))
        link = stack.enter_context(contextlib.closing(servers.Link(primary.port)))
        url, till = servers.url(link.port, "postgres"), Till()
        one, two, unaware = (
            stack.enter_context(replica(name, url=url)) for name in ("one", "two", "unaware")
        )
        assert one.approve(till.pay(one, 80, "approved").n).ok
        standby = stack.enter_context(contextlib.closing(servers.Postgres(standby_of=primary)))
        standby.stop("fast")

        assert till.pay(one, 80, "approved").ok and till.pay(one, 60).ok
        count(one, 1)
        assert counted(two) == 1
        primary.stop()
        standby.start()
        standby.promote()
        link.target = standby.port
        # The log grows past the old caches, so only its marks can show that it is another history.
        for n in range(30):
            unaware.mint(f"TASK#later{n}")

        assert not till.pay(one, 60).ok and not till.pay(one, 80, "approved").ok
        assert counted(two) is None and "has lost entries" in caplog.text
        assert waiting(two) == waiting(unaware) == ["outcome", "outcome"]
        for row in two.pending().pending:
            assert two.resolve(row.n, "happened").ok
        assert till.pay(unaware, 60).code == "rule"
        assert till.paid == [80, 60]
        (kept,) = one.home.glob(".htsm/lost/*.jsonl")
        assert "TASK#count" in kept.read_text()
        assert story.exported(one) == story.exported(two) == story.exported(unaware)
        assert story.differences(one) == []


def test_limits_stay_used_and_threads_stay_marked_when_the_database_goes_back(replica, postgres, database):
    rules = ENVIRONMENT | {
        "tools": {
            "read_mail": {"reads": True, "marks": ["outside"]},
            "wire": {},
            "wipe": {"approval": "marked('outside')"},
        },
        "types": {},
        "limits": {"wires": {"tools": ["wire"], "max": 2}},
    }
    tools = {"read_mail": lambda: "Hello.", "wire": lambda to: "Sent.", "wipe": lambda: "Gone."}
    replica("one", rules).close()
    postgres.sql(f"CREATE DATABASE {database}_earlier TEMPLATE {database}")
    with replica("one", rules) as one:
        gate = one.gate(tools, thread="chat")
        assert gate.call("wire", {"to": "a"}).ok and gate.call("read_mail", {}).ok

    earlier = servers.url(postgres.port, f"{database}_earlier")
    one, two = (replica(name, rules, earlier) for name in ("one", "two"))
    (row,) = two.pending().pending
    assert one.resolve(row.n, "happened").ok
    gate = two.gate(tools, thread="chat")
    assert [gate.call("wire", {"to": to}).ok for to in "bc"] == [True, False]
    assert gate.call("wipe", {}).code == "approval"
    assert story.differences(two) == []
