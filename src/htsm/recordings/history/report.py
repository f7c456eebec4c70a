"""What a change of rules would have done, as text."""

from collections import Counter, defaultdict
from datetime import UTC, datetime

from htsm.core.calls.answers import CallVerdict
from htsm.environment.definition import Environment
from htsm.recordings.history.comparing import Comparison
from htsm.text import brief, listed

HEADINGS = ("Tool", "Was", "Would be", "Calls")
_LISTED = 30


def _in_brief(verdict: CallVerdict) -> str:
    if verdict.outcome == "done":
        return "let through"
    return f"{verdict.outcome} ({' '.join(filter(None, [verdict.code, ', '.join(verdict.rules)]))})"


def rows(comparison: Comparison) -> list[tuple[str, ...]]:
    changes = comparison.changes.values()
    counts = Counter((brief(each.tool, 60), _in_brief(each.was), _in_brief(each.verdict)) for each in changes)
    return [(*sort, f"{count:,}") for sort, count in counts.most_common()]


def lines(comparison: Comparison) -> list[str]:
    changes, found = sorted(comparison.changes.values(), key=lambda change: change.n), []
    for each in changes[:_LISTED]:
        time = datetime.fromtimestamp(each.at, UTC).strftime("%Y-%m-%d %H:%M")
        found += [f"Entry {each.n}, {time}, in {brief(each.thread, 60)}: {each.summary}"]
        found += [
            f"  Was {_in_brief(each.was)}. {brief(each.verdict.text, 400) or 'It would be let through.'}"
        ]
    if len(changes) > _LISTED:
        found.append(f"And {len(changes) - _LISTED:,} more. --json lists them all.")
    unjudged = f" {len(comparison.unjudged):,} cannot be judged." if comparison.unjudged else ""
    total = f"The verdict would change for {len(changes):,} of {len(comparison.calls):,} calls.{unjudged}"
    return [*found, "", total] if found else [total]


def notes(comparison: Comparison, rules: Environment) -> list[str]:
    entries: defaultdict[str, list[str]] = defaultdict(list)
    for n, (summary, why) in sorted(comparison.unjudged.items()):
        entries[why].append(f"{n} ({summary.partition('(')[0]})")
    found = [f"Not judged, since {why}: entry {listed(each, most=_LISTED)}." for why, each in entries.items()]
    if comparison.pruned_until:
        found.append(f"The calls up to entry {comparison.pruned_until:,} have been pruned, and are left out.")
    parts = [
        rules.config.tools,
        *rules.limits.values(),
        *(rule for tool in rules.tools.values() for rule in tool.rules.values()),
    ]
    if any(getattr(part, "mode", None) == "observe" for part in parts):
        found.append('What has the mode "observe" in these rules stops nothing here either.')
    return found
