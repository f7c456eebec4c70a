"""Whose rules are in force, and settings that must not start a second machine unnoticed."""

import json
import traceback
from pathlib import Path

import pytest

from htsm import HtsmError, Machine
from htsm.journal import schema
from tests.replicas import servers
from tests.replicas.desk import ENVIRONMENT, Till, count, counted, silent, work_alone
from tests.support import eventually, htsm, write_environment

STRICT = json.loads(json.dumps(ENVIRONMENT).replace("<= 100", "<= 20"))


def is_strict(machine):
    machine.tick()
    return "<= 20" in str(machine._runtime.environment.tools)


def changes(machine):
    return [entry.text for entry in machine.log(limit=500).entries].count("The environment changed.")


def test_a_rolling_deploy_changes_the_rules_once_and_a_rollback_restores_them(replica, monkeypatch):
    monkeypatch.setenv("HTSM_LEASE", "3")
    old, also_old, till = replica("old"), replica("also-old"), Till()
    new = replica("new", STRICT)
    write_environment(old.home, ENVIRONMENT)
    for machine in (old, also_old, new) * 3:
        assert is_strict(machine) and till.pay(machine, 30).code == "rule"
    also_old.close()
    also_new = replica("also-new", STRICT)
    new.close()
    assert is_strict(old) and changes(old) == 1

    also_new.close()
    eventually(lambda: not is_strict(old))
    assert till.pay(old, 30).ok and changes(old) == 2


def test_the_rules_of_a_replica_that_dies_end_with_its_lease_and_return_with_it(short_leases, replica):
    old, new = replica("old"), replica("new", STRICT)
    with silent(new):
        eventually(lambda: not is_strict(old))
    eventually(lambda: is_strict(new))


def test_editing_a_running_replicas_file_makes_it_the_newest(replica):
    old, new = replica("old"), replica("new")
    write_environment(old.home, STRICT)
    assert is_strict(old) and is_strict(new)


def test_a_command_at_a_prompt_leaves_running_replicas_their_rules(replica, url, tmp_path, monkeypatch):
    desk = replica("desk", STRICT)
    write_environment(tmp_path / "laptop", ENVIRONMENT)
    monkeypatch.setenv("HTSM_JOURNAL", url)
    assert htsm("--exec", "/do TASK#count UPDATE n=1", cwd=tmp_path / "laptop").returncode == 0
    assert counted(desk) == 1 and changes(desk) == 0


def test_one_database_holds_a_machine_for_each_tenant(replica):
    one, two, till = replica("one"), replica("two", ENVIRONMENT | {"id": "MACHINE#other1"}), Till()
    assert till.pay(one, 60).ok and till.pay(two, 60).ok


def test_a_replica_stops_once_a_newer_htsm_has_written(replica, postgres, database):
    desk = replica("desk")
    work_alone(desk)
    postgres.sql(f"UPDATE htsm_machines SET version = {schema.VERSION + 1}", database)
    with pytest.raises(HtsmError, match="Upgrade htsm"):
        count(desk, 1)


def refusal(home, **options):
    with pytest.raises(HtsmError) as failure:
        Machine.open(home, **options)
    return failure.value


def test_a_folder_never_changes_its_journal_unnoticed(replica, tmp_path, url, postgres):
    replica("replica").close()
    assert "Set HTSM_JOURNAL" in str(refusal(tmp_path / "replica"))
    assert refusal(tmp_path / "replica", journal=servers.url(postgres.port, "postgres")).code == "no_journal"
    write_environment(tmp_path / "own", ENVIRONMENT)
    Machine.open(tmp_path / "own").close()
    assert "htsm import" in str(refusal(tmp_path / "own", journal=url))
    assert '"id"' in str(refusal(tmp_path / "nameless", journal=url))


@pytest.mark.parametrize("kind", [str, Path])
def test_a_home_that_looks_like_a_url_is_refused(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = servers.url(5432, "desk")
    said = [str(refusal(kind(url))), htsm("init", url, cwd=tmp_path).stderr]
    monkeypatch.setenv("HTSM_HOME", url)
    said.append(htsm("--exec", "/status", cwd=tmp_path).stderr)
    assert all("HTSM_JOURNAL" in text and servers.PASSWORD not in text for text in said)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "shape",
    [
        "postgresql://desk:{secret}@{server}/postgres",
        "postgresql://desk@{server}/postgres?password={secret}",
        "postgresql://desk:a@{secret}@{server}/postgres",
        "postgresql://desk:1/{secret}@{server}/postgres",
        "postgresql://desk:%zz{secret}@{server}/postgres",
        "postgresql://desk:{secret}@{server}/postgres?colour=red",
        "postgresql://desk:{secret}@{server}/postgres?sslmode=never",
        "postgresql://desk:{secret}@[{server}/postgres",
        "mysql://desk:{secret}@{server}/postgres",
    ],
)
def test_no_error_has_the_password(shape, postgres, tmp_path, caplog):
    write_environment(tmp_path, ENVIRONMENT)
    url = shape.format(secret="hunter2", server=f"127.0.0.1:{postgres.port}")
    error = refusal(tmp_path, journal=url)
    assert "hunter2" not in "".join(traceback.format_exception(error)) + caplog.text
    assert error.__context__ is None


def test_no_file_or_entry_has_the_password(replica):
    desk = replica("desk")
    assert Till().pay(desk, 1).ok
    assert servers.PASSWORD not in repr(desk._runtime.home)
    assert not any(
        servers.PASSWORD.encode() in path.read_bytes() for path in desk.home.rglob("*") if path.is_file()
    )
