"""Surfaces that people wrote, in their own way and their own places."""

import json

import pytest
import yaml

from htsm import EnvironmentFileError
from tests.continuity.conftest import write

THEIRS = """\
mission:
  primary: Ship the solver
  horizon: May
hard_boundaries:
  - No network
invariants: [Pure]
status: {next: Read it, mood: fine}
owner: Ada
"""
NAMES = {
    "mission": "objective",
    "hard_boundaries": "invariants",
    "status.next": "next_action",
    "owner": "ignore",
}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Merge PR #535 only after review", "Merge PR #535 only after review"),
        ("Merge PR #535  # a remark", "Merge PR #535"),
        ("Ask in #general", "Ask in #general"),
        ("#535 comes first", "#535 comes first"),
        ("Merge #535 and\n      then #536", "Merge #535 and then #536"),
        ("Merge it and\n      then #536", "Merge it and then #536"),
        ("Drop `a #b` and `c # d`", "Drop `a #b` and `c # d`"),
        ("!important rules win", "!important rules win"),
    ],
)
@pytest.mark.parametrize(
    "place",
    [
        "objective: {}",
        "objective:\n  current: {}",
        "current_status:\n  next_action: {}",
        "constraints:\n- {}\n- b",
    ],
)
def test_no_words_are_taken_for_yamls_own_marks(machine, place, written, meant):
    write(machine.home, {"state/map.yaml": place.format(written)})
    result = machine.rehydrate(peek=True)
    assert f" {meant}\n" in result.packet and "state/map.yaml, line " in result.warnings[0]
    machine.map("blocker", "New")
    assert meant in json.dumps(yaml.safe_load((machine.home / "state/map.yaml").read_bytes()))


def test_a_comment_stays_a_comment(machine):
    write(machine.home, {"state/map.yaml": "objective: C# port # why\nblockers: #1 first\n- a ## b\n#2 c\n"})
    shown = machine.map()
    assert (shown.map["objective"], shown.map["blockers"], shown.warnings) == ("C# port", ("a",), [])


@pytest.mark.parametrize(
    "text", ["```yaml\nobjective: Ship\n```\n", "objective:\xa0Ship\nblockers:\n\xa0\xa0-\xa0a"]
)
def test_a_map_that_was_pasted_from_a_page_is_read(machine, text):
    write(machine.home, {"state/map.yaml": text})
    assert (machine.map().map["objective"], "line 1" in machine.map().warnings[0]) == ("Ship", True)
    assert machine.map("blocker", "b").map["blockers"][-1] == "b" and machine.map().warnings == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n", ""], ids=repr)
def test_no_line_ending_loses_evidence(machine, ending, encoding):
    notes = ["één", 'a}{"b', "c}{", "d\u2028e"]
    text = ending.join(json.dumps({"note": note}, ensure_ascii=False) for note in notes)
    (machine.home / "state/evidence.jsonl").write_bytes(text.encode(encoding))
    machine.evidence("last")
    assert [row["note"] for row in machine.evidence().evidence] == [*notes, "last"]
    machine.cut("evidence", 2)
    assert [row["note"] for row in machine.evidence().evidence] == [notes[0], *notes[2:], "last"]


def test_keys_that_reach_no_packet_are_named(machine):
    write(machine.home, {"state/map.yaml": THEIRS + "current_status: {next_action: Go, done: [a]}\nempty:\n"})
    for result in (machine.rehydrate(peek=True), machine.map(), machine.audit()):
        assert "left out: mission, hard_boundaries, status, owner and current_status.done." in result.text


def test_other_names_for_keys_are_read_and_written(make_machine):
    machine = make_machine({"config": {"map_keys": NAMES}})
    write(machine.home, {"state/map.yaml": THEIRS})
    packet = machine.rehydrate(peek=True).packet
    assert "Objective: Ship the solver\n" in packet and "Next action: Read it\n" in packet
    assert "## Invariants\n- Pure\n- No network\n" in packet
    assert "left out: mission.horizon and status.mood." in packet
    for line in ("/map objective Sell it", "/map invariant Small", "/next Go", "/cut invariant 2"):
        assert machine.parse_input(line).ok
    assert yaml.safe_load((machine.home / "state/map.yaml").read_bytes()) == yaml.safe_load(
        THEIRS.replace("Ship the solver", "Sell it").replace("No network", "Small").replace("Read it", "Go")
    )


def test_every_surface_can_be_moved(make_machine):
    moved = {
        name: f"docs\\agent/{name}.txt"
        for name in ("map", "scratch", "evidence", "plan", "system", "handoff")
    }
    machine = make_machine({"config": {"surfaces": moved}})
    write(machine.home, {"a.py": ""})
    for command in ("map objective", "subgoal", "next", "scratch", "evidence", "plan", "system a.py"):
        assert machine.parse_input(f"{command} the {command}").ok
    assert machine.compact().packet.count("the ") >= 7 and machine.audit().ok
    assert {path.stem for path in (machine.home / "docs/agent").iterdir()} == set(moved)
    assert not (machine.home / "state").exists() and not (machine.home / "notes").exists()


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"surfaces": {"mpa": "a"}}, "no such surface"),
        *(({"surfaces": {"map": path}}, "no place") for path in ("../a", "/a", "C:a", ".git/config", "a/..")),
        ({"surfaces": {"plan": "./State/map.yaml"}}, "is the file of map"),
        ({"map_keys": {"objective": "mission"}}, "write your key first"),
        ({"map_keys": {"blockers": "invariants"}}, "own keys"),
        ({"keep_prompts": -1}, "out of range"),
    ],
)
def test_a_wrong_setting_is_explained(make_machine, config, cause):
    with pytest.raises(EnvironmentFileError, match=cause):
        make_machine({"config": config})


def test_old_rejected_paths_push_out_neither_constraints_nor_the_plan(machine):
    paths = [f"Path {n} failed " + "at length " * 15 for n in range(200)]
    paths[7] = "Splitting quoted fields on commas"
    constraints = [f"Constraint {n}" for n in range(40)]
    content = {
        "constraints": constraints,
        "rejected_paths": paths,
        "current_status": {"next_action": "Quoted fields"},
    }
    write(machine.home, {"state/map.yaml": json.dumps(content)})
    machine.plan("The one step")
    result = machine.rehydrate()
    assert all(
        f"- {it.strip()}" in result.packet for it in (*constraints, paths[7], paths[-1], "1. The one step")
    )
    assert not result.over_budget and len(result.packet.encode()) <= 6000
    assert result.packet.count("- Path ") + 1 + result.left_out["rejected paths"] == 200


def test_a_hand_written_handoff_is_pointed_to(machine):
    write(machine.home, {"notes/fresh-workspace-handoff.md": "Ask Ada first\n"})
    assert "handoff.md has text that was written by hand" in machine.rehydrate().packet


def test_ordinary_use_passes_the_audit(machine):
    machine.verify("tests")
    (machine.home / "ok").touch()
    for step in ("Parse", "Report", "Parse"):
        lines = [
            f"plan {step}",
            f"subgoal {step}",
            "verify tests",
            "verify tests",
            "evidence It works, see PR#535",
        ]
        for line in (*lines, "scratch Note", "subgoal --close", f"map decide {step}", "compact"):
            assert machine.parse_input(line).ok
    (machine.home / "more.py").touch()
    assert (machine.audit().ok, machine.audit().findings) == (True, [])
