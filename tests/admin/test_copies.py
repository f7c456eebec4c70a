"""htsm verify, backup, export and import."""

import json
import threading

import pytest

from htsm import Machine
from htsm.api.actor import context_of
from htsm.journal import export, replay
from tests.admin import story
from tests.journal.make_samples import SAMPLES
from tests.support import htsm, write_environment

LINES = (SAMPLES / "export-1.jsonl").read_bytes().splitlines(keepends=True)


def tamper(machine, statement):
    with context_of(machine).runtime.journal.write() as transaction:
        transaction.db.execute(statement)


def test_verify_passes_a_sound_journal_and_changes_nothing(desk):
    before = story.exported(desk)
    assert story.operate(desk.home, "verify")["head"] == story.head(desk)
    assert story.exported(desk) == before


def test_a_change_to_any_table_is_found(desk):
    journal = context_of(desk).runtime.journal
    with journal.write() as transaction:
        for table in replay.state_tables(transaction.db):
            transaction.db.execute("SAVEPOINT trial")
            transaction.db.execute(f"DELETE FROM {table}")
            assert [line for line in replay.differences(transaction) if line.startswith(table)], table
            transaction.db.execute("ROLLBACK TO trial")


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("UPDATE objects SET data = CAST(replace(data, 'cross', 'happy') AS BLOB)", "happy"),
        ("INSERT INTO deadlines VALUES ('timer:X#1', 5)", "no entry makes it"),
        ("DELETE FROM entries WHERE n = 3", "entry 4 cannot be replayed"),
        ("UPDATE entries SET facts = CAST('[[' AS BLOB) WHERE n = 3", "damaged"),
    ],
)
def test_verify_says_what_is_wrong(desk, statement, said):
    tamper(desk, statement)
    result = story.operate(desk.home, "verify", status=1)
    assert result["code"] == "journal_damaged"
    assert said in result["text"]


def test_export_and_import_mend_a_damaged_state(desk, tmp_path, clock):
    before = story.answers(desk)
    tamper(desk, "DELETE FROM holds")
    story.operate(desk.home, "export", "all.jsonl")
    write_environment(tmp_path / "copy", story.ENVIRONMENT)
    story.operate(tmp_path / "copy", "import", "all.jsonl")
    with Machine.open(tmp_path / "copy", clock=clock) as copy:
        assert story.answers(copy) == before


@pytest.mark.parametrize("command", ["backup", "export"])
def test_a_copy_imports_as_the_same_machine(desk, tmp_path, clock, command):
    story.operate(desk.home, command, "saved #1")
    write_environment(tmp_path / "copy", story.ENVIRONMENT)
    assert story.operate(tmp_path / "copy", "import", "saved #1")["id"] == desk.id
    with Machine.open(tmp_path / "copy", clock=clock) as copy:
        assert story.exported(copy).splitlines()[:-2] == story.exported(desk).splitlines()[:-1]
        assert story.answers(copy) == story.answers(desk)
        assert story.differences(copy) == []
        with context_of(copy).runtime.journal.read() as new, context_of(desk).runtime.journal.read() as old:
            assert list(new.whole_entries())[:-1] == list(old.whole_entries())


def test_a_backup_of_a_busy_machine_is_one_moment_of_it(desk, tmp_path):
    stop = threading.Event()

    def work():
        while not stop.wait(0.005):
            story.chatter(desk, 2)

    worker = threading.Thread(target=work)
    worker.start()
    try:
        saved = story.operate(desk.home, "backup", "saved.db")
    finally:
        stop.set()
        worker.join()
    assert [path.name for path in tmp_path.glob("*saved*")] == ["saved.db"]
    (tmp_path / "copy" / ".htsm").mkdir(parents=True)
    (tmp_path / "saved.db").rename(tmp_path / "copy" / ".htsm" / "journal.db")
    assert story.operate(tmp_path / "copy", "verify")["head"] == saved["head"]


@pytest.mark.parametrize("command", ["backup", "export"])
def test_a_copy_replaces_a_file_only_when_forced_and_never_the_journal(desk, tmp_path, command):
    (tmp_path / "mine").write_bytes(b"precious")
    assert story.operate(desk.home, command, "mine", status=1)["code"] == "exists"
    assert (tmp_path / "mine").read_bytes() == b"precious"
    story.operate(desk.home, command, "mine", "--force")
    assert b"MACHINE#desk01" in (tmp_path / "mine").read_bytes()
    assert (
        story.operate(desk.home, command, "desk/.htsm/journal.db", "--force", status=1)["code"] == "bad_path"
    )
    assert "cannot be written" in story.operate(desk.home, command, "no/folder", status=1)["text"]


def test_an_export_pipes_into_an_import_and_names_its_fields(desk, tmp_path):
    text = htsm("export", cwd=desk.home).stdout
    lines = [json.loads(line) for line in text.splitlines()]
    assert lines[0] == {"format": "htsm-export", "version": export.VERSION, "id": desk.id}
    assert lines[-1] == {"end": True, "entries": story.head(desk)}
    news = next(line for line in lines if line.get("message") == story.NEWS)
    assert {"fact": "changed", "id": "CUSTOMER#ann", "verb": "UPDATE", "fields": {"mood": "cross"}} in news[
        "facts"
    ]
    assert htsm("import", "--home", "copy", cwd=tmp_path, stdin=text).returncode == 0
    assert htsm("export", "--home", "copy", cwd=tmp_path).stdout.splitlines()[:-2] == text.splitlines()[:-1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_as_windows_saves_it_reads_like_a_clean_one(tmp_path, encoding):
    text = b"".join(LINES).decode("utf-8").replace("\n", "\r\n") + "\r\n"
    (tmp_path / "saved").write_bytes(text.encode(encoding))
    story.operate(tmp_path / "copy", "import", "saved")
    with Machine.open(tmp_path / "copy") as copy:
        assert copy.status("CUSTOMER#ann").narratives[0].text.startswith("Zoë rang")


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"".join(LINES[:-1]), "cut short"),
        (b"".join(LINES[:-1])[:-20], "cut short"),
        (b"".join(LINES[:-2] + LINES[-1:]), "should have"),
        (b"".join(LINES[:9] + LINES[10:]), "cannot be replayed"),
        (b"".join(LINES[:10] + LINES[9:]), "cannot be replayed"),
        (b"".join(LINES + LINES), "after the end line"),
        (b"".join(LINES[1:]), "header"),
        (b"".join(LINES).replace(b'"version":1', b'"version":99', 1), "Upgrade htsm"),
        (b"".join(LINES).replace(b'"fact":"used"', b'"fact":"dreamt"'), "no kind of fact 'dreamt'"),
        (b"".join(LINES).replace(b'"retired":', b'"tired":'), "no field 'tired'"),
        (b"".join(LINES).replace(b'"retired":false', b'"retired":"no"'), "line 2"),
        (LINES[0] + b'{"end":true,"entries":0}', "identity"),
        (LINES[0] + b"\xff\n", "cannot be imported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_export_is_refused_and_makes_nothing(tmp_path, data, said):
    (tmp_path / "saved").write_bytes(data)
    assert said in story.operate(tmp_path / "copy", "import", "saved", status=1)["text"]
    assert not (tmp_path / "copy").exists()
