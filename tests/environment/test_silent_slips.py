"""Slips of the pen that would switch a rule off, or that no rule could be built from, are named with their line."""

import pytest

from tests.support import htsm

LIMIT = "tools: {pay: {}}\nlimits: {daily: {tools: [pay], max: 5, %s}}"
SLIPS = {
    'types:\n  URL: {pattern: "\\bhttps?://[^ ]+"}': "backspace",
    "tools:\n  pay: {approval: 'args.to.matches(\"\\bx\")'}": "backspace",
    LIMIT % "within: 24": "like 24h",
    LIMIT % "mode: obsrve": "choose from",
    LIMIT % "over: ask": "choose from",
    "types:\n  MAIL: {said: true, unknown: ask}": "choose from",
    "tools:\n  pay: {rules: {small: {if: 'true', mode: warn}}}": "choose from",
}


@pytest.mark.parametrize(("text", "words"), SLIPS.items())
def test_a_slip_is_named(tmp_path, text, words):
    (tmp_path / "state-machine-environment.yaml").write_text(text, encoding="utf-8")
    ran = htsm("check", cwd=tmp_path)
    told = ran.stdout + ran.stderr
    assert ran.returncode and words in told and "yaml:2" in told and "Traceback" not in told
