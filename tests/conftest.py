import signal

import pytest

from htsm import FakeClock, Machine
from tests.support import USUAL_CONFIG, write_environment


@pytest.fixture(autouse=True)
def no_ambient_machine(monkeypatch):
    monkeypatch.delenv("HTSM_HOME", raising=False)


@pytest.fixture
def nothing_hidden(monkeypatch):
    monkeypatch.setitem(USUAL_CONFIG, "read", "all")


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def make_machine(tmp_path, clock):
    """Opens machines on the fake clock, each in a folder of its own, and closes them afterwards."""
    opened = []

    def make(environment=None, name="desk"):
        home = tmp_path / name
        if environment is not None or not home.exists():
            write_environment(home, environment or {})
        opened.append(Machine.open(home, clock=clock))
        return opened[-1]

    yield make
    for machine in opened:
        machine.close()


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would every process that the tests interrupt.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
