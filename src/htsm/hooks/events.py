"""What each hook event does to its session, and what the agent is told."""

import json
import shlex
from pathlib import Path

from msgspec.structs import replace

from htsm.api.actor import context_of
from htsm.api.machine import Machine
from htsm.commands.context import Context
from htsm.commands.continuity.compaction import CompactCommand, ContinueCommand, RehydrateCommand
from htsm.commands.continuity.focus import Focus
from htsm.commands.continuity.situation import changed_files, keep_prompt
from htsm.commands.dispatch import execute
from htsm.continuity import working_marks
from htsm.continuity.surface import SurfaceError
from htsm.core.inputs import AddEntry
from htsm.core.phases import COMPACTED, READY, REORIENTING, WORKING
from htsm.core.sessions import ENDED, QUIET_SINCE, RECORDS, REMINDERS, SUBGOAL_OWNERS, grant_of, phase_of
from htsm.hooks import patched_files
from htsm.hooks.program import find_program
from htsm.hooks.reading import REMINDER, Event
from htsm.text import listed, printable

_INSTRUCTIONS = {
    COMPACTED: "Call the htsm tool rehydrate, then reorient with the packet's next action.",
    REORIENTING: "Call the htsm tool reorient with the packet's next action; rehydrate shows the packet again.",
}


def answer(machine: Machine, event: Event) -> str:
    """The text for standard output, for an event that `quick` could not answer."""
    context = context_of(machine.acting(session=event.session))
    context = replace(context, folder=Path(event.cwd) if event.cwd else None, writes_handoff=False)
    return _HANDLERS[event.name](context, event)


def _as_context(event: Event, text: str) -> str:
    """Text for the model. Claude Code takes it plain from these two events, and the others only as JSON."""
    if not text or (event.agent == "claude-code" and event.name in ("SessionStart", "UserPromptSubmit")):
        return text
    return json.dumps({"hookSpecificOutput": {"hookEventName": event.own_name, "additionalContext": text}})


def _save(focus: Focus, text: str) -> None:
    if focus.registers:
        focus.context.submit(AddEntry("hook", text, focus.registers))


def _on_compact(context: Context, event: Event) -> str:
    focus = Focus(context)
    # An agent that already waits for its user must not get past that by filling its context.
    waiting = focus.get(phase_of(focus.session)) == READY
    # Force it, because the client compacts its context even if the map is incomplete.
    result = execute(context, CompactCommand(force=True))
    if event.text("trigger") == "auto" and not waiting:
        focus.set(grant_of(focus.session), True)
        _save(focus, "Automatic compaction: the agent may go on once it has reoriented.")
    result.raise_for_outcome()
    return ""


def _on_session_start(context: Context, event: Event) -> str:
    from htsm.hooks.briefing import briefing

    context.runtime.drain()
    focus = Focus(context)
    is_subagent = bool(event.text("agent_id"))
    shown = execute(context, RehydrateCommand(peek=True))
    # Without `peek`, the agent must then reorient. Ask for that only if there is a next action or a compaction.
    # Gemini CLI shares the default session, and would disturb the others in it.
    if (
        shown.ok
        and (shown.next_action or shown.phase != WORKING)
        and not is_subagent
        and event.agent != "gemini"
    ):
        shown = execute(context, RehydrateCommand())
    if event.text("source") != "compact" and not is_subagent:
        start = focus.mark()
        with context.runtime.locked():
            if shown.ok:
                focus.settle()
            if start.tree:
                focus.set(QUIET_SINCE(focus.session or ""), start)
                if focus.inherited(RECORDS) is None:
                    focus.publish(RECORDS, start)
            focus.set(grant_of(focus.session), None)
            focus.set(ENDED(focus.session or ""), None)
            _save(focus, "A session began, and waits for its user's prompt.")
    return _as_context(event, briefing(context, shown, event.agent))


def _on_session_end(context: Context, _: Event) -> str:
    focus = Focus(context)
    if focus.session and focus.session in (focus.get(SUBGOAL_OWNERS) or {}).values():
        focus.set(ENDED(focus.session), True)
        _save(focus, "A session ended, and left its subgoal open.")
    return ""


def _on_user_prompt(context: Context, event: Event) -> str:
    focus, said = Focus(context), ""
    # Hold the lock from reading the phase to the grant. An agent that reached `ready` in between would stay there.
    with context.runtime.locked():
        phase = focus.get(phase_of(focus.session))
        keep_prompt(focus, event.prompt or "")
        if phase in _INSTRUCTIONS:
            focus.set(grant_of(focus.session), True)
            said = f"htsm: {_INSTRUCTIONS[phase]} Then go on with this prompt."
            if event.is_planning:
                said = f"htsm: go on with this prompt, since planning needs no reorienting. Before you edit: {said[6:]}"
        _save(
            focus,
            "The user's prompt: the agent may go on once it has reoriented."
            if said
            else "The user's prompt.",
        )
        if phase == READY:
            execute(context, ContinueCommand()).raise_for_outcome()
            said = "htsm: this prompt is your instruction to continue."
        if phase not in _INSTRUCTIONS:
            working_marks.make(str(focus.layout.home), focus.session)
    return _as_context(event, said)


def _on_stop(context: Context, _: Event) -> str:
    """Remind the agent once after each record, if the code has changed since then and during this session."""
    focus = Focus(context)
    name = focus.session or ""
    record, start = focus.inherited(RECORDS), focus.get(QUIET_SINCE(name))
    if record is None or focus.get(REMINDERS(name)) == record.entry:
        return ""
    files = changed_files(focus, record)
    if not files or (start and not changed_files(focus, start)):
        return ""
    focus.set(REMINDERS(name), record.entry)
    _save(focus, "The agent was reminded to record its work.")
    first = _INSTRUCTIONS.get(focus.get(phase_of(focus.session)) or WORKING, "")
    ask = "Call the htsm tool checkpoint with what you did and the next action, or finish if the objective is reached."
    if _has_company(focus):
        ask = (
            "Another session has a subgoal open, and may have made these changes. "
            "Only if you made any, call the htsm tool checkpoint with what you did."
        )
    reason = (
        f"{REMINDER}, in {listed(files, most=5)}. {f'{first} {ask}'.strip()} Then give your answer again."
    )
    return json.dumps({"decision": "block", "reason": printable(reason)})


def _has_company(focus: Focus) -> bool:
    try:
        return any(map(focus.is_borrowed, focus.file.read().active_subgoals))
    except SurfaceError:
        return False


def _on_edit(context: Context, event: Event) -> str:
    focus = Focus(context)
    with context.runtime.locked():
        phase = focus.get(phase_of(focus.session))
        if phase not in _INSTRUCTIONS:
            working_marks.make(str(focus.layout.home), focus.session)
            return ""
    if _mends_a_surface(focus, event):
        return ""
    # If the server did not start, the shell is the only way out.
    session = ["--session", focus.session] if focus.session else []
    # From a worktree, plain `htsm` would find that worktree's copy of the machine.
    machine = [*find_program(), "--home", focus.layout.home.as_posix(), "--role", "model", *session]
    shell = shlex.join([*machine, "--exec", "/rehydrate", "--exec", "/reorient NEXT_ACTION"])
    return _denial(event, f"{_INSTRUCTIONS[phase]} Without that tool, run: {shell}")


def _denial(event: Event, remedy: str) -> str:
    reason = f"Edits are denied until you have reoriented. {remedy}"
    decision = {
        "hookEventName": event.own_name,
        "permissionDecision": "deny",
        "permissionDecisionReason": reason,
    }
    return json.dumps({"hookSpecificOutput": decision})


def _mends_a_surface(focus: Focus, event: Event) -> bool:
    """Whether the edit is to surfaces while no packet can be built. Otherwise the agent could never reorient."""
    path, patch = event.tool_input.get("file_path"), event.tool_input.get("command")
    names = [path] if isinstance(path, str) else patched_files(patch) if isinstance(patch, str) else []
    try:
        surfaces = {(focus.layout.home / name).resolve() for name in focus.layout.paths.values()}
        only_surfaces = bool(names) and all(Path(event.cwd, name).resolve() in surfaces for name in names)
    except (OSError, ValueError):
        return False
    return only_surfaces and not execute(focus.context, RehydrateCommand(peek=True)).ok


_HANDLERS = {
    "SessionStart": _on_session_start,
    "SessionEnd": _on_session_end,
    "SubagentStart": _on_session_start,
    "UserPromptSubmit": _on_user_prompt,
    "PreToolUse": _on_edit,
    "PreCompact": _on_compact,
    "Stop": _on_stop,
}
