"""htsm: a Hallucination-Tolerant State Machine.

Start with `Machine.open`, or with `AsyncMachine.open` under asyncio. Only the names in `__all__` are public.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from htsm.api.actor import Actor
    from htsm.api.async_actor import AsyncActor
    from htsm.api.async_machine import AsyncMachine
    from htsm.api.call_results import CallResult
    from htsm.api.gate import Gate
    from htsm.api.machine import Machine
    from htsm.api.remote_machine import RemoteMachine, connect
    from htsm.commands.builtin.ask import AskResult, StepRow
    from htsm.commands.builtin.calls import CallRow, CallsResult, RuleRow, ToolRow
    from htsm.commands.builtin.conversation import ConversationResult, ThreadRow, ThreadsResult
    from htsm.commands.builtin.limits import LimitRow, LimitsResult
    from htsm.commands.builtin.pending_results import (
        DecisionResult,
        EndedRow,
        PendingResult,
        PendingRow,
        RejectedRow,
        RevokeResult,
        SessionRow,
        StandingRow,
        ValueRow,
        ValueTable,
    )
    from htsm.commands.builtin.spawning import SpawnResult
    from htsm.commands.builtin.turns import TurnRow
    from htsm.commands.continuity.results import (
        AuditResult,
        CutResult,
        EntriesResult,
        EvidenceResult,
        ItemRow,
        MapResult,
        OutputResult,
        OutputRow,
        PacketResult,
        PhaseResult,
        SurfaceResult,
    )
    from htsm.commands.results import (
        CauseRow,
        ChangeRow,
        ConceptResult,
        EdgeRow,
        EntryRow,
        EnvResult,
        ExampleRow,
        FailedError,
        FieldRow,
        HeldError,
        InboxResult,
        LifecycleResult,
        ListResult,
        LogResult,
        LookalikeRow,
        MailRow,
        NameRow,
        NamesResult,
        Narrative,
        ObjectResult,
        ObjectRow,
        OutcomeError,
        PeerRow,
        PeersResult,
        RefusedError,
        Result,
        SendResult,
        StatusResult,
        WhyResult,
    )
    from htsm.continuity.surface import SurfaceError
    from htsm.core.records import Event
    from htsm.driver.driver import Driver
    from htsm.driver.protocol import ModelError
    from htsm.errors import (
        ArgumentError,
        EnvironmentFileError,
        HtsmError,
        JournalError,
        MessageError,
        ToolError,
        UsageError,
    )
    from htsm.remedies import Remedy
    from htsm.runtime.clock import Clock, FakeClock
    from htsm.runtime.tick import Tick
    from htsm.wire.compiler import compile_message
    from htsm.wire.message import Action, Message
    from htsm.wire.reader import parse

__version__ = "0.3.0"
__all__ = [  # noqa: RUF022
    # Machines
    "Machine", "Actor", "AsyncMachine", "AsyncActor", "Driver", "Gate", "Event", "Tick", "Clock", "FakeClock",
    "connect", "RemoteMachine",
    # Messages
    "Message", "Action", "parse", "compile_message",
    # Results
    "AskResult", "AuditResult", "CallResult", "ConceptResult", "CutResult", "EntriesResult", "EnvResult",
    "EvidenceResult", "InboxResult", "LifecycleResult", "ListResult", "LogResult", "MapResult",
    "NamesResult", "ObjectResult", "OutputResult", "PacketResult", "PeersResult", "PendingResult",
    "PhaseResult", "Result", "SendResult", "SpawnResult", "StatusResult", "SurfaceResult", "WhyResult",
    "CallsResult", "ConversationResult", "DecisionResult", "LimitsResult", "RevokeResult", "ThreadsResult",
    # What results hold
    "CallRow", "ChangeRow", "EndedRow", "RuleRow", "SessionRow", "ThreadRow", "ToolRow", "TurnRow", "ValueRow",
    "LimitRow", "StandingRow", "ValueTable",
    "CauseRow", "EdgeRow", "EntryRow", "ExampleRow", "FieldRow",
    "ItemRow", "LookalikeRow", "MailRow", "NameRow", "Narrative", "ObjectRow",
    "OutputRow", "PeerRow", "PendingRow", "RejectedRow", "Remedy", "StepRow",
    # Errors
    "ArgumentError", "EnvironmentFileError", "FailedError", "HeldError", "HtsmError", "JournalError",
    "MessageError", "ModelError", "OutcomeError", "RefusedError", "SurfaceError", "ToolError", "UsageError",
]  # fmt: skip

# Each is imported on first use, since every command of the CLI is a new process.
_HOMES = {
    "api.actor": ("Actor",),
    "api.async_actor": ("AsyncActor",),
    "api.async_machine": ("AsyncMachine",),
    "api.call_results": ("CallResult",),
    "api.gate": ("Gate",),
    "api.machine": ("Machine",),
    "api.remote_machine": ("RemoteMachine", "connect"),
    "commands.builtin.ask": ("AskResult", "StepRow"),
    "commands.builtin.limits": ("LimitRow", "LimitsResult"),
    "commands.builtin.calls": ("CallRow", "CallsResult", "RuleRow", "ToolRow"),
    "commands.builtin.conversation": ("ConversationResult", "ThreadRow", "ThreadsResult"),
    "commands.builtin.pending_results": (
        "DecisionResult", "EndedRow", "PendingResult", "PendingRow", "RejectedRow", "RevokeResult", "SessionRow",
        "StandingRow", "ValueRow", "ValueTable",
    ),
    "commands.builtin.turns": ("TurnRow",),
    "commands.builtin.spawning": ("SpawnResult",),
    "commands.continuity.results": (
        "AuditResult", "CutResult", "EntriesResult", "EvidenceResult", "ItemRow", "MapResult", "OutputResult",
        "OutputRow", "PacketResult", "PhaseResult", "SurfaceResult",
    ),
    "commands.results": (
        "CauseRow", "ChangeRow", "ConceptResult", "EdgeRow", "EntryRow", "EnvResult", "ExampleRow", "FailedError",
        "FieldRow", "HeldError", "LookalikeRow",
        "InboxResult", "LifecycleResult", "ListResult", "LogResult", "MailRow", "NameRow", "NamesResult",
        "Narrative", "ObjectResult", "ObjectRow", "OutcomeError", "PeerRow", "PeersResult",
        "RefusedError", "Result", "SendResult", "StatusResult", "WhyResult",
    ),
    "continuity.surface": ("SurfaceError",),
    "core.records": ("Event",),
    "driver.driver": ("Driver",),
    "driver.protocol": ("ModelError",),
    "errors": (
        "ArgumentError", "EnvironmentFileError", "HtsmError", "JournalError", "MessageError", "ToolError", "UsageError",
    ),
    "remedies": ("Remedy",),
    "runtime.clock": ("Clock", "FakeClock"),
    "runtime.tick": ("Tick",),
    "wire.compiler": ("compile_message",),
    "wire.message": ("Action", "Message"),
    "wire.reader": ("parse",),
}  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"htsm.{module}"), name)
        raise AttributeError(f"module 'htsm' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
