import contextlib
import sqlite3
import zipfile

import msgspec

from htsm.core import registers, sessions
from htsm.core.registers import Family, Register
from tests.release.recordings import RELEASES

DECLARED = (vars(registers) | vars(sessions)).values()
SINGLE = {each.key: each for each in DECLARED if isinstance(each, Register)}
FAMILIES = [each for each in DECLARED if isinstance(each, Family)]


def declarations(key):
    return [*filter(None, [SINGLE.get(key)]), *(family for family in FAMILIES if key in family)]


def test_no_key_could_belong_to_two_declarations():
    keys = [*SINGLE, *(family.prefix for family in FAMILIES)]
    assert [len(declarations(key)) for key in keys] == [1] * len(keys)


def test_every_stored_register_is_declared_and_keeps_its_form_through_its_type(tmp_path):
    with zipfile.ZipFile(RELEASES[0] / "history.zip") as archive:
        archive.extractall(tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "desk/.htsm/journal.db")) as db:
        stored = dict(db.execute("SELECT key, value FROM registers"))
    assert sum(any(key in family for key in stored) for family in FAMILIES) == 6
    for key, data in stored.items():
        (declared,) = declarations(key)
        value = msgspec.json.decode(data, type=declared.type)
        # The environment gains keys, with defaults.
        assert key == "environment" or msgspec.json.encode(value) == data
