"""The packet: what a model with an empty context needs in order to resume, within a budget."""

import re
from collections.abc import Sequence

from msgspec import Struct, structs

from htsm.continuity.evidence import Evidence, EvidenceFile, EvidenceLines
from htsm.continuity.map import Map
from htsm.continuity.plan import PlanFile
from htsm.continuity.proof import currency, describe, last_runs
from htsm.continuity.scratch import ScratchFile
from htsm.continuity.surface import Layout
from htsm.continuity.system_map import SystemMapFile
from htsm.continuity.words import terms
from htsm.continuity.worktree import WorkTree
from htsm.text import printable, shortened

_BYTES_PER_TOKEN = 3
"""English takes about four, but IDs, paths and other scripts take fewer, and it is safer to overestimate tokens."""
_MIN_LINES = 8
_BUDGET_PER_LINE = 250
_LONGEST_LINE = 240
_LONGEST_WHOLE_LINE = 650
_ESSENTIAL_REJECTIONS = 3


class Excerpt(Struct, frozen=True):
    """The first lines of something, and how many there are in all."""

    lines: Sequence[str] = ()
    total: int = 0


class LiveState(Struct, frozen=True):
    """What only the journal knows."""

    held: Excerpt = Excerpt()
    awaited: Excerpt = Excerpt()
    """Mail sent and not answered."""
    failed: Excerpt = Excerpt()
    """Mail sent and answered with an error."""
    done: Excerpt = Excerpt()
    """Mail sent and answered."""
    unread: Excerpt = Excerpt()
    handles: Excerpt = Excerpt()
    writes: Excerpt = Excerpt()
    """The thread's tool calls that changed something, or may have."""
    refused: Excerpt = Excerpt()
    """The calls of a coding agent's own tools that the guard has stopped."""


class Situation(Struct, frozen=True):
    """What has happened without being recorded. It is empty in a packet that others may read."""

    code: WorkTree | None = None
    """What checks are compared with."""
    branch: str | None = None
    worktree: str | None = None
    """Where the agent is, if that is not the checkout that holds the home."""
    newer: str = ""
    """Words for what has happened since the next action was recorded."""
    borrowed: bool = False
    """Another session opened the subgoal."""
    prompts: Excerpt = Excerpt()
    files: Excerpt = Excerpt()
    commits: Excerpt = Excerpt()
    others: Excerpt = Excerpt()
    """What other sessions are doing."""


class Packet(Struct, frozen=True):
    text: str
    tokens: int
    over_budget: bool
    left_out: dict[str, int]


class _Section(Struct, frozen=True):
    name: str
    heading: str
    command: str
    listing: Excerpt
    longest: int = _LONGEST_LINE


def tokens(text: str) -> int:
    return -(-len(text.encode()) // _BYTES_PER_TOKEN)


def lines_for(budget: int) -> int:
    """The usual limit on a section's lines, which keeps a long history from lengthening the packet."""
    return max(_MIN_LINES, budget // _BUDGET_PER_LINE)


def build_packet(
    layout: Layout,
    content: Map,
    live: LiveState,
    now: Situation,
    budget: int,
    warnings: Sequence[str],
    step: str,
) -> Packet:
    """`step` is the closing instruction, which says how to go on from the present phase."""
    findings = EvidenceFile(layout).load()
    wanted = terms(_topic(content))
    latest_first = content.rejected_paths[::-1]
    rejected = sorted(latest_first, key=lambda path: -len(wanted & terms(path)))
    older = rejected[_ESSENTIAL_REJECTIONS:]
    more_rejected = _Section(
        "rejected paths", "", "/map reject", Excerpt(older, len(older)), _LONGEST_WHOLE_LINE
    )
    runs = last_runs(findings, layout.config.checks, now.code)
    doubtful = [run for run in runs if _is_doubtful(run, now)]
    others = _sections(layout, findings, runs, content, live, now, lines_for(budget))
    sections = [it for it in (more_rejected, *others) if it.listing.total]
    finished = None if content.current or content.next_action else findings.last_finished()
    essentials = _essentials(content, now, finished, doubtful, rejected[:_ESSENTIAL_REJECTIONS], warnings)
    ending = f"\n{step}\n" if step else ""
    shown: dict[str, list[str]] = {section.name: [] for section in sections}
    needed = tokens(essentials + _omissions_line(sections, shown) + ending)
    room = (budget - needed) * _BYTES_PER_TOKEN
    if older:
        # Rejected paths only ever grow, so they get a third of the room first, and what is left at the end.
        room -= room // 3 - _fill([more_rejected], shown, room // 3)
    room = _fill([it for it in sections if it is not more_rejected], shown, room)
    if older:
        _fill([more_rejected], shown, room)
    body = "".join(line for section in sections for line in shown[section.name])
    if needed > budget:
        body = (
            f"\nOver budget: the essentials alone exceed {budget} tokens (about {needed}), and are all here. "
            "Raise --budget, or /audit and /cut the map.\n"
        )
    text = essentials + body + _omissions_line(sections, shown) + ending
    return Packet(text, tokens(text), needed > budget, _omitted_counts(sections, shown))


def _fill(sections: list[_Section], shown: dict[str, list[str]], room: int) -> int:
    """Show more lines, in order, until one does not fit. Gives the room that is left."""
    for section in sections:
        lines = shown[section.name]
        for line in section.listing.lines[len(lines) :]:
            heading = f"\n## {section.heading}\n" if section.heading and not lines else ""
            more = f"{heading}- {clip(line, section.longest)}\n"
            if len(more.encode()) > room:
                return room
            room -= len(more.encode())
            lines.append(more)
    return room


def clip(text: str, length: int = _LONGEST_LINE) -> str:
    return shortened(printable(" ".join(text.split())), length)


def _unclipped(text: str) -> str:
    """Text in full, with its later lines indented so that none can pass for a heading of the packet."""
    return printable(text).replace("\n", "\n    ")


def _essentials(
    content: Map,
    now: Situation,
    finished: Evidence | None,
    doubtful: Sequence[Evidence],
    rejected: Sequence[str],
    warnings: Sequence[str],
) -> str:
    """The part of the packet that is always included, whatever the budget."""
    lines = ["# Re-entry packet", ""]
    lines += [f"Warning: {_unclipped(warning)}" for warning in warnings]
    lines.append(f"Objective: {_unclipped(content.objective or content.current or 'none is recorded')}")
    if content.objective and content.current:
        lines.append(f"Current objective: {_unclipped(content.current)}")
    if finished:
        lines.append(f"Last finished: {clip(_described(finished, now))}")
    lines.append(f"Open subgoal: {_unclipped(content.subgoal or 'none')}")
    if now.borrowed:
        lines.append(
            "Another session opened it, and may still be at work. Only if you are to go on with it, take it over: "
            "/subgoal with its words."
        )
    lines.append(f"Next action: {_unclipped(content.next_action or 'none is recorded')}")
    if now.newer:
        lines.append(f"That next action is older than {now.newer}, so it may be done or superseded.")
    if path := content.rejection_of_next_action():
        lines.append(
            f"That next action resembles a rejected path. Make sure that it is not this: {clip(path, 120)}"
        )
    if now.branch:
        lines.append(
            f"Branch: {clip(now.branch)}"
            + (f", in the worktree {clip(now.worktree)}" if now.worktree else "")
        )
    for heading, entries in (
        (
            "Checks that failed or are stale",
            [clip(_described(it, now), _LONGEST_WHOLE_LINE) for it in doubtful],
        ),
        ("Invariants", content.invariants),
        ("Constraints", content.constraints),
        ("Blockers", content.blockers),
        ("Open questions", content.open_questions),
        ("Subgoals that wait their turn", content.active_subgoals[1:]),
        # Last, because the other rejected paths follow under the same heading.
        ("Rejected paths (do not retry)", rejected),
    ):
        if entries:
            lines += ["", f"## {heading}", *(f"- {_unclipped(entry)}" for entry in entries)]
    return "\n".join(lines) + "\n"


def _topic(content: Map) -> str:
    return f"{content.subgoal or ''} {content.next_action or ''}"


def _described(record: Evidence, now: Situation) -> str:
    return describe(record, currency(record, now.code) if now.code else None)


def _is_doubtful(run: Evidence, now: Situation) -> bool:
    found = currency(run, now.code) if now.code else None
    return run.is_failed_check or (found is not None and found.current is False)


def _sections(
    layout: Layout,
    findings: EvidenceLines,
    runs: Sequence[Evidence],
    content: Map,
    live: LiveState,
    now: Situation,
    limit: int,
) -> list[_Section]:
    """The optional parts of the packet, most important first: the budget is spent in this order."""
    topic = _topic(content)
    wanted = terms(topic)

    def best(lines: Sequence[str], keep: int = 0, count: int = limit) -> Excerpt:
        """The first `keep`, then those that bear most on the topic, in their own order."""
        ranked = sorted(range(len(lines)), key=lambda at: (at >= keep, -len(wanted & terms(lines[at])), at))
        return Excerpt([lines[at] for at in sorted(ranked[:count])], len(lines))

    closed = findings.closed_subgoals(limit // 2)
    bearing = findings.bearing_on(content.subgoal, topic, limit)
    evidence = [it for it in bearing if not (it.verified and it.check)]
    passes = [run for run in runs if not _is_doubtful(run, now)]
    checks = Excerpt([_described(run, now) for run in passes[:limit]], len(passes))
    steps = PlanFile(layout).steps()
    ahead = [f"{step.entry.number}. {step.text}" for step in steps if not step.closed]
    scratch = [entry.text for entry in ScratchFile(layout).entries()]
    claims = [str(claim) for claim in SystemMapFile(layout).claims()]
    done = Excerpt([_described(structs.replace(record, status=""), now) for record in closed], len(closed))
    total = findings.count() - len(closed) - len(runs)
    found = Excerpt([_described(record, now) for record in evidence], total)
    design = best(content.accepted_design, count=2 * limit)
    awaited = f"Mail sent, {live.awaited.total} awaited (do not resend)"
    progress = f"{len(steps) - len(ahead)} of {len(steps)} steps closed"
    return [
        _Section(
            "prompts",
            "The user's last prompts, latest first",
            "/rehydrate --budget",
            now.prompts,
            _LONGEST_WHOLE_LINE,
        ),
        _Section(
            "stopped calls",
            "Calls that the guard stopped, latest first (do not retry unless the cause is gone)",
            "/rehydrate --budget",
            live.refused,
            _LONGEST_WHOLE_LINE,
        ),
        _Section("checks", "Checks", "/evidence", checks, _LONGEST_WHOLE_LINE),
        _Section(
            "writes",
            f"Tool writes so far, latest first ({live.writes.total}; do not repeat)",
            "/log",
            live.writes,
        ),
        _Section("held", f"Held work ({live.held.total})", "/pending", live.held),
        _Section("mail awaited", awaited, "/output --awaited", live.awaited),
        _Section("mail failed", f"Mail sent and refused, {live.failed.total} failed", "/output", live.failed),
        _Section("mail done", f"Mail sent and answered, {live.done.total} done", "/output", live.done),
        _Section("unread", f"Unread mail ({live.unread.total})", "/inbox", live.unread),
        _Section("handles", "Handles", "/concept", live.handles),
        _Section("changed files", "Files changed since the last record", "git status", now.files),
        _Section("commits", "Commits since the last record", "git log", now.commits),
        _Section("lines on other sessions", "In other sessions (leave it to them)", "/map", now.others),
        _Section("accepted design", "Accepted design", "/map", design),
        _Section("evidence", "Evidence", "/evidence", found),
        _Section("plan steps", f"Plan ({progress})", "/plan", best(ahead, keep=2)),
        _Section("closed subgoals", "Subgoals closed, latest first", "/evidence", done),
        _Section("scratch notes", "Scratch", "/scratch", Excerpt(scratch[-limit:], len(scratch))),
        _Section("system map claims", "System map", "/system", best(claims)),
    ]


def _omitted_counts(sections: list[_Section], shown: dict[str, list[str]]) -> dict[str, int]:
    return {it.name: count for it in sections if (count := it.listing.total - len(shown[it.name])) > 0}


def _omissions_line(sections: list[_Section], shown: dict[str, list[str]]) -> str:
    missing = _omitted_counts(sections, shown)
    parts = [f"{_counted(missing[it.name], it.name)} ({it.command})" for it in sections if it.name in missing]
    return f"\nLeft out: {', '.join(parts)}.\n" if parts else ""


def _counted(count: int, name: str) -> str:
    name = "lines of evidence" if name == "evidence" else name
    return f"{count} {re.sub(r's(?= o[fn] |$)', '', name, count=1) if count == 1 else name}"
