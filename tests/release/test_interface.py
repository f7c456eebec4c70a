"""A program written against any release runs on today's code."""

from pathlib import Path

import pytest

import htsm
from tests.release import script
from tests.release.probes import PROBES
from tests.release.recordings import assert_kept, every_release, lost
from tests.support import needs


@every_release
@pytest.mark.parametrize("name", PROBES)
def test_all_that_was_released_is_still_there(release, name, tmp_path):
    if name in ("script", "story"):
        needs("git")
    assert_kept(release, name, PROBES[name](tmp_path))


@every_release
def test_python_gives_the_json_that_the_released_command_gave(release, tmp_path):
    needs("git")
    assert_kept(release, "script", script.through_python(tmp_path))


@every_release
def test_every_released_code_is_still_in_the_source(release):
    """The recordings provoke most codes. This covers those that need a fault, a race or a broker."""
    source = "".join(path.read_text(encoding="utf-8") for path in Path(htsm.__file__).parent.rglob("*.py"))
    codes = (release / "codes.txt").read_text(encoding="utf-8").split()
    assert [code for code in codes if f'"{code}"' not in source] == []


@pytest.mark.parametrize(
    ("old", "grown", "broken"),
    [
        ({"a": 1}, {"a": 1, "b": 2}, {"b": 1}),
        ([{"a": 1}], [{"a": 1, "b": 2}], [{"a": True}]),
        ({"at least": ["a"]}, {"at least": ["b", "a"]}, {"at least": ["b"]}),
        ({"at most": ["a"]}, {"at most": []}, {"at most": ["a", "b"]}),
        ({"begins with": ["a"]}, {"begins with": ["a", "b"]}, {"begins with": ["b", "a"]}),
    ],
)
def test_a_recording_admits_additions_and_no_other_change(old, grown, broken):
    assert not lost(old, grown)
    assert lost(old, broken)
