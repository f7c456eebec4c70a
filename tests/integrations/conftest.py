from types import SimpleNamespace

import pytest

import tests.contract.world  # noqa: F401  It turns the frameworks' telemetry off.
from tests.contract.bank import ENVIRONMENT, Bank
from tests.gate.conftest import clock, desk_with  # noqa: F401


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path / "bank.db")


@pytest.fixture
def functions(bank):
    return SimpleNamespace(**{function.__name__: function for function in bank.tools(lambda *_: None)})


@pytest.fixture
def teller(desk_with):  # noqa: F811
    """A machine with the bank's rules, and with entries for the tools that single tests add."""
    added = {
        "book": {"safe_to_show": True, "repeatable": True},
        "wipe": {"rules": {"tests_only": {"if": "args.name != 'prod'", "else": "Not that one."}}},
    }
    added["billing.tip"] = ENVIRONMENT["tools"]["tip"]
    return desk_with(ENVIRONMENT | {"tools": ENVIRONMENT["tools"] | added})


@pytest.fixture
def heard():
    """What a scripted model has received."""
    return SimpleNamespace(seen=[], told={})
