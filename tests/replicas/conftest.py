import contextlib

import pytest

from htsm import Machine
from tests.replicas import servers
from tests.replicas.desk import ENVIRONMENT
from tests.support import write_environment


@pytest.fixture
def url(postgres, database):
    return servers.url(postgres.port, database)


@pytest.fixture
def link(postgres):
    with contextlib.closing(servers.Link(postgres.port)) as link:
        yield link


@pytest.fixture
def replica(tmp_path, url):
    """Opens replicas of one machine, each in the folder that is named, and closes them afterwards."""
    with contextlib.ExitStack() as stack:

        def open_replica(name, environment=ENVIRONMENT, url=url, **options):
            write_environment(tmp_path / name, environment)
            return stack.enter_context(Machine.open(tmp_path / name, journal=url, **options))

        yield open_replica


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setenv("HTSM_LEASE", "1")
