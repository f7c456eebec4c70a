import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from htsm.continuity.map import Map, MapFile
from htsm.continuity.map_keys import LISTS
from htsm.continuity.surface import Layout, SurfaceError

KEPT_BY_HAND = """\
# c1
owner: Ada   # c2
objective:
    primary: Ship the parser  # c3
    horizon: [q3, q4]
    current: >-  # c4
        Get the
        lexer right

# c5
invariants:
- No network  # c6
# c7
- "Exit status: 0"
constraints: [small, "fast"]  # c8
blockers: []  # c9
open_questions:  # c10
rejected_paths:
      -   path: regex  # c11
          reason: nesting
      - |
        two
        lines
accepted_design: One pass  # c12

# c13
current_status:
    mood: fine
    next_action:  # c14
        Write the
        test
    # c15
"""
LAYOUTS = [
    "",
    "# c1\n",
    "---\n# c1\n",
    KEPT_BY_HAND,
    "  objective: Indented  # c1\n  blockers:\n  - one\n",
    '{"objective": "JSON", "blockers": ["one", "two"], "current_status": {}}',
    "constraints: [\n  one,  # c1\n  two,\n]\nobjective: ~\ninvariants:\n  one: first  # c2\n  two: second\n",
]
TEXT = st.one_of(
    st.text(min_size=1),
    st.text("`:#-'\"\\|>&*[]{},!%@? \n\r\ta1\x85\u2028\ufeff😀", min_size=1, max_size=12),
    st.sampled_from(["no", "null", "0123", "1e3", "2026-01-01", "a: b", "`x` y", "<<<<<<< HEAD"]),
).filter(str.strip)


def saved(home, text):
    file = MapFile(Layout(home))
    file.path.parent.mkdir(exist_ok=True)
    file.path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    layout=st.sampled_from(LAYOUTS),
    edits=st.lists(
        st.tuples(st.sampled_from([*LISTS, "objective", "current", "next_action"]), TEXT | st.integers(0, 2)),
        max_size=8,
    ),
)
def test_any_text_reads_back_identical_and_every_comment_survives(tmp_path_factory, layout, edits):
    file = saved(tmp_path_factory.mktemp("map"), layout)
    for key, text in edits:
        if isinstance(text, int):
            before = file.read().entries(key) if key in LISTS else ()
            if text < len(before):
                file.remove(key, before[text])
                assert file.read().entries(key) == before[:text] + before[text + 1 :]
        elif key in LISTS:
            number = file.add(key, text)
            assert file.read().entries(key)[number - 1] == text
            assert text in yaml.safe_load(file.text())[key]
        else:
            file.set(key, text)
            assert getattr(file.read(), key) == text
    assert file.warnings == []
    assert set(re.findall(r"# c\d+", file.text())) >= set(re.findall(r"# c\d+", layout))


def test_a_change_touches_only_its_own_line(tmp_path):
    file = saved(tmp_path, KEPT_BY_HAND)
    file.add("invariants", "Never block")
    file.set_objective("Ship it")
    expected = KEPT_BY_HAND.replace('0"\n', '0"\n- Never block\n').replace("Ship the parser", "Ship it")
    assert file.text() == expected


def test_structure_that_a_person_gave_an_entry_is_read_as_text(tmp_path):
    content = saved(tmp_path, KEPT_BY_HAND).read()
    assert content.rejected_paths == ("path: regex; reason: nesting", "two\nlines")
    assert (content.objective, content.current) == ("Ship the parser", "Get the lexer right")
    assert (content.accepted_design, content.next_action) == (("One pass",), "Write the test")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("- `parse()` is pure", "`parse()` is pure"),
        ("- `a`: it's `b`  # remark", "`a`: it's `b`"),
        ("- `a # b` fixes issue #12", "`a # b` fixes issue #12"),
        ("- Rule: never block", "Rule: never block"),
        ("- Rule: `x` first: then y", "Rule: `x` first: then y"),
        ("- Order: [a, b] then c", "Order: [a, b] then c"),
        ('- Say: "no" twice', 'Say: "no" twice'),
        ("- Keep these:", "Keep these:"),
        ("- The rule is: wait\n    for the lock", "The rule is: wait for the lock"),
        ("- The rule is:\n    wait for the lock", "The rule is: wait for the lock"),
        ("- The rule is\n    this one: wait", "The rule is this one: wait"),
        ("- The first rule: wait\n    and the second: go", "The first rule: wait and the second: go"),
        ("- `lock` is held\n      while writing", "`lock` is held while writing"),
    ],
)
def test_a_slip_in_a_list_is_read_as_meant_with_its_line(tmp_path, written, meant):
    text = f"objective: Ship\ninvariants:\n  {written}\n  - Last\n"
    file = saved(tmp_path, text)
    assert file.read().invariants == (meant, "Last")
    assert [warning.split(":")[0] for warning in file.warnings] == ["state/map.yaml, line 3"]
    assert file.text() == text
    file.add("blockers", "None yet")
    assert yaml.safe_load(file.text())["invariants"] == [meant, "Last"]
    assert ("# remark" in file.text()) == ("# remark" in text)


def test_slips_in_values_and_under_other_keys_are_repaired(tmp_path):
    file = saved(
        tmp_path,
        "objective:\n  Ship the tool: soon\n"
        "notes:\n- `x` is odd\n- name: a\n  why: b: c\n- key: value\n"
        "poem: |\n  - `as`: it: is\n"
        "current_status:\n  next_action: Fix lexer: handle `#`\n",
    )
    assert file.read() == Map(objective="Ship the tool: soon", next_action="Fix lexer: handle `#`")
    assert re.findall(r"line (\d+)", " ".join(file.warnings)) == ["2", "4", "6", "11"]
    file.add("blockers", "None yet")
    written = yaml.safe_load(file.text())
    assert written["notes"] == ["`x` is odd", {"name": "a", "why": "b: c"}, {"key": "value"}]
    assert written["poem"] == "- `as`: it: is\n"


def test_valid_yaml_that_only_looks_like_a_slip_is_left_alone(tmp_path):
    file = saved(tmp_path, "{blockers: ['one\n  - `two`: three: four']}\n")
    assert (file.read().blockers, file.warnings) == (("one - `two`: three: four",), [])


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('objective: a\nblockers:\n  - "never closed\n  - b\n', 3),
        ("objective: a\nblockers: [a, b\ninvariants: []\n", 2),
        ("objective: a\n  blockers: b\n", 2),
        ("objective: a\nblockers:\n\t- b\n", 3),
        ("blockers: []\nobjective: a\nblockers: [b]\n", 3),
        ("objective: a\n<<<<<<< HEAD\nblockers: [a]\n=======\n>>>>>>> other\n", 2),
        ("objective: a\n---\nobjective: b\n", 3),
        ("objective: a\nblockers:\n  - *bold* move\n", 3),
        ("x: &x [a]\nblockers: *x\n", 2),
        ("objective: é\nblockers: [\x07]\n", 2),
        ("- a list\n", 1),
        ("objective: a\ncurrent_status: fine\n", 2),
        ("objective: a\nx: " + "[" * 5000 + "\n", 2),
        (b"objective: \xc3\xa9\nblockers: [\xff\x81]\n", 2),
    ],
    ids=lambda value: str(value)[:40],
)
def test_anything_else_is_an_error_with_its_line_and_the_file_is_untouched(tmp_path, text, line):
    file = saved(tmp_path, text)
    before = file.data()
    with pytest.raises(SurfaceError, match=rf"state/map.yaml.* line {line}:"):
        file.add("blockers", "more")
    assert file.data() == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_map_saved_on_windows_reads_the_same_and_keeps_its_line_ends(tmp_path, encoding):
    file = saved(tmp_path, "objective: Café menu\r\nblockers:\r\n  - one".encode(encoding))
    file.add("blockers", "two")
    assert file.read() == Map(objective="Café menu", blockers=("one", "two"))
    assert file.data().endswith(b"  - one\r\n  - two\r\n")


def test_an_edit_saved_during_a_change_is_kept(tmp_path):
    file = saved(tmp_path, "objective: a\n")

    def change(text):
        file.path.write_text("objective: theirs\n", encoding="utf-8")
        return text + "blockers: [ours]\n"

    file.edit(change)
    assert file.read() == Map(objective="theirs", blockers=("ours",))


@pytest.mark.parametrize("text", ["", " \n", "lone \udc80"])
def test_text_that_no_file_can_hold_is_refused(tmp_path, text):
    with pytest.raises(SurfaceError):
        MapFile(Layout(tmp_path)).add("blockers", text)
    assert list(tmp_path.iterdir()) == []
