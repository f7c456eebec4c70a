import codecs
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from htsm import HtsmError
from htsm.hooks.agents import AGENTS
from htsm.hooks.install import install, uninstall
from htsm.hooks.settings import Choices
from tests.support import HTSM, htsm

SETTINGS = ".claude/settings.json"


def put(home, name, content):
    (home / name).parent.mkdir(exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content, indent=4)
    (home / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def get(home, name):
    text = (home / name).read_text(encoding="utf-8-sig")
    return json.loads(text) if name.endswith(".json") else text


def files(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


def commands(home, event):
    return [
        hook["command"] for group in get(home, SETTINGS)["hooks"].get(event, []) for hook in group["hooks"]
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="hooks run in a POSIX shell")
def test_the_hooks_that_init_writes_run_as_written(tmp_path):
    home = tmp_path / "my project"
    home.mkdir()
    assert htsm("init", "--agent", "claude-code", "--strict", cwd=home).returncode == 0

    def fire(event, **fields):
        command = commands(home, event)[0]
        stdin = json.dumps({"hook_event_name": event, "cwd": str(home), **fields})
        return subprocess.check_output(command, shell=True, cwd=home, input=stdin, encoding="utf-8")

    fire("PreCompact", trigger="manual")
    assert "Re-entry packet" in fire("SessionStart", source="compact")
    assert '"deny"' in fire("PreToolUse", tool_name="Write")
    assert "reorient" in fire("UserPromptSubmit", prompt="Go on")


def test_what_the_project_had_is_kept_and_a_repeat_changes_nothing(tmp_path):
    theirs = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint é"}]}
    put(tmp_path, SETTINGS, {"model": "x", "hooks": {"SessionStart": [theirs], "PreToolUse": [theirs]}})
    put(tmp_path, ".mcp.json", codecs.BOM_UTF8 + b'{"mcpServers": {"db": {"command": "db"}}}\r\n')
    put(tmp_path, "CLAUDE.md", "# Rules\r\nBe kind.")
    install(tmp_path, "claude-code", Choices())

    settings = get(tmp_path, SETTINGS)
    assert settings["model"] == "x" and settings["hooks"]["PreToolUse"][0] == theirs
    assert settings["hooks"]["SessionStart"][0] == theirs and "htsm" in commands(tmp_path, "SessionStart")[1]
    servers = get(tmp_path, ".mcp.json")["mcpServers"]
    assert servers["db"] == {"command": "db"} and servers["htsm"]["args"] == ["mcp"]
    before = files(tmp_path)
    assert before[tmp_path / "CLAUDE.md"].startswith(b"# Rules\r\nBe kind.\r\n\r\n<!-- htsm:begin -->\r\n")
    assert before[tmp_path / SETTINGS].startswith(b'{\n    "model"')
    install(tmp_path, "claude-code", Choices())
    assert files(tmp_path) == before


def test_strict_can_be_added_later_and_a_plain_repeat_does_not_drop_it(tmp_path):
    for strict, guards in [(False, 1), (True, 2), (True, 2), (False, 2)]:
        install(tmp_path, "claude-code", Choices(strict))
        assert len(commands(tmp_path, "PreToolUse")) == guards and len(commands(tmp_path, "PreCompact")) == 1


def test_a_users_own_way_to_start_htsm_stays_and_one_that_is_gone_is_mended(tmp_path):
    own = f"'{Path(sys.executable).as_posix()}' -m htsm hook"
    lines = {"PreCompact": own, "SessionStart": "'/no such/htsm' hook --home desk"}
    put(
        tmp_path,
        SETTINGS,
        {"hooks": {event: [{"hooks": [{"command": line}]}] for event, line in lines.items()}},
    )
    gone = {"command": "/no such/htsm", "args": ["mcp", "--home", "desk"], "env": {"A": "b"}}
    put(tmp_path, ".mcp.json", {"mcpServers": {"htsm": gone}})
    install(tmp_path, "claude-code", Choices())
    assert commands(tmp_path, "PreCompact") == [own]
    assert commands(tmp_path, "SessionStart")[0] == commands(tmp_path, "UserPromptSubmit")[0] + " --home desk"
    server = get(tmp_path, ".mcp.json")["mcpServers"]["htsm"]
    assert server["command"] != gone["command"] and server | {"command": gone["command"]} == gone


@pytest.mark.skipif(sys.platform == "win32", reason="needs a symbolic link")
def test_an_htsm_that_is_on_the_path_for_good_is_named_plainly(tmp_path, monkeypatch):
    (tmp_path / "htsm").symlink_to(HTSM)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.defpath}")
    install(tmp_path, "claude-code", Choices())
    assert commands(tmp_path, "PreCompact") == ["htsm hook"]


@pytest.mark.parametrize(
    "before",
    [
        "",
        '# Mine\nmodel = "x"  # fast',
        '[mcp_servers.db]\ncommand = "db"\n\n# Mine\n[tui]\nx = 1\n',
        '[mcp_servers.db]\ncommand = "db"\n[tui]\nx = 1\n[mcp_servers.web]\nurl = "u"\n',
        'mcp_servers = {db = {command = "db"}}\n',
        'mcp_servers.db.command = "db"\nmodel = "x"\n',
    ],
)
def test_codex_gains_a_server_and_keeps_its_keys_and_comments(tmp_path, before):
    put(tmp_path, ".codex/config.toml", before)
    install(tmp_path, "codex", Choices())
    text = get(tmp_path, ".codex/config.toml")
    after = tomllib.loads(text)
    assert after["mcp_servers"].pop("htsm")["args"] == ["mcp"] and after.pop("mcp_optional_startup_grace_ms")
    assert after == {"mcp_servers": {}} | tomllib.loads(before) and text.count("#") == before.count("#")
    first = files(tmp_path)
    install(tmp_path, "codex", Choices())
    assert files(tmp_path) == first and "rehydrate" in get(tmp_path, "AGENTS.md")
    uninstall(tmp_path, [AGENTS["codex"]])
    left = files(tmp_path).get(tmp_path / ".codex/config.toml", b"").decode()
    assert tomllib.loads(left) == tomllib.loads(before) and left.count("#") == before.count("#")


@pytest.mark.parametrize(
    ("agent", "name", "content", "cause"),
    [
        ("claude-code", SETTINGS, '{\n// mine\n"a": 1}', "line 2"),
        ("claude-code", SETTINGS, '{"a": 1, "a": 2}', "duplicate"),
        ("claude-code", SETTINGS, '{"hooks": {"PreCompact": {}}}', "must be a list"),
        ("claude-code", ".mcp.json", "[]", "one JSON object"),
        ("claude-code", "CLAUDE.md", "<!-- htsm:begin -->\nMine.\n", "htsm:end"),
        ("codex", ".codex/config.toml", "[a", "not TOML"),
        ("codex", ".codex/config.toml", "mcp_servers = 1", "must be an object"),
    ],
)
def test_a_file_that_cannot_be_merged_stops_every_change(tmp_path, agent, name, content, cause):
    put(tmp_path, name, content)
    before = files(tmp_path)
    with pytest.raises(HtsmError, match=f"{name}: .*{cause}"):
        install(tmp_path, agent, Choices())
    assert files(tmp_path) == before


@pytest.mark.parametrize(("agent", "strict"), [("gemini", True), ("other", False)])
def test_what_cannot_be_installed_is_refused(tmp_path, agent, strict):
    with pytest.raises(HtsmError, match="claude-code"):
        install(tmp_path, agent, Choices(strict))
    assert not files(tmp_path)
