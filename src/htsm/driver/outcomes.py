"""When a turn must stop, and what it comes to. What the machine did decides that, whatever the model says."""

from htsm.commands.builtin.ask import AskResult, StepRow
from htsm.core.turns import TurnProgress
from htsm.core.waiting import pointers_of
from htsm.environment.config import ModelConfig
from htsm.runtime.reading import StateView

_SHOWN = 8


def stop_reason(progress: TurnProgress, config: ModelConfig, plans_again: bool) -> tuple[str, str] | None:
    """Why the model may take no further step: a code and a text. A plan is not given up for one of its parts."""
    if plans_again and [taken.code for taken in progress.last[-2:]] == ["repeated"] * 2:
        return "repeated", "The model repeated a step, and was stopped."
    if plans_again and progress.setbacks > config.retries:
        return "retries", f"{progress.setbacks} steps in a row were not done (config.model.retries)."
    if progress.count >= config.steps:
        return "step_limit", f"The model was stopped after {progress.count} steps (config.model.steps)."
    return None


def result_of(
    view: StateView, progress: TurnProgress, rows: list[StepRow], stop: tuple[str, str] | None, own_words: str
) -> AskResult:
    result = AskResult(reply=own_words, steps=rows)
    ran = [taken for taken in progress.last if taken.code != "repeated"]
    # A refusal that the model has seen, and has then planned past, is not the turn's outcome.
    latest = [taken for taken in ran if taken.reply in progress.plan or "target" not in taken.reply]
    undone = [taken for taken in (latest or ran[-1:]) if taken.outcome in ("refused", "failed")]
    if hold := next(filter(None, map(view.hold, progress.holds)), None):
        held = next((taken for taken in ran if taken.n == hold.n and taken.outcome == "held"), None)
        result.outcome, result.n, result.pointers = "held", hold.n, list(pointers_of(hold))
        result.code = held.code if held else hold.reason
        result.suggestions = list(held.ids) if held else []
    elif undone:
        first = undone[0]
        result.outcome, result.code = first.outcome, first.code
        result.pointers, result.suggestions = list(first.pointers), list(first.ids)
    if stop and (result.ok or stop[0] == "step_limit"):
        result.outcome, result.code = "failed", stop[0]
    lines = [taken.text for taken in ran[-_SHOWN:]] or ["Nothing was changed."]
    earlier = ["(The steps before these are in /log.)"] * (len(ran) > _SHOWN)
    said = [f"The model says: {own_words}"] * bool(own_words)
    result.text = "\n".join([*earlier, *lines, *([stop[1]] if stop else []), *said])
    return result
