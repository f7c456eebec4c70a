"""Files that are not Unicode: refused with a remedy, read in a named code page, or upgraded once."""

import json
import shutil

import pytest

from htsm import EnvironmentFileError, Machine
from tests.support import htsm, message, write_environment

MAIL = message("ENVIRONMENT", 'UPDATE CUSTOMER#b : name = "Dvořák"', narrative="Pan Dvořák volal.")
ENVIRONMENT = json.dumps({"inventory": {"TASK#menu": {"title": "Crème brûlée"}}}, ensure_ascii=False)


def take(machine, data):
    (machine.home / "inbox" / "a.md").write_bytes(data)
    machine.tick()
    return machine.log(limit=1).entries[0]


def test_mail_in_a_code_page_is_rejected_until_that_is_named(make_machine):
    desk = make_machine()
    assert take(desk, MAIL.encode("cp1250")).kind == "rejected"
    (file,) = desk.pending().rejected
    assert "line 5" in file.reason and "UTF-8" in file.reason and "config.encoding" in file.reason

    write_environment(desk.home, {"config": {"encoding": "cp1250"}})
    assert desk.retry(file=file.file).ok
    desk.tick()
    assert desk.status("CUSTOMER#b").fields == {"name": "Dvořák"}


@pytest.mark.parametrize("encoding", ["cp1250", "utf-8", "utf-16"])
def test_stored_mail_reads_the_same_after_the_code_page_has_changed(make_machine, encoding):
    desk = make_machine({"config": {"encoding": "windows-1250"}})
    entry = take(desk, MAIL.encode(encoding))
    write_environment(desk.home, {"config": {"encoding": "cp1251"}})
    assert desk.log(entry=entry.n).entries[0].input == MAIL


@pytest.mark.parametrize("name", ["klingon", "", "utf-16", "rot13", "unicode_escape", "iso2022_jp"])
def test_what_is_no_code_page_is_an_error_in_the_environment_file(make_machine, name):
    with pytest.raises(EnvironmentFileError, match=r"config\.encoding: .* is not a code page"):
        make_machine({"config": {"encoding": name}})


def test_parse_takes_the_code_page_as_an_option(tmp_path):
    (tmp_path / "a.md").write_bytes(MAIL.encode("cp1250"))
    assert htsm("parse", "a.md", cwd=tmp_path).returncode == 1
    read = htsm("parse", "a.md", "--encoding", "cp1250", cwd=tmp_path)
    assert json.loads(read.stdout)["narrative"] == "Pan Dvořák volal."


def save(home, name, data):
    (home / name).parent.mkdir(exist_ok=True)
    (home / name).write_bytes(data)
    return home / name


def test_a_map_in_a_code_page_is_neither_guessed_at_nor_written_over(make_machine):
    data = "objective: Call Dvořák\n".encode("cp1250")
    path = save(make_machine().home, "state/map.yaml", data)
    result = make_machine().next("Look the number up")
    assert (result.code, path.read_bytes()) == ("bad_surface", data)
    assert "state/map.yaml: line 1" in result.text and "UTF-8" in result.text


def test_evidence_that_is_not_utf8_is_shown_with_a_warning(make_machine):
    desk = make_machine()
    save(desk.home, "state/evidence.jsonl", '{"note": "ok"}\n{"note": "Café"}\n'.encode("cp1252"))
    (warning,) = desk.evidence().warnings
    assert "line 2" in warning and "UTF-8" in warning


@pytest.fixture
def old(tmp_path):
    """A folder as 0.1.0 leaves it, which tests/release has a real one of."""
    Machine.open(tmp_path).close()
    (tmp_path / ".htsm" / "files-are-unicode").unlink()
    return tmp_path


def test_an_upgrade_converts_what_was_read_as_western_and_keeps_copies(old):
    texts = {"state-machine-environment.json": ENVIRONMENT, "state/map.yaml": "objective: Le café\r\n"}
    for name, text in texts.items():
        save(old, name, text.encode("cp1252"))
    save(old, "state/evidence.jsonl", '{"note":"Thé"}\n'.encode("cp1252") + '{"note":"Pâté"}\n'.encode())

    first = htsm("--exec", "map", "--exec", "evidence", "--exec", "status TASK#menu", cwd=old)
    assert [word in first.stdout for word in ("Le café", "Thé", "Pâté", "Crème brûlée")] == [True] * 4
    assert first.stderr.count("is now saved as UTF-8") == 3
    for name, text in texts.items():
        assert (old / name).read_bytes() == text.encode()
        assert (old / ".htsm/before-utf-8" / (old / name).name).read_bytes() == text.encode("cp1252")
    assert htsm("--exec", "map", cwd=old).stderr == ""


def test_an_upgrade_is_logged_and_journaled_and_reaches_templates(make_machine, caplog):
    with make_machine({"config": {"spawn": {"templates": {"cook": "cook.json"}}}}) as desk:
        (desk.home / ".htsm" / "files-are-unicode").unlink()
    template = save(desk.home, "cook.json", ENVIRONMENT.encode("cp1252"))
    template.chmod(0o600)
    desk = make_machine()
    assert caplog.messages == [desk.log(limit=1).entries[0].text] and "cook.json" in caplog.text
    assert (desk.home / ".htsm/before-utf-8/cook.json").stat().st_mode == template.stat().st_mode
    assert desk.spawn("THE_COOK").ok


@pytest.mark.parametrize("line", ["import ../saved.db --home ../copy", "fork ../copy"])
def test_a_copy_of_a_new_machine_is_not_taken_for_an_old_one(make_machine, line):
    home = make_machine().home
    assert htsm("backup", "../saved.db", cwd=home).returncode == htsm(*line.split(), cwd=home).returncode == 0
    save(home.parent / "copy", "state/map.yaml", "objective: Dvořák\n".encode("cp1250"))
    assert make_machine(name="copy").map().code == "bad_surface"


def test_an_upgrade_leaves_unicode_and_what_was_never_readable(old):
    files = {
        "state/map.yaml": "objective: Привет\n".encode("cp1251"),
        "state/scratch.md": "- Thé\n".encode("utf-16"),
        "notes/implementation-plan.md": "- [ ] Thé\n".encode(),
    }
    for name, data in files.items():
        save(old, name, data)
    Machine.open(old).close()
    assert {name: (old / name).read_bytes() for name in files} == files
    assert not (old / ".htsm/before-utf-8").exists()


def test_nothing_is_guessed_after_the_upgrade(old):
    Machine.open(old).close()
    save(old, "state/map.yaml", "objective: Dvořák\n".encode("cp1250"))
    with Machine.open(old) as machine:
        assert machine.map().code == "bad_surface"


def test_check_reads_a_machine_that_is_not_yet_upgraded_and_changes_nothing(old):
    path = save(old, "state-machine-environment.json", ENVIRONMENT.encode("cp1252"))
    assert htsm("check", cwd=old).returncode == 0
    assert path.read_bytes() == ENVIRONMENT.encode("cp1252")
    shutil.rmtree(old / ".htsm")
    assert "not valid UTF-8" in htsm("check", cwd=old).stdout
