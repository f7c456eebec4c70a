"""An edit that breaks the environment file lifts no rule, and is never silent."""

import json
import logging

import pytest

from htsm import EnvironmentFileError, Machine
from tests.support import htsm, outgoing, write_environment

RULES = {"types": {"TASK": {"mint": ["operator"]}}, "config": {"notify": "OPERATOR"}}
EDITS = {
    "misspelt": lambda file: file.write_text(json.dumps({"typse": {}}), encoding="utf-8"),
    "half-written": lambda file: file.write_bytes(file.read_bytes()[:20]),
    "emptied": lambda file: file.write_bytes(b""),
    "deleted": lambda file: file.unlink(),
    "unreadable": lambda file: (file.unlink(), file.mkdir()),
}


@pytest.fixture
def file(tmp_path):
    write_environment(tmp_path, RULES)
    return tmp_path / "state-machine-environment.json"


def errors(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno == logging.ERROR]


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("reopens", [False, True], ids=["running", "opened afterwards"])
def test_the_last_good_rules_stay_and_the_edit_waits_until_it_is_mended(file, caplog, edit, reopens):
    desk = Machine.open(file.parent)
    EDITS[edit](file)
    if reopens:
        desk.close()
        desk = Machine.open(file.parent)
    with desk:
        assert [desk.acting("model").mint("NEW_TASK").code for _ in range(2)] == ["forbidden"] * 2
        (logged,), (row,) = errors(caplog), desk.pending().pending
        assert (row.kind, row.text) == ("environment", logged) and file.name in logged
        assert desk.status().machine["pending"] == 1 and not desk.deny(row.n)
        assert desk.acting("model", "chat").pending().pending == []
        assert [sent.actions[0].fields["n"] for sent in outgoing(desk)] == [row.n]
        if file.is_dir():
            file.rmdir()
        # Going back to the very file that is in force is a way to mend it, too.
        write_environment(file.parent, RULES if reopens else {})
        assert "mended" in desk.pending(row.n).ended[0].text
        assert desk.acting("model").mint("NEW_TASK").ok != reopens
    assert htsm("verify", cwd=file.parent).returncode == 0


def test_every_process_says_so_once_and_they_share_one_row(file):
    Machine.open(file.parent).close()
    EDITS["misspelt"](file)
    runs = [htsm("--json", "--exec", "pending", cwd=file.parent) for _ in range(2)]
    assert [ran.stderr.count("not in force") for ran in runs] == [1, 1]
    assert [[row["n"] for row in json.loads(ran.stdout)["pending"]] for ran in runs] == [[1], [1]]


def test_a_machine_with_no_good_rules_to_keep_does_not_open(file):
    EDITS["misspelt"](file)
    with pytest.raises(EnvironmentFileError, match="typse"):
        Machine.open(file.parent)
