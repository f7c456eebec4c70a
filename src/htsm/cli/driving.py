"""Connecting a model to a machine, so that /ask works."""

from argparse import Namespace
from typing import TYPE_CHECKING

from htsm.api.actor import context_of
from htsm.api.machine import Machine
from htsm.cli import output
from htsm.commands.builtin.ask import AskResult
from htsm.commands.context import Context

if TYPE_CHECKING:
    from htsm.driver.driver import Driver


def make_driver(machine: Machine, arguments: Namespace) -> "Driver":
    from htsm.driver.driver import Driver

    return Driver(machine, arguments.model_url, arguments.model)


def lend_model(machine: Machine, arguments: Namespace) -> None:
    """Make /ask work. Nothing is imported or contacted until it is used."""
    services = context_of(machine).services

    def first_ask(context: Context, text: str) -> AskResult:
        make_driver(machine, arguments)  # The driver replaces services["ask"] with its own.
        result: AskResult = services["ask"](context, text)
        return result

    services["ask"] = first_ask
    services.setdefault("show", output.note)
