"""The gate as requests from another program: their bodies, their paths, and the checks on what they claim."""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from htsm.core.calls.answers import CallVerdict
from htsm.core.inputs import Reply
from htsm.core.registers import Pause
from htsm.errors import UsageError
from htsm.gate import operations
from htsm.gate.conversation import checked_context
from htsm.gate.json_values import arguments_as_json, result_as_json
from htsm.gate.operations import Host, check_thread
from htsm.gate.protocol import Found, Parent, Proposal, Protocol, Step
from htsm.text import brief

LEASE = 30.0
LARGEST_BODY = 4 << 20
RULES_PATH, RULES_HEADER = "/v1/rules", "htsm-rules"
"""Each answer of the gate has a digest of the rules in that header, so that a caller knows when its copy is old."""
Seconds = Annotated[float, Meta(ge=0.1, le=3600)]
_LONGEST_NAME = 1000
_LARGEST_CACHED_SCHEMA = 8192


def _checked(call: Proposal) -> Proposal:
    """With the bounds that an adapter in this process keeps to."""
    check_thread(call.thread)
    if max(len(call.tool), len(call.key or ""), len(call.edit_of)) > _LONGEST_NAME:
        raise UsageError(f"A tool's name and a call's key have at most {_LONGEST_NAME:,} characters.")
    for values in (call.before.written, call.before.meant) if call.before else ():
        arguments_as_json(values)
    return replace(call, args=arguments_as_json(call.args), context=checked_context(call.context))


def _fitted(call: Proposal) -> Proposal:
    from htsm.gate.schemas import Schema

    if call.schema is None or call.bad_arguments:
        return call
    try:
        is_small = len(msgspec.json.encode(call.schema)) <= _LARGEST_CACHED_SCHEMA
        (Schema.of if is_small else Schema)(call.tool, call.schema).fit(call.args)
    except UsageError as error:
        return replace(call, bad_arguments=str(error))
    except Exception as error:  # A schema can be malformed in any way.
        why = f"its schema cannot be used ({brief(str(error), 200)})"
        return replace(call, schema=None, bad_arguments=why)
    return call


def _reply(reply: Reply) -> Reply:
    parts, attached = (tuple(map(result_as_json, each)) for each in (reply.parts, reply.attached))
    return Reply(reply.ending, result_as_json(reply.result), parts, attached)


def _found(found: Sequence[Found]) -> list[Found]:
    return [Found(arguments_as_json(each.args), _reply(each.reply)) for each in found]


class _OfCall(Struct, frozen=True, forbid_unknown_fields=True):
    call: Proposal


class Begin(_OfCall, frozen=True):
    """Judge a call. The step that comes back says what to do next."""

    ticket: str = ""
    found: tuple[Found, ...] = ()
    lease: Seconds = LEASE
    parents: tuple[Parent, ...] = ()
    only_asks: bool = False
    is_validated: bool = False
    """The arguments are what the tool's own validators gave, which its schema may not describe."""

    def perform(self, host: Host) -> Step:
        call = _checked(self.call)
        protocol = Protocol(host.runtime, call if self.is_validated else _fitted(call), self.parents)
        return protocol.begin(self.lease, self.ticket, _found(self.found), self.only_asks)


class Finish(_OfCall, frozen=True):
    """Bring the tool's reply. Sending it again changes nothing."""

    ticket: str
    reply: Reply
    found: tuple[Found, ...] = ()

    def perform(self, host: Host) -> Step:
        protocol = Protocol(host.runtime, _checked(self.call))
        return protocol.finish(self.ticket, _reply(self.reply), _found(self.found))


class GiveUp(_OfCall, frozen=True):
    """Wait no longer for a write that may still be running. Its outcome is unknown until it is finished."""

    ticket: str
    why: str = "its caller gave up"
    is_cancelled: bool = False

    def perform(self, host: Host) -> Step:
        protocol = Protocol(host.runtime, _checked(self.call))
        return protocol.give_up(self.ticket, brief(self.why, 300), self.is_cancelled)


class Renew(_OfCall, frozen=True):
    """Let a write run for `lease` seconds from now. The answer is false if it is no longer running."""

    ticket: str
    lease: Seconds = LEASE

    def perform(self, host: Host) -> bool:
        return Protocol(host.runtime, _checked(self.call)).renew(self.ticket, self.lease)


ROUTES: dict[type[Any], tuple[str, Any]] = {
    Begin: ("/v1/calls/begin", Step),
    Finish: ("/v1/calls/finish", Step),
    GiveUp: ("/v1/calls/give-up", Step),
    Renew: ("/v1/calls/renew", bool),
    operations.ShowRequest: ("/v1/calls/request", operations.Question | None),
    operations.ListDeferred: ("/v1/calls/deferred", dict[str, str]),
    operations.MadeBefore: ("/v1/calls/made-before", CallVerdict | None),
    operations.OpenThread: ("/v1/threads/open", str),
    operations.HearWords: ("/v1/threads/hear", None),
    operations.ListQuestions: ("/v1/threads/questions", list[operations.Question]),
    operations.AnswerQuestion: ("/v1/threads/confirm", operations.Answered),
    operations.IsReadable: ("/v1/threads/is-readable", bool),
    operations.ListPauses: ("/v1/pauses/list", dict[str, Pause]),
    operations.IsApproved: ("/v1/pauses/is-approved", bool),
    operations.RecordPause: ("/v1/pauses/note", str),
    operations.RecordAnswer: ("/v1/pauses/answer", str),
}
"""Each request's path, and the type of its answer."""
MAY_APPROVE = (operations.RecordPause, operations.RecordAnswer)
"""The requests that an operator may make too, and that can then approve a call."""
