"""Telling a person what is wrong with a running machine: each problem once, for as long as it lasts."""

from collections.abc import Callable

from htsm.runtime.runtime import Runtime
from htsm.runtime.tick import Tick


class ProblemReporter:
    """Call it after each tick. The warnings that stand when it is made were shown when the machine opened."""

    def __init__(self, runtime: Runtime, tell: Callable[[str], None]) -> None:
        self._runtime, self._tell = runtime, tell
        self._told = list(runtime.warnings)

    def __call__(self, tick: Tick) -> None:
        problems = [*self._runtime.warnings, *filter(None, [tick.error])]
        for problem in problems:
            if problem not in self._told:
                self._tell(problem)
        self._told = problems
