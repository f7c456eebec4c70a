"""htsm: a Hallucination-Tolerant State Machine. Only the names in `__all__` are public."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from htsm.api.machine import Actor, Machine
    from htsm.commands.results import ObjectResult, Result, SendResult, StatusResult
    from htsm.core.records import Event
    from htsm.driver.driver import Driver
    from htsm.errors import HtsmError, MessageError
    from htsm.runtime.clock import FakeClock
    from htsm.runtime.runtime import Tick
    from htsm.wire.compiler import compile_message
    from htsm.wire.message import Action, Message
    from htsm.wire.reader import parse

__version__ = "0.1.0"
__all__ = [
    "Action",
    "Actor",
    "Driver",
    "Event",
    "FakeClock",
    "HtsmError",
    "Machine",
    "Message",
    "MessageError",
    "ObjectResult",
    "Result",
    "SendResult",
    "StatusResult",
    "Tick",
    "compile_message",
    "parse",
]

# Each is imported on first use, since every command of the CLI is a new process.
_HOMES = {
    "commands.results": ("ObjectResult", "Result", "SendResult", "StatusResult"),
    "core.records": ("Event",),
    "errors": ("HtsmError", "MessageError"),
    "api.machine": ("Actor", "Machine"),
    "driver.driver": ("Driver",),
    "runtime.clock": ("FakeClock",),
    "runtime.runtime": ("Tick",),
    "wire.compiler": ("compile_message",),
    "wire.message": ("Action", "Message"),
    "wire.reader": ("parse",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"htsm.{module}"), name)
        raise AttributeError(f"module 'htsm' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
