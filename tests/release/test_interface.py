"""Every name that a release's user docs showed is still there."""

import pytest

from tests.release.names import SORTS, spelt
from tests.release.recordings import RELEASES
from tests.support import needs

_WITH_NAMES = [release for release in RELEASES if (release / "names").is_dir()]


@pytest.mark.parametrize("sort", SORTS)
def test_the_documented_names_are_still_there(sort, tmp_path):
    if sort == "json_fields":
        needs("git")
    today = set(map(spelt, SORTS[sort](tmp_path)))
    recorded = {
        name
        for release in _WITH_NAMES
        for name in (release / "names" / f"{sort}.txt").read_text(encoding="utf-8").splitlines()
    }
    assert recorded
    assert sorted(recorded - today) == []
