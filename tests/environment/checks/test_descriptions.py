"""Descriptions, examples, `then` and `reply`: how they are checked, and where they show."""

import json

import pytest

from htsm.environment.inspection import inspect_environment

LOAN = {
    "description": "A book that is lent.",
    "fields": {"book": {"type": "string", "description": "its title", "needed": True}, "days": "integer"},
    "examples": [{"text": "Lend me Emma for 3 days", "fields": {"book": "Emma", "days": 3}}],
    "initial": "NEW",
    "then": "LEND",
    "reply": {"OUT": "{self.book} is yours."},
    "transitions": [
        {"on": "LEND", "from": "NEW", "to": "OUT", "description": "Hand it over."},
        {"on": "LEND", "from": "OUT"},
    ],
}


def problems(**changes):
    return [
        str(each) for each in inspect_environment(json.dumps({"types": {"LOAN": LOAN | changes}}).encode())
    ]


def test_a_described_type_has_no_problems():
    assert problems() == []


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"fields": {"book": {"description": "its title"}}}, 'the key "type" is missing'),
        ({"fields": {"book": {"type": "strng"}}}, 'did you mean "string"'),
        ({"fields": {"book": {"type": "list", "lookalikes": {"film": ["Up"]}}}}, "only a string field"),
        ({"fields": {"book": {"type": "string", "lookalikes": {"film": []}}}}, "give a sample"),
        ({"fields": {"book": {"type": "string", "lookalikes": {"Book": ["Emma"]}}}}, "the field itself"),
        ({"fields": {"by": {"type": "string", "lookalikes": {"film": ["Up"]}}}}, "add an example"),
        ({"lookalikes": {"purchase": [" "]}}, "give a sample"),
        ({"lookalikes": {"Loan?": ["Lend me Emma"]}}, "the kind itself"),
        ({"lookalikes": {"gift": ["lend me Emma for 3 days"]}}, "among the `examples` too"),
        ({"lookalikes": {"purchase": ["Sell me Emma"]}, "examples": []}, "add `examples`"),
        ({"examples": [{"text": " "}]}, "the example is empty"),
        ({"examples": [{"text": "Emma", "fields": {"bok": "Emma"}}]}, 'did you mean "book"'),
        ({"examples": [{"text": "3 days", "fields": {"days": "3"}}]}, "does not fit the field"),
        ({"then": "LEN"}, 'did you mean "LEND"'),
        ({"reply": {"OUTT": "Yours."}}, 'did you mean "OUT"'),
        ({"reply": "{self.bok} is yours."}, 'did you mean "book"'),
        ({"reply": "{action.narrative}"}, "a reply reads only the object"),
        ({"reply": "{self.book"}, "has no partner"),
    ],
)
def test_a_mistake_is_reported_with_its_remedy(changes, said):
    assert said in "\n".join(problems(**changes))


def test_a_described_field_is_enforced_like_any_other(make_machine):
    machine = make_machine({"types": {"LOAN": LOAN}})
    assert machine.mint("NEW_LOAN", {"book": 7}).code == "bad_value"
    assert machine.mint("NEW_LOAN", {"book": "Emma"}).ok


def test_lifecycle_shows_the_descriptions_and_examples(make_machine):
    machine = make_machine({"types": {"LOAN": LOAN, "NOTE": {"description": "A remark."}, "TAG": {}}})
    result = machine.parse_input("/lifecycle LOAN")
    shown = result.as_json()
    assert shown["fields"][0] == {"name": "book", "type": "string", "description": "its title"}
    assert (shown["description"], shown["examples"]) == (LOAN["description"], LOAN["examples"])
    assert [edge["description"] for edge in shown["edges"]] == ["Hand it over."] * 2
    for words in ("A book that is lent.", "its title", "Hand it over.", "Lend me Emma"):
        assert words in result.text
    assert machine.parse_input("/lifecycle NOTE").text.startswith("A remark.")
    assert machine.parse_input("/lifecycle TAG").code == "no_lifecycle"


def test_lifecycle_shows_the_lookalikes_of_the_kind_and_of_its_fields(make_machine):
    fields = LOAN["fields"] | {"book": {"type": "string", "lookalikes": {"film": ["Up"]}}}
    loan = LOAN | {"fields": fields, "lookalikes": {"purchase": ["Sell me Emma"]}}
    result = make_machine({"types": {"LOAN": loan}}).parse_input("/lifecycle LOAN")
    assert result.as_json()["lookalikes"] == [
        {"sort": "purchase", "samples": ["Sell me Emma"], "field": None},
        {"sort": "film", "samples": ["Up"], "field": "book"},
    ]
    assert "Sell me Emma" in result.text and "film, not book" in result.text
