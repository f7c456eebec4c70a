"""htsm fork."""

import json

import pytest

from htsm import Machine
from htsm.runtime.discovery import Survey
from tests.admin import story
from tests.support import outgoing, write_environment


def fork(machine, *options, status=0):
    return story.operate(machine.home, "fork", "trial", *options, status=status)


def files_outside(folder):
    found = folder.parent.rglob("*.md")
    return sorted(path for path in found if folder not in path.parents)


def test_a_fork_is_another_machine_in_the_state_of_that_entry(desk, tmp_path, clock):
    at, then = story.head(desk), desk.list(retired=True).objects
    story.chatter(desk, 3)
    desk.mint("NEW_NOTE")
    original = story.exported(desk)
    made = fork(desk, "--at", at)
    with Machine.open(tmp_path / "trial", clock=clock) as trial:
        assert trial.id == made["id"] != desk.id
        assert trial.list(retired=True).objects == then
        assert trial.why("TASK#call").causes[-1].narrative == "Before noon."
        assert trial.log(limit=1).entries[0].kind == "fork"
        assert trial.approve(next(row.n for row in trial.pending().pending if row.kind == "approval")).ok
        assert story.differences(trial) == []
    assert story.exported(desk) == original


def test_its_environment_file_says_what_is_in_force(desk, tmp_path, clock):
    fork(desk, "--id", "MACHINE#trial01")
    path = tmp_path / "trial" / "state-machine-environment.json"
    with Machine.open(path.parent, clock=clock) as trial:
        before = trial.env()
    path.write_text(json.dumps(json.loads(path.read_bytes())), encoding="utf-8")
    with Machine.open(path.parent, clock=clock) as trial:
        assert trial.log(limit=1).entries[0].kind == "configure"
        assert trial.env() == before
        assert (before.id, before.types) == ("MACHINE#trial01", desk.env().types)


def test_a_fork_runs_no_old_effect_and_keeps_all_its_mail(desk, tmp_path, clock):
    config = story.ENVIRONMENT["config"] | {"outbox": "../shared", "spawn": {"templates": {"a": "a.json"}}}
    write_environment(desk.home, story.ENVIRONMENT | {"config": config})
    desk.tick()
    fork(desk)
    story.mend_route(tmp_path)
    before, calls = files_outside(tmp_path / "trial"), []
    targets = ["CUSTOMER#ann", "USER#mia", "TICKET#t1", "MACHINE#child01", "CUSTOMER#bob", "BANK#down"]
    with Machine.open(tmp_path / "trial", clock=clock) as trial:
        trial.on("APPROVE", name="pay")(calls.append)
        clock.advance("1h")
        trial.tick(patience=None)
        assert (calls, outgoing(trial)) == ([], [])
        for target in targets:
            trial.send(target, "NOTIFY")
        trial.send("INVOICE#7", "QUERY")
        assert [sent.to for sent in outgoing(trial)] == [*targets, "INVOICE#7"]
        assert {sent.sender for sent in outgoing(trial)} == {trial.id}
        assert trial.env().config["spawn"]["templates"] == {}
    assert files_outside(tmp_path / "trial") == before


def test_a_mesh_passes_over_a_fork_even_a_restored_one(desk, tmp_path):
    fork(desk)
    story.operate(tmp_path / "trial", "export", "saved")
    story.operate(tmp_path / "copy", "import", "saved")
    assert [found.id for found in Survey(tmp_path).found()] == [desk.id]


def test_a_pruned_journal_forks_from_its_cut_onward(desk, tmp_path, clock):
    then = desk.list().objects
    cut = story.operate(desk.home, "prune", "--before", "30d")["until"]
    assert fork(desk, "--at", cut - 1, status=1)["code"] == "no_entry"
    fork(desk, "--at", cut)
    with Machine.open(tmp_path / "trial", clock=clock) as trial:
        assert trial.list().objects == then
        assert story.differences(trial) == []


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("--at 0", "no_entry"),
        ("--at 9999", "no_entry"),
        ("--id MACHINE#desk01", "bad_identity"),
        ("--id ?", "bad_identity"),
    ],
)
def test_a_refused_fork_makes_nothing(desk, tmp_path, options, code):
    assert fork(desk, *options.split(), status=1)["code"] == code
    assert not (tmp_path / "trial").exists()


def test_a_fork_never_goes_into_a_folder_in_use(desk, tmp_path):
    write_environment(tmp_path / "trial", {})
    assert fork(desk, status=1)["code"] == "exists"
