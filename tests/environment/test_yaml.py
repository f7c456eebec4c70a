"""The environment file in YAML means what its author meant, or is refused with the line."""

import json
from pathlib import Path

import pytest
import yaml

from htsm.environment.inspection import inspect_environment
from htsm.environment.loading import load_environment
from tests.gate.shop import ENVIRONMENT
from tests.support import ROOT

SAMPLES = [Path(__file__).with_name("desk.json"), *sorted(ROOT.glob("examples/**/state-machine-env*.json"))]


def load(text):
    return load_environment(text.encode(), "rules.yaml")


@pytest.mark.parametrize("flow", [False, None, True])
def test_every_json_file_means_the_same_as_yaml(flow):
    for content in (ENVIRONMENT, *(json.loads(path.read_bytes()) for path in SAMPLES)):
        text, expected = json.dumps(content), load_environment(json.dumps(content).encode())
        assert load(text) == expected
        assert load(yaml.safe_dump(json.loads(text), default_flow_style=flow, sort_keys=False)) == expected


def test_a_value_has_the_type_that_its_key_declares():
    environment = load("""
types:
  LAMP:
    fields: {code: string, count: integer, lit: {type: boolean}, since: timestamp}
    states: [on, off, no, 404, 1.10]
    initial: off
    transitions:
      - {on: FLIP, from: off, to: on, if: true, approval: yes}
      - {after: 090, from: on, to: no, if: null}
    examples: [{text: 12:30, fields: {code: 7}}]
inventory:
  LAMP#a: {code: 1.10, count: 0123, lit: no, since: 2030-01-31T09:00:00Z}
  NOTE#b: {zip: 0123, country: NO, size: 1.5, done: True, none: ~, quoted: "7", day: 2030-01-31}
tools:
  no: {approval: no, reads: false #a comment
  }
  pay:
    approval: |
      args.amount > 010
config: {hold_limit: 010, outbox: 2030}  # The year.
""")
    lamp = environment.types["LAMP"]
    flip, timer = lamp.transitions
    assert lamp.states == ("on", "off", "no", "404", "1.10") and lamp.initial == "off"
    assert (flip.on, flip.guard, flip.approval, timer.after, timer.guard) == ("FLIP", "true", True, 90, None)
    assert (lamp.examples[0].text, lamp.examples[0].fields) == ("12:30", {"code": "7"})
    assert environment.inventory == {
        "LAMP#a": {"code": "1.10", "count": 123, "lit": False, "since": "2030-01-31T09:00:00Z"},
        "NOTE#b": {
            "zip": "0123", "country": "NO", "size": 1.5, "done": True, "none": None, "quoted": "7", "day": "2030-01-31",
        },
    }  # fmt: skip
    assert environment.tools["no"].approval is False
    assert environment.tools["pay"].approval == "args.amount > 010"
    assert (environment.config.hold_limit, environment.config.outbox) == (10, "2030")


@pytest.mark.parametrize(
    ("lines", "line", "cause"),
    [
        ("reads: true\n    reads: false", 5, 'duplicate key "reads", first on line 4'),
        ("approval:", 4, '"approval" has no value'),
        ("approval: #1", 4, 'takes "#1" for a comment'),
        ("approval: ! args.small", 4, "is a tag"),
        ("approval: !args.small", 4, "is a tag"),
        ("approval: && args.big", 4, "double quotes"),
        ("approval: &big args.big", 4, "anchors and aliases"),
        ("approval: *big", 4, "anchors and aliases"),
        ("<<: {reads: true}", 4, "merge key"),
        ("approval: args.a ? true : false", 4, "colon and a space"),
        ("approval: 'a' in args", 4, "starts with a quote"),
        ("approval: \"args.a.matches('\\d')\"", 4, "single quotes"),
        ('approval: "args.big\n    reads: true', 4, "never closed"),
        ("approval: “args.big”", 4, "curly quotes"),
        ("rules:\n      a:\n        if: true\n        else: Order #5 is late", 7, 'takes "#5 is late"'),
        ("rules: {a: {if: true, else: Sorry, no}}", 4, '"no" has no value'),
        ("rules: {a: {if: true, else: {args.amount}}}", 4, '"args.amount" has no value'),
        ("secret:\n      - pin\n        - card", 6, "joins this line"),
        ("secret:\n      - pin\n      -", 6, "item is empty"),
        ("reads: true\n\tidempotent: true", 5, "a tab"),
        ("\xa0\xa0reads: true", 4, "no-break"),
        ("reads: true\n---\ntools: {}", 6, "second YAML document"),
        ("reads: \x07", 4, "control character"),
        ("reads:\xa0true\n    idempotent: true", 4, "no-break"),
        ("reads: maybe", 4, "expected true or false"),
        ("secret: " + "[" * 5000, 4, "nested more than"),
        ("reads: true\n\n    # Why not?\n    raeds: true", 7, 'did you mean "reads"'),
        ("approval: >\n      args.a >\n      amuont", 4, "amuont is unknown"),
        ("reads: true\ninventory:\n  A#b: {hash: 12e4567}", 6, "too large"),
        ("let:\n      c: '1'\n      a: b + c\n      b: a", 6, "a needs b, which needs a"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_mistake_is_refused_once_with_its_line(lines, line, cause):
    (problem,) = inspect_environment(f"# Rules\ntools:\n  pay:\n    {lines}\n".encode(), "rules.yml")
    assert problem.fatal and problem.line == line and cause in problem.text


def test_a_file_of_comments_alone_does_not_clear_the_rules():
    (problem,) = inspect_environment(b"---\n# tools: {}\n", "rules.yaml")
    assert problem.fatal and "write {}" in problem.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(encoding):
    text = "inventory:\n  NOTE#a:\n    by: Zoë 🙂\n    text: >\n      one\n      two\n"
    assert load_environment(text.replace("\n", "\r\n").encode(encoding), "R.YAML") == load(text)
    (problem,) = inspect_environment(f"{text}    to: Zoë #5\n".encode(encoding), "r.yaml")
    assert problem.line == 7 and '"#5"' in problem.text
