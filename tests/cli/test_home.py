import io
import json
import os
import signal
import sys

import pytest

from htsm.cli import main
from tests.support import htsm, write_environment


def machine(cwd, *options, **variables):
    """The identity and the home's name, of the machine that a command line finds."""
    status = json.loads(
        htsm(*options, "--json", "--exec", "status", cwd=cwd, env=os.environ | variables).stdout
    )
    return status["id"], os.path.basename(status["machine"]["home"])


def test_the_home_is_the_flag_else_the_files_folder_else_the_variable_else_the_nearest(tmp_path):
    for name in ("near", "file", "variable"):
        write_environment(tmp_path / name, {"id": f"MACHINE#{name}"})
    write_environment(tmp_path / "flag #1 é", {})
    deep = tmp_path / "near" / "a" / "b"
    deep.mkdir(parents=True)
    variable = {"HTSM_HOME": str(tmp_path / "variable")}
    env = ("--env", tmp_path / "file" / "state-machine-environment.json")
    assert machine(deep) == ("MACHINE#near", "near")
    assert machine(deep, **variable) == ("MACHINE#variable", "variable")
    assert machine(deep, *env, **variable) == ("MACHINE#file", "file")
    assert machine(deep, *env, "--home", tmp_path / "flag #1 é", **variable) == ("MACHINE#file", "flag #1 é")
    assert list(deep.iterdir()) == []


def test_a_new_identity_is_stored_and_a_journal_alone_marks_a_home(tmp_path):
    first = machine(tmp_path)
    assert machine(tmp_path / "inbox") == first
    assert not (tmp_path / "state-machine-environment.json").exists()


def test_an_identity_that_contradicts_the_stored_one_is_an_error_naming_both(tmp_path):
    assert machine(tmp_path, "--id", "MACHINE#one")[0] == "MACHINE#one"
    by_flag = htsm("--id", "MACHINE#two", "--exec", "list", cwd=tmp_path)
    write_environment(tmp_path, {"id": "MACHINE#two"})
    for done in (by_flag, htsm("--exec", "list", cwd=tmp_path)):
        assert done.returncode == 1
        assert "MACHINE#one" in done.stderr and "MACHINE#two" in done.stderr


def test_a_missing_environment_file_makes_no_machine(tmp_path):
    done = htsm("--env", "absent.json", "--exec", "list", cwd=tmp_path)
    assert (done.returncode, "absent.json" in done.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("way", ["--home", "HTSM_HOME", "--env", "--home with --env"])
def test_a_mistyped_home_creates_no_machine(tmp_path, monkeypatch, capsys, way):
    main(["init", str(tmp_path / "desk")])
    monkeypatch.chdir(tmp_path)
    options = {
        "--home": ["--home", "dsek"],
        "--env": ["--env", "dsek/state-machine-environment.json"],
        "--home with --env": ["--home", "dsek", "--env", "desk/state-machine-environment.json"],
    }.get(way, [])
    if not options:
        monkeypatch.setenv("HTSM_HOME", "dsek")
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    lines = "--exec status | --id MACHINE#a | serve | mcp | ui | proxy -- server | hook | verify | export | backup a.db"
    for first, *rest in map(str.split, f"{lines} | prune --before 1d | fork twin | doctor".split("|")):
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"hook_event_name": "SessionStart"}'))
        )
        assert main([*options, first, *rest]) == 1, first
        said = capsys.readouterr().err
        assert "dsek" in said and "htsm init" in said, first
        assert [path.name for path in tmp_path.iterdir()] == ["desk"], first
