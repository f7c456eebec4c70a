"""Requests that schemathesis makes from the OpenAPI description get no 500, and no answer that breaks it."""

import os
import re
import subprocess
import sys

import pytest

from tests.service.desk import ask

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
PATHS = {
    "app": "^/(v1/(calls|threads|pauses|rules)|healthz|metrics)",
    "operator": "^/v1/commands",
    "sender": "^/v1/mail",
}


@pytest.mark.parametrize("role", PATHS)
def test_schemathesis_finds_nothing(desk, tmp_path, role):
    """$HTSM_TEST_EXAMPLES makes the search longer."""
    examples = os.environ.get("HTSM_TEST_EXAMPLES")
    command = [
        sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run",
        f"{desk.url}/openapi.json", "--header", f"Authorization: Bearer {desk.tokens[role]}", "--checks", CHECKS,
        "--include-path-regex", PATHS[role], "--seed", "1", "--max-examples", examples or "8",
        "--phases", "coverage,fuzzing" if examples else "fuzzing", "--suppress-health-check", "all", "--no-color",
    ]  # fmt: skip
    head = desk.runtime.head
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", errors="replace")
    assert run.returncode == 0, run.stdout[-8000:] + run.stderr[-2000:]
    paths = [path for path in ask(desk.url, "/openapi.json").json["paths"] if re.match(PATHS[role], path)]
    assert f"Tested: {len(paths)}" in run.stdout and (role == "sender" or desk.runtime.head > head)
