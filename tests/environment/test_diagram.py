import json
import re
from pathlib import Path

import pytest

from htsm.environment.diagram import mermaid
from htsm.environment.loading import load_environment
from htsm.errors import HtsmError

DESK = load_environment(Path(__file__).with_name("desk.json").read_bytes())


def draw(kind=None, **types):
    return mermaid(load_environment(json.dumps({"types": types}).encode()), kind)


def test_labels_show_roles_guards_approvals_and_timers():
    assert [line.strip() for line in mermaid(DESK, "refund").splitlines()] == [
        "stateDiagram-v2",
        'state "REQUESTED" as s0',
        'state "APPROVED" as s1',
        'state "EXPIRED" as s2',
        "[*] --> s0 : MINT by operator, model",
        "s0 --> s1 : APPROVE by operator, model if self.amount #60;= 100",
        "s0 --> s1 : APPROVE (needs approval)",
        "s0 --> s2 : after 48h",
    ]


def test_a_transition_with_no_source_leaves_every_state_and_retiring_ends():
    text = draw(T={"initial": "A", "transitions": [{"on": "GO", "to": "B"}, {"on": "RETIRE", "from": "B"}]})
    assert re.findall(r"s\d --> .*", text) == ["s0 --> s1 : GO", "s1 --> [*] : RETIRE", "s1 --> s1 : GO"]


def test_transitions_that_stay_share_one_arrow_and_a_guard_keeps_to_its_line():
    text = draw(T={"initial": "A", "transitions": [{"on": "X", "if": "true\n|| false"}, {"on": "Y"}]})
    assert text.splitlines()[-1].strip() == "s0 --> s0 : X if true || false<br>Y"


def test_kinds_that_share_a_state_name_get_separate_boxes():
    text = draw(A={"initial": "OPEN"}, B={"initial": "OPEN"}, PLAIN={})
    assert re.findall(r'state "(\w+)" as (\w+)', text) == [
        ("A", "k0"),
        ("OPEN", "k0s0"),
        ("B", "k1"),
        ("OPEN", "k1s0"),
    ]


def test_no_text_can_become_diagram_syntax():
    name = 'a" --> b; %% <b>:::x {`y`} #35; direction LR'
    lines = draw(T={"initial": name}).splitlines()
    label = re.fullmatch(r' *state "(.*)" as s0', lines[1])[1]
    assert len(lines) == 3 and not re.search(r'["<>;%:{`#]|direction ', re.sub(r"#\d+;", "", label))
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == name


def test_an_unknown_kind_lists_the_choices():
    with pytest.raises(HtsmError, match="Choose from REFUND"):
        mermaid(DESK, "TASK")
    with pytest.raises(HtsmError, match="no lifecycle"):
        draw(PLAIN={})
