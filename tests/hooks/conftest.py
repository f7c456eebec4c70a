import io
import json
import sys

import pytest

from htsm.cli import main


@pytest.fixture(autouse=True)
def no_ambient_project(monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)


@pytest.fixture
def hook(monkeypatch, capsys, tmp_path):
    def run(name, status=0, cwd=tmp_path / "desk", options=(), **fields):
        event = json.dumps({"session_id": "s", "hook_event_name": name, "cwd": str(cwd), **fields})
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(event.encode()), "utf-8"))
        assert main(["hook", *options]) == status
        out, err = capsys.readouterr()
        return err if status else out

    return run


def denied(hook, tool="Edit", path="main.py", **fields):
    out = hook("PreToolUse", tool_name=tool, tool_input={"file_path": str(path)}, **fields)
    return bool(out) and json.loads(out)["hookSpecificOutput"]["permissionDecision"] == "deny"
