import pytest

from htsm.driver.driver import Driver
from tests.driver.server import Server


@pytest.fixture
def server():
    server = Server()
    yield server
    server.stop()


@pytest.fixture
def drive(server):
    """Gives a machine a driver whose model is the scripted server."""
    drivers = []

    def drive(machine):
        drivers.append(Driver(machine, server.url, "scripted"))
        return drivers[-1]

    yield drive
    for driver in drivers:
        driver.close()


@pytest.fixture
def ask(server, drive):
    def ask(machine, text, *script):
        server.say(*script)
        drive(machine)
        return machine.ask(text)

    return ask
