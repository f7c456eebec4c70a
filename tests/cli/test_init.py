import json

import jsonschema
import pytest

from tests.support import ROOT, htsm

FILE = "state-machine-environment.json"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("options", [(), ("--example", "refund-desk")])
def test_a_new_folder_is_sound_and_fits_the_schema_that_it_points_to(tmp_path, options):
    assert htsm("init", "a/my desk", *options, cwd=tmp_path).returncode == 0
    home = tmp_path / "a" / "my desk"
    environment = json.loads((home / FILE).read_bytes())
    assert environment["$schema"].startswith("./")
    jsonschema.validate(environment, json.loads((home / environment["$schema"]).read_bytes()))
    assert htsm("check", cwd=home).stdout.endswith("is sound.\n")
    assert ("id" in environment) == bool(options)
    assert (home / "inbox").is_dir()
    assert "/.htsm/" in (home / ".gitignore").read_text(encoding="utf-8")


def test_the_given_identity_is_used_and_another_is_refused(tmp_path):
    assert [htsm("init", "--id", "MACHINE#one", cwd=tmp_path).returncode for _ in range(2)] == [0, 0]
    assert htsm("init", "--id", "MACHINE#two", cwd=tmp_path).returncode == 1
    assert htsm("--exec", "status", cwd=tmp_path).stdout.startswith("MACHINE#one")
    (tmp_path / FILE).unlink()
    assert "MACHINE#one" in htsm("init", "--id", "MACHINE#two", cwd=tmp_path).stderr
    assert not (tmp_path / FILE).exists()


def test_nothing_is_overwritten_and_a_repeat_changes_nothing(tmp_path):
    (tmp_path / "README.md").write_bytes(b"{ }")
    done = htsm("init", "--example", "refund-desk", cwd=tmp_path)
    assert "Kept README.md, which is not the example's" in done.stdout
    before = contents(tmp_path)
    assert before[tmp_path / "README.md"] == b"{ }"
    assert before[tmp_path / "mail/ann.md"] == (ROOT / "examples/refund-desk/mail/ann.md").read_bytes()
    assert htsm("init", "--example", "refund-desk", cwd=tmp_path).returncode == 0
    assert contents(tmp_path) == before


def test_init_inside_another_machine_makes_one_here(tmp_path):
    (tmp_path / FILE).write_bytes(b"{}")
    (tmp_path / "inner").mkdir()
    htsm("init", cwd=tmp_path / "inner")
    assert (tmp_path / "inner" / FILE).exists()


def test_an_agent_is_registered(tmp_path):
    assert "Created .mcp.json" in htsm("init", "--agent", "claude-code", "--strict", cwd=tmp_path).stdout
    assert "PreToolUse" in json.loads((tmp_path / ".claude" / "settings.json").read_bytes())["hooks"]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (("--example", "../src"), "refund-desk"),
        (("--id", "my desk"), "MACHINE#desk01"),
        (("--strict",), "--agent"),
        (("--agent", "gemini", "--strict"), "Leave it out"),
        (("--allow-checks",), "--agent"),
        (("--remove", "--agent", "codex", "--strict"), "Leave out --strict"),
    ],
)
def test_wrong_usage_writes_nothing(tmp_path, options, remedy):
    done = htsm("init", *options, cwd=tmp_path)
    assert (done.returncode, remedy in done.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == []


def test_an_example_is_refused_where_other_rules_already_stand(tmp_path):
    htsm("init", cwd=tmp_path)
    done = htsm("init", "--example", "refund-desk", cwd=tmp_path)
    assert (done.returncode, "new folder" in done.stderr, (tmp_path / "README.md").exists()) == (
        1,
        True,
        False,
    )


@pytest.mark.parametrize("where", [[], ["--home", "dsek"]])
def test_a_machine_made_by_mistake_points_to_the_one_that_was_meant(tmp_path, where):
    htsm("init", "desk", cwd=tmp_path)
    assert str(tmp_path / "desk") in htsm(*where, "--exec", "pending", cwd=tmp_path).stderr
