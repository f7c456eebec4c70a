import pytest

from htsm import HtsmError, Machine
from tests.support import write_environment

FILE = "state-machine-environment.json"
GUARDED = {
    "types": {"DOOR": {"initial": "SHUT", "transitions": [{"on": "PUSH", "to": "OPEN", "by": ["rule"]}]}}
}


def test_a_seed_applies_once_and_never_overwrites_what_happened_since(make_machine):
    desk = make_machine({"inventory": {"TASK#a": {"n": 1}}})
    desk.do("TASK#a", "UPDATE", {"n": 2})
    write_environment(desk.home, {"inventory": {"TASK#a": {"n": 9}, "TASK#b": {"n": 3}}})
    assert [desk.status(id).fields["n"] for id in ("TASK#a", "TASK#b")] == [2, 3]
    assert [entry.kind for entry in desk.log().entries] == ["configure", "act", "configure"]


def test_reopening_journals_nothing_and_keeps_the_identity(make_machine):
    first, second = make_machine({}), make_machine()
    assert (second.id, len(second.log().entries)) == (first.id, 1)


@pytest.mark.parametrize("damage", [b'{"types": ', b"", b"\xef\xbb\xbf\r\n", "\n".encode("utf-16"), None])
def test_the_last_good_rules_hold_while_the_file_is_broken_empty_or_gone(make_machine, damage):
    desk = make_machine(GUARDED)
    desk.mint("THE_DOOR")
    if damage is None:
        (desk.home / FILE).unlink()
    else:
        (desk.home / FILE).write_bytes(damage)
    assert desk.do("THE_DOOR", "PUSH").code == "forbidden"
    assert "in force" in desk.status().text
    write_environment(desk.home, {})
    assert desk.do("THE_DOOR", "PUSH").ok
    assert desk.status().machine["warnings"] == []


def test_a_bad_file_is_an_error_that_leaves_no_machine_behind(tmp_path):
    (tmp_path / FILE).write_text('{\n"rutes": {}}')
    with pytest.raises(HtsmError, match="routes"):
        Machine.open(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [FILE]


def test_an_identity_that_contradicts_the_stored_one_is_an_error_naming_both(tmp_path):
    Machine.open(tmp_path, id="MACHINE#one").close()
    with pytest.raises(HtsmError, match=r"MACHINE#two.*MACHINE#one"):
        Machine.open(tmp_path, id="MACHINE#two")
    write_environment(tmp_path, {"id": "MACHINE#three"})
    with pytest.raises(HtsmError, match=r"MACHINE#three.*MACHINE#one"):
        Machine.open(tmp_path)
