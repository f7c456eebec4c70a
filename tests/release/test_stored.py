"""What a release stored opens whole, and carries on."""

import json

import pytest

from htsm import FakeClock
from tests.release import story
from tests.release.folders import (
    answer,
    assert_verifies,
    keep_old_defaults,
    reopen,
    restore,
    stored_part,
    unpack,
)
from tests.release.recordings import HERE, RELEASES, load, lost
from tests.release.scripted_model import driving, step
from tests.support import drop, htsm, message, outgoing

_FOLDERS = [(release, "history") for release in RELEASES] + [(HERE / "0.1.0", "not-utf8")]
every_folder = pytest.mark.parametrize(
    ("release", "name"), _FOLDERS, ids=[f"{release.name}-{name}" for release, name in _FOLDERS]
)


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def clock():
    return FakeClock(story.START + 2 * 3600)


@pytest.fixture
def desk(release, tmp_path, clock):
    """The stored machine. Whatever a test does to it, it must still agree with its replay."""
    with reopen(keep_old_defaults(unpack(release, "history", tmp_path)), clock) as machine:
        yield machine
    assert_verifies(machine.home)


def assert_shows(home, recorded):
    with reopen(home) as machine:
        today = json.loads(json.dumps({line: answer(machine, line) for line in recorded}))
    # Where the environment file is silent, today's defaults apply.
    for key in ("read", "hold_grace"):
        recorded["env"]["config"].pop(key, None)
    assert lost(stored_part(recorded), stored_part(today)) == []


def waiting(desk, kind):
    return [row.n for row in desk.pending().pending if row.kind == kind]


def state(desk):
    looks = ("list", "output", "map", "plan", "scratch", "system", "evidence", "cut")
    return [desk.parse_input(line).as_json() for line in looks], desk.status().machine["phase"]


@every_folder
def test_a_stored_folder_verifies_and_shows_what_it_showed(release, name, tmp_path):
    home, recorded = unpack(release, name, tmp_path), load(release, name)
    assert_verifies(home)
    assert_shows(home, recorded["journal"] | recorded["files"])
    assert_verifies(home)


@every_folder
@pytest.mark.parametrize("copy", ["backup.db", "export.jsonl"])
def test_a_stored_copy_imports_and_shows_what_its_machine_showed(release, name, copy, tmp_path):
    home = unpack(release, name, tmp_path)
    restore(home, tmp_path / copy)
    assert_shows(home, load(release, name)["journal"])
    assert_verifies(home)


@every_folder
def test_a_stored_journal_exports_all_that_it_exported(release, name, tmp_path):
    today = htsm("export", cwd=unpack(release, name, tmp_path)).stdout.split("\n")
    stored = (tmp_path / "export.jsonl").read_text(encoding="utf-8").split("\n")
    entries = [[json.loads(line) for line in lines[1 : len(stored) - 2]] for lines in (stored, today)]
    assert lost(*entries) == []


@pytest.mark.parametrize("has_file", [True, False])
def test_a_stored_machine_takes_todays_defaults_even_if_it_has_lost_its_file(release, tmp_path, has_file):
    home = unpack(release, "history", tmp_path)
    if not has_file:
        (home / "state-machine-environment.json").unlink()
    with reopen(home) as desk:
        assert "REFUND" in desk.env().types
        assert desk.env().config["read"] == "own"
        assert bool(waiting(desk, "environment")) != has_file


def test_a_machine_that_an_earlier_release_restored_still_warns_its_approver(release, tmp_path):
    home = unpack(release, "history", tmp_path)
    (home / ".htsm/restored").write_text("99\n", encoding="utf-8")
    for _ in range(2):
        with reopen(home) as desk:
            assert "restored" in desk.pending(waiting(desk, "approval")[0]).text


def test_work_held_for_a_name_is_released(desk):
    desk.mint("THE_LAWYER")
    assert "A question." in [sent.narrative for sent in outgoing(desk)]
    assert desk.status(desk.mint("THE_PLAN").id).fields == {"n": 1}
    desk.route("ORDER#o1")
    assert desk.status("TASK#call").fields.items() >= {"order": "ORDER#o1", "queued": True}.items()
    assert [row.fields for row in desk.list("BILL").objects] == [{"order": "ORDER#o1"}]
    assert desk.status(desk.mint("THE_ORDER").id).fields == {"late": True}


def test_work_held_for_approval_is_approved(desk):
    assert [desk.approve(n).outcome for n in waiting(desk, "approval")] == ["done", "done"]
    assert desk.status("REFUND#big").fields["status"] == "APPROVED"
    assert "Asked for." in [sent.narrative for sent in outgoing(desk, "../crm/inbox")]


def test_timers_fire_and_held_work_expires(desk, clock):
    clock.advance("400d")
    desk.tick()
    assert desk.status("REFUND#late").fields["status"] == "EXPIRED"
    assert waiting(desk, "pointer")
    clock.advance("101d")
    desk.tick()
    assert not waiting(desk, "pointer")
    assert "expired" in [entry.code for entry in desk.log(limit=50).entries]


def test_failed_deliveries_and_waiting_handler_calls_go_ahead(desk, tmp_path):
    (tmp_path / "down").unlink()
    (tmp_path / "down").mkdir()
    assert desk.retry(*waiting(desk, "delivery")).ok
    assert [sent.actions[0].fields for sent in outgoing(desk, "../down/inbox")] == [{"amount": 40}]
    paid, failed = [], waiting(desk, "handler")[0]
    desk.on("APPROVE", name="pay", kind="REFUND", state="APPROVED")(lambda e: paid.append(e.fields["amount"]))
    desk.tick(patience=None)
    desk.retry(failed)
    desk.tick(patience=None)
    assert paid == [40, 500]


def test_waiting_mail_is_taken_and_old_mail_is_known_again(desk):
    drop(desk.home, story.NEWS)
    assert desk.retry(file="bad.md").ok
    desk.tick()
    assert desk.status("CUSTOMER#ann").fields["waited"] is True
    assert "duplicate" in [entry.code for entry in desk.log(limit=5).entries]


def test_the_compaction_is_resumed_and_a_cut_restored(desk):
    assert desk.acting("model").plan("Too soon").code == "gated"
    story.resume(desk)
    assert desk.cut(restore=1).ok
    assert "Read a sample" in [entry.text for entry in desk.plan().entries]


def test_retry_keys_repeat_their_first_answers_and_do_nothing(release, desk):
    story.resume(desk)
    desk.tick()
    first, before = load(release, "first-answers"), state(desk)
    for line in filter(lambda line: "--key" in line and line in first, story.KEYED_LINES):
        again, then = desk.parse_input(line).as_json(), first[line]
        assert then["text"].partition("\n")[0] in again["text"], line
        for field in ("outcome", "code", "id", "n", "message"):
            assert again.get(field) == then.get(field), line
    for name in story.KEYED_CALLS.keys() & first.keys():
        again = desk.call_tool(name, story.KEYED_CALLS[name], key="call" if release.name == "0.1.0" else name)
        assert first[name].partition("\n")[0] in again, name
    assert state(desk) == before


def test_a_turn_that_was_cut_short_goes_on_without_repeating_a_step(desk):
    story.resume(desk)
    with driving(desk, story.STEPS[0], step("conclude", False, text="Done.")):
        assert [each.code for each in desk.ask(story.REQUEST).steps] == ["repeated"]
    assert len(desk.list(search="mend the roof").objects) == 1


def test_mail_that_was_not_utf8_is_released_and_known_again(tmp_path):
    with reopen(unpack(HERE / "0.1.0", "not-utf8", tmp_path)) as desk:
        assert desk.status(desk.mint("THE_ORDER").id).fields == {"dish": "pâté"}
        action = 'UPDATE CUSTOMER#a : name = "Zoë"'
        drop(desk.home, message("ENVIRONMENT", action, narrative="Un café à 3 €, “merci”.", id="m0"))
        desk.tick()
        assert desk.log(limit=1).entries[0].code == "duplicate"


def test_surfaces_that_were_not_utf8_take_a_change_and_keep_their_letters(tmp_path):
    with reopen(unpack(HERE / "0.1.0", "not-utf8", tmp_path)) as desk:
        assert desk.plan("Köp mjölk").ok
        assert [entry.text for entry in desk.plan().entries] == ["Acheter du café", "Köp mjölk"]
        assert desk.map("decide", "Thé vert").map["objective"] == "Ouvrir le café"


@pytest.mark.parametrize(
    ("old", "grown", "broken"),
    [
        ({"a": 1}, {"a": 1, "b": 2}, {"b": 1}),
        ([{"a": 1}], [{"a": 1, "b": 2}], [{"a": True}]),
        ({"a": None}, {}, {"a": 1}),
        ({"at least": ["a"]}, {"at least": ["b", "a"]}, {"at least": ["b"]}),
    ],
)
def test_a_recording_admits_additions_and_no_other_change(old, grown, broken):
    assert not lost(old, grown)
    assert lost(old, broken)
