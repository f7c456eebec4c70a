"""The order in which a tool's `let`s are written does not matter."""

import itertools
import json

import pytest

from htsm.environment.inspection import inspect_environment

LETS = {
    "net": "args.amount - fee",
    "fee": "sum([1, 2].map(net, net * rate))",
    "rate": "cel.bind(fee, 5, fee * 2)",
}


def pay(amount: int):
    return "paid"


def test_every_order_gives_the_same_verdicts_and_a_macro_may_reuse_a_name(make_machine):
    for n, names in enumerate(itertools.permutations(LETS)):
        rules = {"some": {"if": "net > 0", "else": "The fee is {fee}."}}
        tool = {"let": {name: LETS[name] for name in names}, "rules": rules}
        gate = make_machine({"tools": {"pay": tool}}, f"desk{n}").gate([pay])
        assert gate.call("pay", {"amount": 31}).outcome == "done"
        assert "The fee is 30." in gate.call("pay", {"amount": 30}).text


@pytest.mark.parametrize(
    ("lets", "cause"),
    [
        ({"a": "a + 1"}, "a needs a;"),
        ({"a": "b", "b": "c", "c": "a", "d": "a"}, "a needs b, which needs c, which needs a"),
    ],
)
def test_a_circle_is_one_error_with_its_line(lets, cause):
    tool = {"let": lets, "rules": {"some": {"if": "a > 0", "else": "No."}}}
    (problem,) = inspect_environment(json.dumps({"tools": {"pay": tool}}, indent=1).encode())
    assert problem.fatal and problem.line == 5 and cause in problem.text
