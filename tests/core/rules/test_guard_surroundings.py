"""What a lifecycle's guard can see beyond its own object, and what it tells the author."""

import pytest

from htsm import FakeClock, Machine
from tests.support import write_environment

RULE = {
    "on": "APPROVE",
    "to": "APPROVED",
    "if": "now < timestamp(get('ORDER', self.order).until) && self.amount <= sum(get('ORDER', self.order).paid)",
    "else": "A refund of {self.amount} is too much, or too late.",
}
ENVIRONMENT = {
    "inventory": {"ORDER#a": {"paid": [10.1, 20.2], "until": "1970-01-02T00:00:00Z"}, "ORDER#bare": {}},
    "types": {"REFUND": {"initial": "NEW", "transitions": [RULE]}},
}


@pytest.mark.parametrize(
    ("order", "amount", "days", "code"),
    [
        ("ORDER#a", 30.3, 0, None),
        ("ORDER#a", 30.3, 2, "guard"),
        ("ORDER#a", 30.31, 0, "guard"),
        ("a", 1, 0, None),
        ("ORDER#bare", 1, 0, "guard_error"),
        ("b", 1, 0, "guard_error"),
    ],
)
def test_a_guard_reads_the_clock_and_another_object_and_refuses_in_its_own_words(
    tmp_path, order, amount, days, code
):
    write_environment(tmp_path, ENVIRONMENT)
    with Machine.open(tmp_path, clock=FakeClock(1000 + days * 86400)) as desk:
        result = desk.do(desk.mint("NEW_REFUND", {"order": order, "amount": amount}).id, "APPROVE")
    assert result.code == code
    assert code is None or (
        result.text.startswith(f"A refund of {amount} is too much") and "sum(" not in result.text
    )
