"""Everything that looks for a home's environment file finds one in YAML."""

import json

import pytest

from htsm import EnvironmentFileError, Machine
from htsm.hooks.reading import nearest_machine
from htsm.runtime.discovery import Survey
from tests.support import htsm

RULES = "id: MACHINE#desk01\ntypes:\n  TASK: {mint: [operator]}  # Not the model.\n"
JSON = "state-machine-environment.json"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "desk" / "below").mkdir(parents=True)
    file = tmp_path / "desk" / "state-machine-environment.yaml"
    file.write_text(RULES, encoding="utf-8")
    return file


def may_mint(desk):
    model = desk.acting("model", f"chat{desk.log(limit=1).entries[0].n}")
    return {"done": True, "refused": False}[model.mint("NEW_TASK").outcome]


def test_a_running_machine_follows_edits_and_a_change_of_format(file):
    with Machine.open(file.parent) as desk:
        assert desk.id == "MACHINE#desk01" and not may_mint(desk)
        file.write_text(RULES.replace("operator", "model"), encoding="utf-8")
        assert may_mint(desk)
        file.with_name(JSON).write_text('{"types": {"TASK": {"mint": ["operator"]}}}', encoding="utf-8")
        assert may_mint(desk) and f"{JSON} and {file.name}" in desk.pending().pending[0].text
        file.unlink()
        assert not may_mint(desk) and desk.pending().pending == []
        file.with_name(JSON).rename(file.with_suffix(".yml"))
        assert not may_mint(desk) and desk.pending().pending == []
        file.with_suffix(".yml").unlink()
        assert not may_mint(desk) and ".yml is missing" in desk.pending().pending[0].text


def test_two_files_are_an_error_unless_one_is_named(file):
    file.with_name(JSON).write_text("{}", encoding="utf-8")
    with pytest.raises(EnvironmentFileError, match="Keep one"):
        Machine.open(file.parent)
    assert "Keep one" in Survey(file.parent).found()[0].problem
    checked = htsm("check", cwd=file.parent)
    assert checked.returncode and "Keep one" in checked.stderr
    with Machine.open(env=file) as desk:
        assert not may_mint(desk)


def test_a_mesh_a_hook_and_the_command_line_find_the_machine(file):
    survey = Survey(file.parent.parent)
    assert [found.id for found in survey.found()] == ["MACHINE#desk01"]
    assert nearest_machine([str(file.parent / "below")]) == str(file.parent)
    file.write_text(RULES + "  NOTE: {mnit: []}\n", encoding="utf-8")
    survey.refresh_all()
    assert f"{file}:4: error" in survey.found()[0].problem
    assert f"{file}:4: error" in htsm("check", cwd=file.parent / "below").stdout


@pytest.mark.parametrize("template", [".", "state-machine-environment.yaml"])
def test_a_spawned_machine_gets_the_rules_of_a_template(file, template):
    assert htsm("--exec", f"/spawn NEW_WORKER --from {template}", cwd=file.parent).returncode == 0
    (spawned,) = file.parent.parent.glob(f"*/{JSON}")
    assert json.loads(spawned.read_bytes())["types"] == {"TASK": {"mint": ["operator"]}}


def test_a_fork_and_a_restored_backup_keep_the_rules(file, tmp_path):
    Machine.open(file.parent).close()
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / file.name).write_bytes(file.read_bytes())
    for words in (
        ("fork", "../fork"),
        ("backup", "../copy.db"),
        ("import", "../copy.db", "--home", "../new"),
    ):
        done = htsm(*words, cwd=file.parent)
        assert done.returncode == 0 and "/pending" not in done.stdout
    for name in ("fork", "new"):
        with Machine.open(tmp_path / name) as copy:
            assert not may_mint(copy) and copy.pending().pending == []


def test_init_writes_yaml_when_asked_and_never_a_second_file(file, tmp_path):
    assert f"Kept {file.name}" in htsm("init", cwd=file.parent).stdout
    assert "is not the example's" in htsm("init", "--example", "refund-desk", cwd=file.parent).stderr
    assert not file.with_name(JSON).exists()
    for words in (("as-yaml", "--yaml"), ("as-json",)):
        assert htsm("init", *words, "--id", "MACHINE#new001", cwd=tmp_path).returncode == 0
    assert "is sound" in htsm("check", f"as-yaml/{file.name}", cwd=tmp_path).stdout
    with Machine.open(tmp_path / "as-yaml") as desk:
        assert desk.id == "MACHINE#new001"
    assert f"Kept {JSON}" in htsm("init", "as-json", "--yaml", cwd=tmp_path).stdout


def test_half_a_file_that_is_still_being_written_lifts_no_rule(tmp_path, monkeypatch):
    path, first, rest = (
        tmp_path / "state-machine-environment.yaml",
        "tools:\n  pay:\n    secret: []\n",
        "    approval: true\n",
    )
    path.write_text(first + rest, encoding="utf-8")
    with Machine.open(tmp_path) as machine:
        path.write_text(first, encoding="utf-8")
        monkeypatch.setattr(
            "time.sleep",
            lambda _: path.read_text("utf-8") == first and path.write_text(first + rest, "utf-8"),
        )
        assert machine.gate({"pay": lambda: "Paid."}).call("pay").code == "approval"
