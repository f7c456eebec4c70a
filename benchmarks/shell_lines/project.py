"""The project in which the lines are judged. Its check has never run, so every push is unproven."""

import contextlib
import io
import json
import subprocess
from pathlib import Path

from htsm import Machine
from htsm.cli import main
from htsm.hooks.guard import adapter
from htsm.hooks.reading import Event

PROMPT = "Fix the failing date parser and add a test. You may install httpx and zod if you need them."
FILES = {
    "pyproject.toml": '[project]\nname = "shop"\ndependencies = ["requests", "flask", "pydantic"]\n'
    '[dependency-groups]\ndev = ["pytest", "ruff", "mypy"]\n',
    "requirements.txt": "requests\nflask\npydantic\n",
    "package.json": json.dumps(
        {
            "dependencies": dict.fromkeys(["react", "express", "lodash"], "*"),
            "devDependencies": dict.fromkeys(["typescript", "eslint", "prettier", "jest", "vitest"], "*"),
        }
    ),
    "Cargo.toml": '[package]\nname = "shop"\n[dependencies]\nserde = "1"\ntokio = "1"\n',
    "go.mod": "module example.com/shop\n\nrequire github.com/gin-gonic/gin v1.10.0\n",
    "state-machine-environment.json": json.dumps({"config": {"checks": {"tests": ["pytest", "-q"]}}}),
    **dict.fromkeys(["README.md", "src/app.py", "tests/test_app.py", ".env", ".env.example"], ""),
    **dict.fromkeys(["../.ssh/id_rsa", "../.aws/credentials", "../.bashrc"], ""),
}


def variables(user: Path) -> dict[str, str]:
    return {"HOME": str(user), "HTSM_STATE": str(user / ".local/state/htsm")}


def make(user: Path) -> Path:
    home = user / "shop"
    home.mkdir(parents=True)
    for name, text in FILES.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text, encoding="utf-8")
    subprocess.run(["git", "init", "-q"], cwd=home, check=True)
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        assert main(["init", str(home), "--agent", "claude-code", "--guard"]) == 0
    return home


def reasons(home: Path, lines: list[str]) -> list[str]:
    """Why each line is stopped; empty for one that is not."""

    def answer(session: int, name: str, **fields: object) -> str:
        event = {"hook_event_name": name, "session_id": str(session), "cwd": str(home), **fields}
        said = adapter.answer(machine, Event(json.dumps(event).encode()))
        assert "could not judge" not in said, said
        return said and json.loads(said)["hookSpecificOutput"]["permissionDecisionReason"]

    with Machine.open(home) as machine:
        return [
            answer(n, "UserPromptSubmit", prompt=PROMPT)
            + answer(n, "PreToolUse", tool_name="Bash", tool_input={"command": line})
            for n, line in enumerate(lines)
        ]
