import contextlib

import pytest

from tests.service.desk import RULES, Desk, Process, StandIn


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(make_machine, stack):
    """Serves a machine on the fake clock from this process."""
    return lambda environment=RULES, **options: Desk(make_machine(environment), stack, **options)


@pytest.fixture
def desk(serve):
    return serve()


@pytest.fixture
def start(stack):
    """Runs the installed command as a service."""
    return lambda home, *words, **variables: stack.enter_context(Process(home, words, variables))


@pytest.fixture
def stand_in(stack):
    return lambda: stack.enter_context(StandIn())
