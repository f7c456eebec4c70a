"""The tool calls that a release stored still bind: in its folder, after a prune, and in its copies."""

import pytest

from htsm import FakeClock
from tests.release import shop as stored
from tests.release.folders import assert_verifies, reopen, restore, unpack
from tests.release.recordings import RELEASES
from tests.release.shop import Shop, run_agent
from tests.release.story import START

_FOLDERS = [(each.parent, each.stem) for release in RELEASES for each in sorted(release.glob("calls*.zip"))]
pytestmark = pytest.mark.parametrize(
    ("release", "name"), _FOLDERS, ids=[f"{release.name}-{name}" for release, name in _FOLDERS]
)
in_copies_too = pytest.mark.parametrize("copy", [None, "backup.db", "export.jsonl"])


@pytest.fixture
def copy():
    return None


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def desk(release, name, copy, tmp_path):
    home = unpack(release, name, tmp_path)
    if copy:
        restore(home, tmp_path / copy)
    with reopen(home, FakeClock(START + 7200)) as machine:
        machine.tick()
        yield machine
    assert_verifies(home)


def waiting(desk, kind, order):
    (row,) = [row for row in desk.pending().pending if row.kind == kind and order in row.text + row.detail]
    return row.n


@in_copies_too
def test_stored_writes_count_in_rules_and_answer_their_keys(desk, shop):
    for order, amount, key in [(stored.PAID, 40, "call_paid"), (stored.PAID_TOO, 50, "call_paid_too")]:
        assert shop.refunds(desk, order, amount, key).repeated
        assert shop.refunds(desk, order, 10).rules == ["once"]
        assert shop.refunds(desk, order, 10, thread="new", principal="mia").rules == ["once"]
    gate = desk.gate(shop.tools, thread="chat-17")
    assert gate.call("set_pin", {"card_id": "Card-mia", "pin": stored.PIN}, key="call_pin").repeated
    assert gate.call("set_pin", {"card_id": "Card-mia", "pin": "000000"}).rules == ["once"]
    assert gate.call("invoice", {"order_id": stored.INVOICED}, key="call_invoice").repeated
    assert gate.call("invoice", {"order_id": stored.PAID}).rules == ["one"]
    assert shop.done == []
    assert shop.refunds(desk, stored.UNTOUCHED, 10)
    assert shop.done == [(stored.UNTOUCHED, 10)]


def test_a_stored_result_is_repeated_unless_it_was_pruned(desk, shop, name):
    again = shop.refunds(desk, stored.PAID, 40, "call_paid")
    assert again.value == (None if "pruned" in name else f"Refunded 40 for {stored.PAID}.")


def test_each_thread_keeps_its_principal_and_what_it_has_seen(desk, shop):
    mia, bob = (desk.gate(shop.tools, thread=thread) for thread in ("chat-17", "chat-18"))
    assert desk.status(f"ORDER#{stored.PAID}").fields["paid"] == 250
    assert desk.status(f"ORDER#{stored.PAID_TOO}").fields["order_id"] == stored.PAID_TOO
    assert mia.call("get_order", {"order_id": stored.BOBS}).code == "unknown"
    assert bob.call("get_order", {"order_id": stored.PAID}).code == "unknown"
    assert mia.call("set_pin", {"card_id": "Card-bob", "pin": "111111"}).code == "unknown"
    assert bob.call("set_pin", {"card_id": "Card-bob", "pin": "222222"})
    assert shop.done == [("Card-bob", "222222")]


@in_copies_too
def test_a_waiting_request_runs_once_when_it_is_approved(desk, shop):
    n = waiting(desk, "approval", stored.WAITING)
    assert shop.refunds(desk, stored.WAITING, 200).n == n
    assert desk.approve(n)
    assert [shop.refunds(desk, stored.WAITING, 200).outcome for _ in range(2)] == ["done", "refused"]
    assert shop.done == [(stored.WAITING, 200)]


def test_an_unused_approval_runs_its_call_once_and_a_denial_stands(desk, shop):
    denied = shop.refunds(desk, stored.DENIED, 200)
    assert denied.code == "denied"
    assert "Not this one." in denied.text
    assert [shop.refunds(desk, stored.APPROVED, 200).outcome for _ in range(2)] == ["done", "refused"]
    assert shop.done == [(stored.APPROVED, 200)]


@pytest.mark.parametrize("approved", [True, False])
def test_a_paused_run_goes_on_with_the_answer_of_a_person(desk, shop, tmp_path, approved):
    n = waiting(desk, "approval", stored.PAUSED)
    for _ in range(2):
        run_agent(desk, shop, (tmp_path / "paused-run.json").read_bytes(), approved)
    assert shop.done == [(stored.PAUSED, 200)] * approved
    assert n not in [row.n for row in desk.pending().pending]


@pytest.mark.parametrize("copy", ["backup.db", "export.jsonl"])
def test_in_a_copy_no_earlier_yes_runs_a_call(desk, shop, tmp_path):
    run_agent(desk, shop, (tmp_path / "paused-run.json").read_bytes(), True)
    assert shop.refunds(desk, stored.APPROVED, 200).outcome == "held"
    assert shop.done == []


@in_copies_too
@pytest.mark.parametrize("happened", [stored.UNKNOWN, stored.KILLED])
def test_a_write_that_nobody_saw_end_blocks_its_order_until_it_is_resolved(desk, shop, happened):
    (failed,) = {stored.UNKNOWN, stored.KILLED} - {happened}
    assert not shop.refunds(desk, happened, 10)
    assert not shop.refunds(desk, failed, 10)
    assert desk.resolve(waiting(desk, "outcome", happened), "happened")
    assert desk.resolve(waiting(desk, "outcome", failed), "failed")
    assert shop.refunds(desk, happened, 10).rules == ["once"]
    assert shop.refunds(desk, failed, 10)
    assert shop.done == [(failed, 10)]


def test_a_write_that_nobody_saw_end_stops_a_retry_that_has_no_ids(release, name, shop, tmp_path):
    home = unpack(release, name, tmp_path)
    stored.write_environment(
        home, stored.ENVIRONMENT | {"tools": stored.ENVIRONMENT["tools"] | {"refund": {}}}
    )
    with reopen(home, FakeClock(START + 7200)) as desk:
        assert shop.refunds(desk, stored.UNKNOWN, 60).code == "outcome_unknown" and shop.done == []
