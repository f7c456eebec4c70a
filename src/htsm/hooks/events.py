"""What each of Claude Code's hook events does to the phase, and what the agent is told."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from htsm.api.actor import context_of
from htsm.api.machine import Machine
from htsm.commands.continuity.compaction import CompactCommand, ContinueCommand, RehydrateCommand
from htsm.continuity.surface import PATHS
from htsm.core.inputs import AddEntry
from htsm.core.phases import COMPACTED, READY, REORIENTING, WORKING
from htsm.core.registers import CONTINUE_GRANTED, PHASE, Register, T
from htsm.errors import HtsmError, MessageError
from htsm.hooks import EDIT_TOOLS
from htsm.wire.decoding import decode_text

_INSTRUCTIONS = {
    COMPACTED: "Call the htsm tool rehydrate, then reorient with the packet's next action.",
    REORIENTING: "Call the htsm tool reorient with the packet's next action; rehydrate shows the packet again.",
}


class HookEvent(msgspec.Struct, frozen=True):
    hook_event_name: str
    cwd: str | None = None
    trigger: str | None = None
    source: str | None = None
    agent_id: str | None = None
    tool_name: str | None = None
    tool_input: Any = None


def read_event(data: bytes) -> HookEvent:
    try:
        # Unlike msgspec, json accepts the half surrogate pair that a prompt or an edit may hold.
        return msgspec.convert(json.loads(decode_text(data)), HookEvent)
    except (ValueError, RecursionError, MessageError, msgspec.ValidationError) as error:
        raise HtsmError(
            f'Standard input is not a hook event ({error}). Give JSON such as {{"hook_event_name": "SessionStart"}}.',
            "bad_event",
        ) from None


def handler_for(event: HookEvent) -> Callable[[Machine, HookEvent], str] | None:
    """The function that answers an event with text for standard output, if htsm has a part in it."""
    if event.hook_event_name == "PreToolUse":
        return _on_edit if event.tool_name in EDIT_TOOLS else None
    # Ignore subagents. Each has a context of its own, and the main agent loses nothing when that is compacted.
    if event.agent_id:
        return None
    handlers = {
        "PreCompact": _on_compact,
        "SessionStart": _on_session_start,
        "UserPromptSubmit": _on_user_prompt,
    }
    return handlers.get(event.hook_event_name)


def _read_register(machine: Machine, register: Register[T]) -> T | None:
    with context_of(machine).reading() as view:
        return view.get(register)


def _grant_continue(machine: Machine, why: str) -> None:
    if not _read_register(machine, CONTINUE_GRANTED):
        text = f"{why}: the agent may go on once it has reoriented."
        context_of(machine).submit(AddEntry("hook", text, CONTINUE_GRANTED.to(True)))


def _on_compact(machine: Machine, event: HookEvent) -> str:
    # An agent that already waits for its user must not get past that by filling its context.
    waiting = _read_register(machine, PHASE) == READY
    # Force it, because Claude Code compacts its context even if the map is incomplete.
    result = machine.run(CompactCommand(force=True))
    if event.trigger == "auto" and not waiting:
        _grant_continue(machine, "Automatic compaction")
    result.raise_for_outcome()
    return ""


def _on_session_start(machine: Machine, event: HookEvent) -> str:
    from htsm.hooks.briefing import briefing

    machine.tick()
    if event.source != "compact" and _read_register(machine, CONTINUE_GRANTED):
        text = "A new session waits for its user's prompt."
        context_of(machine).submit(AddEntry("hook", text, CONTINUE_GRANTED.to(None)))
    packet = machine.run(RehydrateCommand(peek=True))
    # Without `peek`, the agent must then reorient. Ask for that only if there is a next action or a compaction.
    if packet.ok and (packet.next_action or packet.phase != WORKING):
        packet = machine.run(RehydrateCommand())
    return briefing(context_of(machine), packet)


def _on_user_prompt(machine: Machine, _: HookEvent) -> str:
    # Hold the lock from reading the phase to the grant. An agent that reached `ready` in between would stay there.
    with context_of(machine).runtime.locked():
        phase = _read_register(machine, PHASE)
        if phase == READY:
            machine.run(ContinueCommand()).raise_for_outcome()
            return "htsm: this prompt is your instruction to continue."
        if phase in _INSTRUCTIONS:
            _grant_continue(machine, "The user's prompt")
            return f"htsm: {_INSTRUCTIONS[phase]} Then go on with this prompt."
    return ""


def _on_edit(machine: Machine, event: HookEvent) -> str:
    phase = _read_register(machine, PHASE)
    if phase not in _INSTRUCTIONS or _mends_map(machine, event):
        return ""
    decision = {
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": f"Edits are denied until you have reoriented. {_INSTRUCTIONS[phase]}",
    }
    return json.dumps({"hookSpecificOutput": decision})


def _mends_map(machine: Machine, event: HookEvent) -> bool:
    """Whether the edit is to a map that cannot be read. It must be allowed, or the agent could never reorient."""
    from htsm.commands.continuity.mapping import MapCommand

    path = event.tool_input.get("file_path") if isinstance(event.tool_input, dict) else None
    try:
        is_map = isinstance(path, str) and Path(event.cwd or "", path).samefile(machine.home / PATHS["map"])
    except (OSError, ValueError):
        return False
    return is_map and not machine.run(MapCommand()).ok
