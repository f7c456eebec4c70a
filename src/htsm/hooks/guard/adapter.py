"""From a client's events to the steps of the gate's protocol.

Most calls are begun and finished before they run, in one commit: a client may never say how one ended, and a failed
command may be run again. Only where a tool's own entry may need its result is the call finished by the next hook.
"""

import contextlib
import os
import shlex
import time
from pathlib import Path

import msgspec
from msgspec import Struct, to_builtins

from htsm.accepted import Accepted
from htsm.api.actor import context_of
from htsm.api.machine import Machine
from htsm.continuity.surface import Layout
from htsm.core.calls.agent_facts import KEY
from htsm.core.calls.answers import CallAnswer, CallVerdict
from htsm.core.calls.storing import Storing, as_text, in_brief, parsed
from htsm.core.inputs import AddEntry, Input, Reply
from htsm.core.sessions import REFUSED, Refused
from htsm.gate.json_values import arguments_as_json, result_as_json
from htsm.gate.operations import LONGEST_SAYING, HearWords, Host
from htsm.gate.protocol import Found, Proposal, Protocol, Step
from htsm.hooks.guard import answers, notes
from htsm.hooks.guard.facts import facts_of, may_need_checks, with_checks
from htsm.hooks.program import find_program
from htsm.hooks.reading import Event
from htsm.os_compat.files import replace_file
from htsm.text import brief, printable, storable
from htsm.tool_groups import group_of

_LEASE = 900.0
_PATIENCE = 20.0
_MOST_REFUSALS = 8
_NO_LOOK_UP = Found({}, Reply("not_begun", "a hook cannot call a tool"))
_NOT_SEEN = Reply("returned", "It was let run. Its result is not kept.")
_FORGED = CallVerdict(
    "refused", "denied", "Not run: its approval did not come from the user. Make the call again to ask them."
)


class _Note(Struct):
    proposal: Proposal
    ticket: str = ""
    """Empty if the client is asking its user."""


class _Steps(Protocol):
    leave: int | None = None
    """The request whose yes has let the call through."""

    def _submit(self, input: Input) -> CallAnswer:
        answer = super()._submit(input)
        self.leave = answer.leave or self.leave
        return answer


def answer(machine: Machine, event: Event) -> str:
    """The text for standard output. It never raises."""
    try:
        session = _Session(machine, event)
        if event.name == "UserPromptSubmit":
            return session.hear()
        return session.before_call() if event.name == "PreToolUse" else session.after_call()
    except Exception as error:
        return answers.failure(event, error)


class _Session:
    def __init__(self, machine: Machine, event: Event) -> None:
        self._machine, self._event, self._context = machine, event, context_of(machine)
        self._runtime = self._context.runtime
        self._runtime.follow_environment()
        self._rules, self._home = self._runtime.environment, self._runtime.home.folder
        self._accepted = Accepted(self._home)

    def hear(self) -> str:
        text = storable(self._event.prompt or "")
        if self._rules.listens:
            parts = tuple(text[at : at + LONGEST_SAYING] for at in range(0, len(text), LONGEST_SAYING))
            HearWords(self._event.thread, parts).perform(Host(self._runtime))
        # The turn is over, so the calls of which no more was heard have ended.
        for file in Path(notes.folder_for(self._accepted, self._event)).glob("[0-9a-f]*"):
            if (note := _take(file)) and note.ticket:
                ending = Reply(
                    "rejected" if group_of(note.proposal.tool) else "error", "its client gave no result"
                )
                self._finish(note.proposal, note.ticket, ending)
        return ""

    def before_call(self) -> str:
        event = self._event
        if self._rules.entry_for(event.tool) is None:
            return ""
        proposal = self._proposal()
        step = self._begin(proposal)
        if step.next == "run":
            self._note_verdict(proposal, None)
            if self._needs_result():
                self._keep(_Note(proposal, step.ticket))
            return ""
        verdict = step.verdict
        if step.next == "edit":
            text = f"Not run: the user wants it with other arguments: {as_text(step.args)}. Make that call instead."
            verdict = CallVerdict("refused", "denied", text)
        self._note_verdict(proposal, verdict)
        if not verdict.waits_for_a_person:
            return answers.decision(event, "deny", printable(verdict.text))
        home = ["--home", self._home.as_posix()]
        command = shlex.join([*find_program(), *home, "--exec", f"/approve {verdict.n}"])
        why = printable(verdict.question or "This call needs approval.")
        if answers.obeys_ask(event):
            self._keep(_Note(proposal))
            return answers.decision(event, "ask", f"{why} (htsm request {verdict.n})")
        how = f"Ask the user to run this in a terminal of their own, then make exactly the same call again: {command}"
        return answers.decision(event, "deny", f"Not run yet: it needs the user's yes. {why}\n{how}")

    def after_call(self) -> str:
        event = self._event
        if (note := _take(Path(notes.file_for(self._accepted, event)))) is None:
            return ""
        ticket = note.ticket or self._begin_as_approved(note.proposal)
        if not (ticket and self._needs_result()):
            return ""
        step = self._finish(note.proposal, ticket, _reply(event))
        if event.name != "PostToolUse" or not (step.shown or step.verdict.text):
            return ""
        return answers.in_place_of_result(
            event, as_text(step.shown.result) if step.shown else step.verdict.text
        )

    def _proposal(self) -> Proposal:
        event, layout = self._event, Layout(self._home, self._rules.config)
        args = arguments_as_json(event.tool_input)
        if group_of(event.tool) == "@shell":
            # A model words this anew each time, and a yes is for exactly the same call.
            args.pop("description", None)
        facts = facts_of(layout, event.tool, args, event.cwd or str(self._home))
        if may_need_checks(self._rules, event.tool, args, {KEY: to_builtins(facts)}):
            facts = with_checks(facts, layout)
        return Proposal(event.thread, event.tool, args, context=arguments_as_json({KEY: to_builtins(facts)}))

    def _needs_result(self) -> bool:
        tool = self._event.tool
        entry = self._rules.entry_for(tool)
        if entry and (entry.learn or entry.identifies):
            return True
        has_own_entry = any(name != "mcp__*" for name in self._rules.names_for(tool))
        return tool.startswith("mcp__") and (has_own_entry or bool(self._rules.limits_of(tool)))

    def _begin(self, proposal: Proposal) -> Step:
        steps, step, until = _Steps(self._runtime, proposal), Step("wait"), time.monotonic() + _PATIENCE
        while time.monotonic() < until:
            with self._runtime.batch():
                step = steps.begin(_LEASE, step.ticket, [_NO_LOOK_UP] * len(step.look_ups))
                # The journal lies in the project, where a sandboxed agent can write.
                if step.next == "run" and steps.leave and not self._accepted.has_approval(steps.leave):
                    self._finish(proposal, step.ticket, Reply("rejected", _FORGED.text))
                    return Step("answer", verdict=_FORGED)
                if step.next == "run" and not self._needs_result():
                    self._finish(proposal, step.ticket, _NOT_SEEN)
            if step.next not in ("wait", "look_up"):
                return step
            time.sleep(0.05 if step.next == "wait" else 0)
        text = "Not run: another call on the same object has not ended. Try again later."
        return Step("answer", verdict=CallVerdict("refused", "busy", text))

    def _begin_as_approved(self, proposal: Proposal) -> str:
        """The client has run a call about which it asked, so its user said yes: as the user, and as the operator."""
        step = self._begin(proposal)
        for _ in range(2):
            if step.verdict.waits_for_a_person and step.next != "run" and step.verdict.n:
                self._machine.approve(step.verdict.n, by=f"the user of {self._event.agent}")
                step = self._begin(proposal)
        self._note_verdict(proposal, None)
        return step.ticket if step.next == "run" else ""

    def _finish(self, proposal: Proposal, ticket: str, reply: Reply) -> Step:
        steps = Protocol(self._runtime, proposal)
        step = steps.finish(ticket, reply)
        while step.next == "look_up":
            step = steps.finish(step.ticket, reply, [_NO_LOOK_UP] * len(step.look_ups))
        return step

    def _keep(self, note: _Note) -> None:
        replace_file(Path(notes.file_for(self._accepted, self._event)), msgspec.json.encode(note))

    def _note_verdict(self, proposal: Proposal, stop: CallVerdict | None) -> None:
        """Keep the packet's list of the calls that were stopped, and have not run since."""
        register = REFUSED((self._event.session or "").partition("/")[0])
        storing, tool = Storing(self._rules, proposal.tool, proposal.args), proposal.tool
        args = storing.arguments(proposal.args)
        call = brief(
            f"{tool}: {args['command']}" if tool == "Bash" and "command" in args else in_brief(tool, args),
            200,
        )
        with self._runtime.locked():
            with self._context.reading() as view:
                before = view.get(register) or ()
            after = tuple(it for it in before if it.call != call)
            if stop:
                why = (
                    f"It needs the user's yes, as request {stop.n}." if stop.waits_for_a_person else stop.text
                )
                after = (*after, Refused(call, brief(storing.text(why), 300)))[-_MOST_REFUSALS:]
            if after != before:
                text = "The packet's list of stopped calls has changed."
                self._context.submit(AddEntry("hook", text, register.to(after or None)))


def _take(file: Path) -> _Note | None:
    with contextlib.suppress(FileNotFoundError):
        data = file.read_bytes()
        os.remove(file)
        return msgspec.json.decode(data, type=_Note)
    return None


def _reply(event: Event) -> Reply:
    is_own = group_of(event.tool) is not None
    if event.name == "PostToolUseFailure":
        return Reply("rejected" if is_own else "error", result_as_json(event.text("error")))
    result = parsed(result_as_json(event.response))
    if isinstance(result, dict) and not is_own and result.keys() & {"content", "llmContent"}:
        has_failed = result.get("isError") or result.get("error")
        content = result.get("content", result.get("llmContent"))
        structured = result.get("structuredContent")
        if structured is not None:
            return Reply("error" if has_failed else "returned", structured, (_text_of(content),))
        return Reply("error" if has_failed else "returned", _text_of(content))
    return Reply("returned", _text_of(result))


def _text_of(content: object) -> object:
    """The text of a result's one block, or else the result as it is."""
    match content:
        case [{"text": str() as text}]:
            return text
    return content
