"""The packet: what a model with an empty context needs in order to resume, within a budget."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from htsm.continuity.evidence import EvidenceFile, describe
from htsm.continuity.map import Map
from htsm.continuity.plan import PlanFile
from htsm.continuity.scratch import ScratchFile
from htsm.continuity.system_map import SystemMapFile
from htsm.continuity.words import terms
from htsm.text import printable

_BYTES_PER_TOKEN = 3
"""English takes about four, but IDs, paths and other scripts take fewer, and it is safer to overestimate tokens."""
_MIN_LINES = 8
_BUDGET_PER_LINE = 250
_LONGEST_LINE = 240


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


def tokens(text: str) -> int:
    return -(-len(text.encode()) // _BYTES_PER_TOKEN)


def lines_for(budget: int) -> int:
    """The usual limit on a section's lines, which keeps a long history from lengthening the packet."""
    return max(_MIN_LINES, budget // _BUDGET_PER_LINE)


def build_packet(
    home: Path, content: Map, live: LiveState, budget: int, warnings: Sequence[str], step: str
) -> Packet:
    """`step` is the closing instruction, which says how to go on from the present phase."""
    sections = [it for it in _sections(home, content, live, lines_for(budget)) if it.listing.total]
    essentials = _essentials(content, warnings)
    shown = {section.name: 0 for section in sections}
    ending = f"\n{step}\n" if step else ""
    needed = tokens(essentials + _omissions_line(sections, shown) + ending)
    room = (budget - needed) * _BYTES_PER_TOKEN
    body = ""
    for section, line in ((it, line) for it in sections for line in it.listing.lines):
        more = ("" if shown[section.name] else f"\n## {section.heading}\n") + f"- {clip(line)}\n"
        room -= len(more.encode())
        if room < 0:
            break
        body += more
        shown[section.name] += 1
    if needed > budget:
        body = (
            f"\nOver budget: the essentials alone exceed {budget} tokens (about {needed}), and are all here. "
            "Raise --budget, or /audit and /cut the map.\n"
        )
    text = essentials + body + _omissions_line(sections, shown) + ending
    return Packet(text, tokens(text), needed > budget, _omitted_counts(sections, shown))


def clip(text: str, length: int = _LONGEST_LINE) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= length else line[: length - 1] + "…"


def _unclipped(text: str) -> str:
    """Text in full, with its later lines indented so that none can pass for a heading of the packet."""
    return printable(text).replace("\n", "\n    ")


def _essentials(content: Map, warnings: Sequence[str]) -> str:
    """The part of the packet that is always included, whatever the budget."""
    lines = ["# Re-entry packet", ""]
    lines += [f"Warning: {_unclipped(warning)}" for warning in warnings]
    lines.append(f"Objective: {_unclipped(content.objective or content.current or 'none is recorded')}")
    if content.objective and content.current:
        lines.append(f"Current objective: {_unclipped(content.current)}")
    lines.append(f"Open subgoal: {_unclipped(content.subgoal or 'none')}")
    lines.append(f"Next action: {_unclipped(content.next_action or 'none is recorded')}")
    for heading, entries in (
        ("Invariants", content.invariants),
        ("Blockers", content.blockers),
        ("Open questions", content.open_questions),
        ("Rejected paths (do not retry)", content.rejected_paths),
        ("Subgoals that wait their turn", content.active_subgoals[1:]),
    ):
        if entries:
            lines += ["", f"## {heading}", *(f"- {_unclipped(entry)}" for entry in entries)]
    return "\n".join(lines) + "\n"


def _sections(home: Path, content: Map, live: LiveState, limit: int) -> list[_Section]:
    """The optional parts of the packet, most important first: the budget is spent in this order."""
    topic = f"{content.subgoal or ''} {content.next_action or ''}"
    wanted = terms(topic)

    def best(lines: Sequence[str], keep: int = 0, count: int = limit) -> Excerpt:
        """The first `keep`, then those that bear most on the topic, in their own order."""
        ranked = sorted(range(len(lines)), key=lambda at: (at >= keep, -len(wanted & terms(lines[at])), at))
        return Excerpt([lines[at] for at in sorted(ranked[:count])], len(lines))

    findings = EvidenceFile(home).load()
    closed = findings.closed_subgoals(limit // 2)
    evidence = findings.bearing_on(content.subgoal, topic, limit)
    steps = PlanFile(home).steps()
    ahead = [f"{step.entry.number}. {step.text}" for step in steps if not step.closed]
    scratch = [entry.text for entry in ScratchFile(home).entries()]
    claims = [str(claim) for claim in SystemMapFile(home).claims()]
    done = Excerpt([describe(record) for record in closed], len(closed))
    found = Excerpt([describe(record) for record in evidence], len(findings) - len(closed))
    design = best(content.accepted_design, count=2 * limit)
    awaited = f"Mail sent, {live.awaited.total} awaited (do not resend)"
    progress = f"{len(steps) - len(ahead)} of {len(steps)} steps closed"
    return [
        _Section("held", f"Held work ({live.held.total})", "/pending", live.held),
        _Section("mail awaited", awaited, "/output --awaited", live.awaited),
        _Section("mail failed", f"Mail sent and refused, {live.failed.total} failed", "/output", live.failed),
        _Section("mail done", f"Mail sent and answered, {live.done.total} done", "/output", live.done),
        _Section("unread", f"Unread mail ({live.unread.total})", "/inbox", live.unread),
        _Section("handles", "Handles", "/concept", live.handles),
        _Section("constraints", "Constraints", "/map", best(content.constraints, count=4 * limit)),
        _Section("accepted design", "Accepted design", "/map", design),
        _Section("evidence", "Evidence", "/evidence", found),
        _Section("plan steps", f"Plan ({progress})", "/plan", best(ahead, keep=2)),
        _Section("closed subgoals", "Subgoals closed, latest first", "/evidence", done),
        _Section("scratch notes", "Scratch", "/scratch", Excerpt(scratch[-limit:], len(scratch))),
        _Section("system map claims", "System map", "/system", best(claims)),
    ]


def _omitted_counts(sections: list[_Section], shown: dict[str, int]) -> dict[str, int]:
    return {it.name: count for it in sections if (count := it.listing.total - shown[it.name]) > 0}


def _omissions_line(sections: list[_Section], shown: dict[str, int]) -> str:
    missing = _omitted_counts(sections, shown)
    parts = [f"{missing[it.name]} {it.name} ({it.command})" for it in sections if it.name in missing]
    return f"\nLeft out: {', '.join(parts)}.\n" if parts else ""
