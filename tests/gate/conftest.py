import itertools

import pytest

from htsm import FakeClock
from htsm.admin.verify import verify
from htsm.runtime.home import find_home
from tests.gate.shop import ENVIRONMENT, NOW, Shop, open_desk


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def clock():
    return FakeClock(NOW)


@pytest.fixture
def desk_with(tmp_path, clock):
    """Opens machines. Afterwards, each one's journal must equal its replay."""
    opened, names = [], itertools.count()

    def open_with(environment):
        opened.append(open_desk(tmp_path / f"desk{next(names)}", environment, clock))
        return opened[-1]

    yield open_with
    for machine in opened:
        machine.close()
        verify(find_home(machine.home))


@pytest.fixture
def desk(desk_with):
    return desk_with(ENVIRONMENT)


@pytest.fixture
def gate(desk, shop):
    return desk.gate(shop.tools, thread="chat-17", principal="mia")
