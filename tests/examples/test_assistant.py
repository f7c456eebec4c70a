from tests.support import ROOT
from tests.transcripts import run_markdown


def test_the_readme_runs_as_shown(tmp_path):
    assert run_markdown(ROOT / "examples/assistant/README.md", tmp_path) > 10
