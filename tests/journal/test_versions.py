"""Stored samples, migration, and journals that are damaged or too new."""

import contextlib
import gzip
import json
import sqlite3
from typing import get_args

import pytest

from htsm import FakeClock, HtsmError, Machine
from htsm.core.facts import Fact
from htsm.core.inputs import Input
from htsm.journal import export, schema
from tests.admin import story
from tests.journal.make_samples import SAMPLES, START
from tests.support import drop, htsm, outgoing


def from_journal(home, version):
    (home / ".htsm").mkdir(parents=True)
    data = gzip.decompress((SAMPLES / f"journal-{version}.db.gz").read_bytes())
    (home / ".htsm" / "journal.db").write_bytes(data)


def from_export(home, version):
    story.operate(home, "import", SAMPLES / f"export-{version}.jsonl")


def sql(home, statement):
    with contextlib.closing(sqlite3.connect(home / ".htsm" / "journal.db", isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def parsed(data):
    return [json.loads(line) for line in data.splitlines()]


def contains(new, old):
    """A later version may add fields, and may change none."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and contains(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(contains, new, old))
    return new == old


@pytest.mark.parametrize(
    ("load", "version"),
    [(from_journal, n + 1) for n in range(schema.VERSION)]
    + [(from_journal, "2-earliest")]
    + [(from_export, n + 1) for n in range(export.VERSION)],
)
def test_the_sample_of_each_version_opens_and_carries_on(tmp_path, load, version):
    home, clock = tmp_path / "desk", FakeClock(START + 3 * 3600)
    load(home, version)
    story.mend_route(tmp_path)
    calls = []
    with Machine.open(home, clock=clock) as desk:
        assert story.differences(desk) == []
        assert desk.id == "MACHINE#desk01"
        assert desk.status("CUSTOMER#ann").fields == {"mood": "cross"}
        assert "Before the prune." in desk.why("TASK#call").text
        assert desk.status("TASK#old").retired
        desk.on("APPROVE", name="pay")(lambda event: calls.append(event.fields["amount"]))
        drop(home, story.NEWS)
        desk.tick(patience=None)
        assert calls == [500]
        assert "duplicate" in [entry.code for entry in desk.log().entries]
        assert [sent.narrative for sent in outgoing(desk, "../down/inbox")] == ["Forty."]
        desk.mint("THE_LAWYER")
        assert "A question." in [sent.narrative for sent in outgoing(desk)]
        clock.advance("400d")
        desk.tick()
        assert desk.status("REFUND#big").fields["status"] == "EXPIRED"
        assert story.differences(desk) == []


def test_the_stored_journal_exports_as_the_stored_export(tmp_path):
    from_journal(tmp_path, schema.VERSION)
    stored = parsed((SAMPLES / f"export-{export.VERSION}.jsonl").read_bytes())
    assert contains(parsed(htsm("export", cwd=tmp_path).stdout.encode()), stored)


def test_the_sample_has_every_kind_of_fact_and_input():
    entries = parsed((SAMPLES / f"export-{export.VERSION}.jsonl").read_bytes())[1:-1]
    facts = [fact for entry in entries for fact in entry["facts"]]
    inputs = {entry["input"]["input"] if "input" in entry else "arrive" for entry in entries}
    inputs |= {"fetch", "result"} & {
        entry["kind"] for entry in entries
    }  # These store only a note of the call.
    exported = {kind.__struct_config__.tag for kind in get_args(Fact)} - {"waiting"} | {"held"}
    assert {fact["fact"] for fact in facts} == exported
    assert inputs == {kind.__struct_config__.tag for kind in get_args(Input)}
    assert {"snapshot", "prune", "rejected"} <= {entry["kind"] for entry in entries}
    assert any("message_base64" in entry for entry in entries)


def next_version(monkeypatch, *steps):
    for step in steps:
        monkeypatch.setitem(schema.MIGRATIONS, schema.VERSION, step)
        monkeypatch.setattr(schema, "VERSION", schema.VERSION + 1)


def add_totals(db):
    db.execute("CREATE TABLE totals AS SELECT kind, count(*) AS n FROM entries GROUP BY kind")


def test_an_older_journal_is_migrated_once_by_each_step_in_turn(tmp_path, monkeypatch):
    from_journal(tmp_path, schema.VERSION)
    next_version(monkeypatch, add_totals, lambda db: db.execute("UPDATE totals SET n = n + 100"))
    for _ in range(2):
        with Machine.open(tmp_path) as desk:
            assert desk.status("TASK#call").fields["urgent"] is True
    assert sql(tmp_path, "SELECT n FROM totals WHERE kind = 'prune'") == [(101,)]
    assert sql(tmp_path, "PRAGMA user_version") == [(schema.VERSION,)]


def test_a_migration_that_fails_leaves_the_older_version_whole(tmp_path, monkeypatch):
    def runs_out_of_disk(db):
        add_totals(db)
        db.execute("DELETE FROM objects")
        raise OSError("No space left on device")

    from_journal(tmp_path, schema.VERSION)
    with monkeypatch.context() as patch:
        next_version(patch, runs_out_of_disk)
        with pytest.raises(HtsmError, match="No space"):
            Machine.open(tmp_path)
    assert sql(tmp_path, "SELECT name FROM sqlite_master WHERE name = 'totals'") == []
    assert story.operate(tmp_path, "verify")["outcome"] == "done"


def newer(data):
    return data[:60] + (schema.VERSION + 1).to_bytes(4, "big") + data[64:]


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda data: b"", "journal_damaged"),
        (lambda data: b"Not a database. " * 500, "journal_damaged"),
        (lambda data: data[: len(data) // 2], "journal_damaged"),
        (lambda data: data[:4096] + bytes(len(data) - 4096), "journal_damaged"),
        (newer, "journal_newer"),
    ],
    ids=["empty", "other bytes", "cut short", "zeroed pages", "newer"],
)
def test_a_spoiled_journal_is_a_clear_error_and_stays_as_it_is(tmp_path, spoil, code):
    home = tmp_path / "desk"
    from_journal(home, schema.VERSION)
    path = home / ".htsm" / "journal.db"
    spoiled = spoil(path.read_bytes())
    path.write_bytes(spoiled)
    for arguments in (["--exec", "status"], ["verify"], ["backup", "copy.db"], ["prune", "--before", "0s"]):
        assert story.operate(home, *arguments, status=1)["code"] == code
    assert story.operate(home, "import", SAMPLES / "export-1.jsonl", status=1)["code"] == "exists"
    refused = story.operate(tmp_path / "other", "import", path, status=1)
    assert refused["code"] == {"journal_damaged": "bad_export"}.get(code, code)
    assert path.read_bytes() == spoiled
    assert [each.name for each in tmp_path.iterdir()] == ["desk"]


@pytest.mark.parametrize("arguments", ["verify", "backup a.db", "export", "prune --before 1d", "fork other"])
def test_an_operation_in_the_wrong_folder_creates_nothing(tmp_path, arguments):
    ran = htsm(*arguments.split(), cwd=tmp_path)
    assert ran.returncode == 1
    assert "no journal" in ran.stderr
    assert list(tmp_path.iterdir()) == []


def test_an_environment_with_a_key_from_a_later_release_asks_for_an_upgrade(tmp_path):
    Machine.open(tmp_path).close()
    sql(tmp_path, """UPDATE registers SET value = CAST('{"later": {}}' AS BLOB) WHERE key = 'environment'""")
    assert story.operate(tmp_path, "--exec", "status", status=1)["code"] == "journal_newer"


def test_a_migrated_journal_has_the_tables_of_a_new_one(tmp_path):
    def shape(home):
        Machine.open(home).close()
        rows = sql(home, "SELECT name, sql FROM sqlite_master")
        return {name: "".join((text or "").split()) for name, text in rows}

    from_journal(tmp_path / "old", 1)
    assert shape(tmp_path / "old") == shape(tmp_path / "new")
