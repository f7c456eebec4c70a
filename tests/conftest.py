import contextlib
import signal
import sys

import pytest

from htsm import FakeClock, Machine
from tests.replicas import servers
from tests.support import USUAL_CONFIG, missing, write_environment


@pytest.fixture(autouse=True)
def no_ambient_machine(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("HTSM_STATE", str(tmp_path_factory.getbasetemp() / "state"))
    monkeypatch.setenv("HTSM_RESIDENT", "0")
    monkeypatch.delenv("HTSM_HOME", raising=False)
    monkeypatch.delenv("HTSM_JOURNAL", raising=False)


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


@pytest.fixture(scope="session")
def postgres():
    """A server of the tests' own. Its commits are not synced, since no test cuts the power."""
    if sys.platform == "win32":
        pytest.skip("the tests start PostgreSQL only on POSIX")
    if not servers.program("initdb"):
        missing("PostgreSQL is not installed")
    with contextlib.closing(servers.Postgres("fsync = off")) as server:
        yield server


@pytest.fixture
def database(postgres):
    """The name of an empty database on that server."""
    name = postgres.new_database()
    yield name
    postgres.sql(f"DROP DATABASE {name} WITH (FORCE)")
