import pytest

from tests.contract.rows import ROWS
from tests.contract.world import World


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    with World(tmp_path_factory.mktemp("contract")) as world:
        yield world


@pytest.fixture
def bank(world):
    return world.bank


def _begun(world, kind):
    row = world.row(kind)
    row.begin()
    yield row
    row.tidy()
    assert not row.has_leaked


@pytest.fixture(params=ROWS, ids=lambda kind: kind.__name__)
def row(request, world):
    yield from _begun(world, request.param)


@pytest.fixture(params=[kind for kind in ROWS if kind.pauses], ids=lambda kind: kind.__name__)
def pausing_row(request, world):
    yield from _begun(world, request.param)


@pytest.fixture(params=[kind for kind in ROWS if kind.uses_http], ids=lambda kind: kind.__name__)
def http_row(request, world):
    yield from _begun(world, request.param)


@pytest.fixture(params=[kind for kind in ROWS if kind.edits], ids=lambda kind: kind.__name__)
def editing_row(request, world):
    yield from _begun(world, request.param)


@pytest.fixture(params=[kind for kind in ROWS if kind.has_call_ids], ids=lambda kind: kind.__name__)
def row_with_ids(request, world):
    yield from _begun(world, request.param)
