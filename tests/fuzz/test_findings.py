"""What fuzzing and the search for slow shapes have found."""

import json

import pytest

from htsm.environment.inspection import inspect_environment


def problems(environment):
    text = environment if isinstance(environment, str) else json.dumps(environment)
    return inspect_environment(text.encode())


def lifecycle(transitions, **more):
    return {"initial": "S", "transitions": transitions, **more}


@pytest.mark.parametrize(
    "text",
    [
        "{" + '\n"a":1,' * 5000 + '"b":1}',
        "//\n" * 5000 + "{}",
        json.dumps({f"key{n}": 1 for n in range(5000)}, indent=1),
        json.dumps({"inventory": {f"bad id {n}": {} for n in range(5000)}}, indent=1),
    ],
    ids=["repeated keys", "comments", "unknown keys", "bad IDs"],
)
def test_checking_stops_after_a_thousand_errors_and_says_so(text):
    found = problems(text)
    assert len(found) == 1001
    assert found[0].fatal and "stopped after 1,000 errors" in found[0].text


def test_a_flood_of_warnings_neither_stops_a_machine_nor_hides_an_error():
    noisy = {"on": "UPDATE", "send": [{"to": "A#1", "narrative": "{{self.id}}"}]}
    found = problems({"reactions": [noisy] * 1500})
    assert len(found) == 1001 and not any(problem.fatal for problem in found)
    found = problems({"reactions": [noisy] * 1500 + [noisy | {"if": "1 +"}]})
    assert [problem.path for problem in found if problem.fatal] == ["reactions[1500].if"]


@pytest.mark.parametrize(
    ("types", "limit", "text"),
    [
        (lambda n: {"T": lifecycle([{"on": f"V{at}"} for at in range(n)])}, 1000, "1,001 transitions"),
        (
            lambda n: {"T": lifecycle([], states=["S", *(f"S{at}" for at in range(n - 1))])},
            1000,
            "1,001 states",
        ),
        (
            lambda n: (
                {"T": lifecycle([{"on": f"V{at}", "to": f"S{at % 99}"} for at in range(1000)])}
                | {"U": lifecycle([{"on": "GO"}] * (n - 100_000))}
            ),
            100_000,
            "come to 100,001",
        ),
    ],
    ids=["transitions", "states", "edges"],
)
def test_a_lifecycle_is_checked_at_its_limit_and_refused_past_it(types, limit, text):
    assert not any(problem.fatal for problem in problems({"types": types(limit)}))
    [refusal] = problems({"types": types(limit + 1)})
    assert refusal.fatal and text in refusal.text
