"""Filing the stored writes under the objects that an edited environment file counts them for.

Else a rule such as "only once" would miss a write that was made before its tool had `ids`.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from htsm.core.calls.declared import with_stored_defaults
from htsm.core.calls.keys import subject_for, subjects_of, unfiled_subject
from htsm.core.calls.knowledge import Knowledge
from htsm.core.calls.recounting import judge_of
from htsm.core.calls.storing import is_stand_in
from htsm.core.draft import Draft
from htsm.core.facts import CallFiled
from htsm.core.records import Call
from htsm.environment.checks.history import counting_of
from htsm.environment.definition import Environment
from htsm.environment.expressions.json_paths import PathError, locate_keys
from htsm.environment.tools import Tool
from htsm.wire.ids import kind_of


class _News(NamedTuple):
    """The ways in which a tool's writes count now, and did not before."""

    tool: Tool
    ids: list[tuple[str, str]]
    counted_under: list[tuple[str, str]]


def _news(old: Environment, new: Environment, name: str) -> _News | None:
    before, tool = (each.entry_for(name) or Tool() for each in (old, new))
    is_alike = not before.reads and before.let == tool.let
    counted = counting_of(old, name).counted_under if is_alike else ()
    ids = [(path, kind) for path, kind in tool.ids.items() if before.reads or before.ids.get(path) != kind]
    counted_under = [each for each in counting_of(new, name).counted_under if each not in counted]
    has_changed = not tool.reads and (ids or counted_under or before.reads)
    return _News(tool, ids, counted_under) if has_changed else None


def refile(draft: Draft, old: Environment) -> Iterator[str]:
    """The draft has the new environment. This gives a warning if some writes could not be filed."""
    news_of, missed = cache(lambda name: _news(old, draft.environment, name)), 0
    if not any(map(news_of, {*draft.environment.tools, *old.tools})):
        return
    for call in draft.view.each_call():
        if (news := news_of(call.tool)) and (call.ids or call.state == "done"):
            fact, is_whole = _filed(draft, call, news)
            missed += not is_whole and call.state != "dismissed"
            if (fact.ids, fact.subjects) != (call.ids, call.subjects):
                draft.facts.append(fact)
    if missed:
        yield (
            f"It is not known which objects {missed:,} earlier writes concern. "
            "A rule that would have to count them is broken, unless it selects only later writes, by `at`."
        )


def _filed(draft: Draft, call: Call, news: _News) -> tuple[CallFiled, bool]:
    """With whether all its objects are known. A write is never taken out of a history."""
    knowledge, args = (
        Knowledge(draft, None),
        with_stored_defaults(draft.environment, call.args, call.defaults),
    )
    ids, subjects = [id for id in call.ids if id != call.digest], [*subjects_of(call)]
    unknown, left_out = set[str](), set[str]()
    for path, kind in news.ids:
        try:
            keys = [key for _, key in locate_keys(path, args)]
        except PathError:
            unknown.add(kind)
            continue
        if is_stand_in(args) or any(map(is_stand_in, keys)):
            unknown.add(kind)
            continue
        left_out.update([] if keys else [kind])
        ids += [knowledge.id_of(kind, key) for key in keys]
        subjects += [subject_for(kind, knowledge.key_of(kind, key)) for key in keys]
        if knowledge.type_of(kind).fetch:
            subjects += [unfiled_subject(kind, key) for key in keys]
    if not ids:  # Its argument may have had another name then.
        unknown |= left_out
    for kind, expression in news.counted_under:
        subjects += (found := judge_of(draft, call, news.tool)[1].subjects([expression]))
        unknown.update([] if found else [kind])
    filed = {kind_of(subject) for subject in subjects if "#" in subject}
    subjects = [each for each in subjects if each not in map(unfiled_subject, filed)]
    subjects += map(unfiled_subject, sorted(unknown - filed))
    fact = CallFiled(
        call.n, (*dict.fromkeys(ids or [call.digest]),), (*dict.fromkeys(subjects or [call.digest]),)
    )
    return fact, unknown <= filed
