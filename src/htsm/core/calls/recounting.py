"""Bringing the counts of limits into line with an edited environment file."""

from collections.abc import Iterator

from msgspec.structs import replace

from htsm.core.calls.declared import with_stored_defaults
from htsm.core.calls.history import History, is_failed_read
from htsm.core.calls.judging import Judge
from htsm.core.calls.knowledge import Knowledge
from htsm.core.calls.limits import share_of
from htsm.core.calls.setting import Setting
from htsm.core.calls.storing import with_gaps
from htsm.core.draft import Draft
from htsm.core.facts import LimitCleared, ShareTaken
from htsm.core.inputs import Author
from htsm.core.records import Call, Share, standing_of
from htsm.environment.definition import Environment
from htsm.environment.expressions.guards import GuardError
from htsm.environment.tools import Tool


def recount(draft: Draft, old: Environment) -> Iterator[str]:
    """The draft has the new environment. This gives a warning for each limit that could not count every call."""
    limits = draft.environment.limits
    draft.facts += [LimitCleared(name) for name in old.limits if name not in limits]
    for name, limit in limits.items():
        before = old.limits.get(name)
        is_alike = before is not None and before.counts_like(limit)
        if before and is_alike and before.tools == limit.tools:
            continue
        kept = draft.view.shares_in(name) if is_alike else ()
        shares, missed = {share.n: share for share in kept if limit.counts(share.tool)}, 0
        for call in draft.view.each_call():
            is_counted = limit.counts(call.tool) and not is_failed_read(call)
            if is_counted and not (before and is_alike and before.counts(call.tool)):
                try:
                    shares[call.n] = _share_of(draft, name, call)
                except GuardError:
                    missed += 1
        draft.facts.append(LimitCleared(name))
        draft.facts += map(ShareTaken, sorted(shares.values(), key=lambda share: (share.at, share.n)))
        if missed:
            yield f"The limit {name} leaves out {missed:,} earlier calls, for which it could not be worked out."


def judge_of(draft: Draft, call: Call, tool: Tool) -> tuple[Draft, Judge]:
    """For working out expressions over a stored call, as of its thread and its time."""
    then = Draft(draft.view, Author("model", "model", call.thread), call.at, draft.entropy)
    then.environment, then.config = draft.environment, draft.config
    knowledge = Knowledge(then, None)
    history = History(knowledge, call.tool, (), lambda _: False)
    args = with_gaps(with_stored_defaults(draft.environment, call.args, call.defaults))
    return then, Judge(knowledge, tool, args, history, Setting(then, call.context), is_strict=False)


def _share_of(draft: Draft, name: str, call: Call) -> Share:
    then, judge = judge_of(draft, call, Tool())
    share = share_of(then, name, judge, call.tool, call.n, call.at)
    return share if share.standing == "final" else replace(share, standing=standing_of(call.state))
