import time

import pytest

from htsm import FakeClock
from tests.admin import story


@pytest.fixture
def clock():
    """The command reads the real clock, and finds what happens on this one 100 days old."""
    return FakeClock(float(int(time.time())) - 100 * story.DAY)


@pytest.fixture
def desk(make_machine, clock):
    machine = make_machine(story.ENVIRONMENT)
    story.live(machine, clock)
    return machine
