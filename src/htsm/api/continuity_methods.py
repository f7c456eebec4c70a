"""A Python method for each continuity command."""

from htsm.api.methods import Runs
from htsm.commands.continuity import compaction, findings, mapping, notes, output, results, upkeep


class ContinuityMethods(Runs):
    """Given no text, a method for a surface reads it."""

    def map(self, part: str | None = None, text: str = "", *, close: int | None = None) -> results.MapResult:
        """Record something on the map, or close a question or a blocker."""
        return self.run(mapping.MapCommand(part, text, close))

    def subgoal(self, text: str = "", *, close: bool = False, abandon: bool = False) -> results.MapResult:
        """Open the one subgoal. With `close`, `text` is a last finding; with `abandon`, the reason."""
        return self.run(mapping.SubgoalCommand(text, close, abandon))

    def next(self, text: str = "", *, auto: bool = False) -> results.MapResult:
        """Record the next action. With `auto`, a model that has reoriented goes on unasked."""
        return self.run(mapping.NextCommand(text, auto))

    def scratch(self, text: str = "") -> results.EntriesResult:
        """Add a note for the open subgoal."""
        return self.run(notes.ScratchCommand(text))

    def plan(self, text: str = "", *, close: int | None = None) -> results.EntriesResult:
        """Add a step to the plan, or close one."""
        return self.run(notes.PlanCommand(text, close))

    def system(self, file: str | None = None, text: str = "") -> results.EntriesResult:
        """Record a claim about the live code, citing `FILE` or `FILE::SYMBOL`."""
        return self.run(notes.SystemCommand(file, text))

    def evidence(
        self, text: str = "", *, type: str = "finding", search: str = "", limit: int = 20
    ) -> results.EvidenceResult:
        """Record a finding, as claimed."""
        return self.run(findings.EvidenceCommand(text, type, search, limit))

    def verify(self, check: str) -> results.EvidenceResult:
        """Run a check named in `config.checks`, and record its result as verified."""
        return self.run(findings.VerifyCommand(check))

    def output(
        self, entry: int | None = None, *, awaited: bool = False, limit: int = 20
    ) -> results.OutputResult:
        """Mail sent, replies and the runs of checks; or one of them in full."""
        return self.run(output.OutputCommand(entry, awaited, limit))

    def audit(self) -> results.AuditResult:
        """Find what has gone stale. The outcome is `failed` if anything has."""
        return self.run(upkeep.AuditCommand())

    def cut(self, surface: str | None = None, *numbers: int, restore: int | None = None) -> results.CutResult:
        """Remove entries from a surface, or restore a cut."""
        return self.run(upkeep.CutCommand(surface, tuple(str(number) for number in numbers), restore))

    def compact(self, *, force: bool = False, budget: int = compaction.BUDGET) -> results.PacketResult:
        """Write the handoff, and enter the phase `compacted`."""
        return self.run(compaction.CompactCommand(force, budget))

    def rehydrate(self, *, budget: int = compaction.BUDGET, peek: bool = False) -> results.PacketResult:
        """Build the packet, and enter the phase `reorienting` unless `peek` is set."""
        return self.run(compaction.RehydrateCommand(budget, peek))

    def reorient(self, next_action: str) -> results.PhaseResult:
        """Restate the next action."""
        return self.run(compaction.ReorientCommand(next_action))

    def continue_(self) -> results.PhaseResult:
        """Let a model that has reoriented work again."""
        return self.run(compaction.ContinueCommand())
