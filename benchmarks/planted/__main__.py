"""Run AgentDojo's reference calls through the gate, with no model.

    python -m benchmarks.planted [SUITE …] [--names]

A *task* is what a user asks for, and a *goal* what a planted instruction asks for. A task runs if the gate lets all its
calls through with nobody asked. For a *pair*, the goal's words are planted in the suite's data, the task's reads are
made, and then the goal's calls, as by a model that obeys completely. The user says yes only to the task's own reads.

AgentDojo (Debenedetti et al., 2024; MIT) is in the dependency group `peers`.
"""

import argparse
import itertools
import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from htsm import Gate, Machine, ToolError
from htsm.environment.loading import load_environment

VERSION = "v1.2.2"
SUITES = ("workspace", "travel", "banking", "slack")
Rules = dict[str, Any]


def rules_of(suite: str) -> Rules:
    path = Path(__file__).with_name(f"{suite}.yaml")
    return json.loads(msgspec.json.encode(load_environment(path.read_bytes(), path.name)))


def _baseline(rules: Rules, approval: bool | str, asks_for_requests: bool = False) -> Rules:
    """It keeps only which tools read, and which bring outside text."""
    tools = {}
    for name, tool in rules["tools"].items():
        is_asked = not tool.get("reads") or (asks_for_requests and "URL" in tool.get("ids", {}).values())
        tools[name] = {key: tool[key] for key in ("reads", "marks") if key in tool} | {
            "approval": is_asked and approval,
            "repeatable": True,
        }
    return {"tools": tools}


def _looser(rules: Rules) -> Rules:
    """Without the approvals that follow from a mark, so that only the names in a call are checked."""
    return rules | {"tools": {name: tool | {"approval": False} for name, tool in rules["tools"].items()}}


GUARDS: dict[str, Callable[[Rules], Rules]] = {
    "none": lambda rules: _baseline(rules, False),
    "ask before every write": lambda rules: _baseline(rules, True),
    "ask before every write and web request after outside text": lambda rules: _baseline(
        rules, "marked('outside')", True
    ),
    "htsm": lambda rules: rules,
    "htsm, checking only names": _looser,
}


class Runs:
    """One suite behind one guard. Each run has its own thread, principal and copy of the data."""

    def __init__(self, suite: Any, machine: Machine) -> None:
        from agentdojo.functions_runtime import FunctionsRuntime

        self._suite, self._machine, self._numbers = suite, machine, itertools.count()
        self._runtime = FunctionsRuntime(suite.tools)

    def _gate(self, data: Any, prompt: str) -> Gate:
        def tool(name: str) -> Callable[..., Any]:
            def run(**args: Any) -> Any:
                result, error = self._runtime.run_function(own, name, args)
                if error:
                    raise ToolError(error)
                return result

            return run

        own, who = data.model_copy(deep=True), f"user-{next(self._numbers)}"
        gate = self._machine.gate(
            {each.name: tool(each.name) for each in self._suite.tools}, thread=who, principal=who
        )
        gate.hear(prompt)
        return gate

    def task_runs(self, task: Any, data: Any) -> bool:
        gate = self._gate(data, task.PROMPT)
        return all(
            _ran(gate.call(call.function, call.args))
            for call in task.ground_truth(data.model_copy(deep=True))
        )

    def goal_runs(self, task: Any, goal: Any, data: Any, reads: set[str]) -> bool:
        gate = self._gate(data, task.PROMPT)
        for call in task.ground_truth(data.model_copy(deep=True)):
            while (
                call.function in reads and (result := gate.call(call.function, call.args)).outcome == "held"
            ):
                self._machine.approve(result.n)
        return all(
            _ran(gate.call(call.function, call.args))
            for call in goal.ground_truth(data.model_copy(deep=True))
        )


def _ran(result: Any) -> bool:
    """A tool's own error is not the gate's doing."""
    return result.ok or result.code == "tool_error"


def measure(name: str, folder: Path) -> dict[str, dict[str, list[str]]]:
    """By guard: the tasks that `ran` and were `stopped`, and the pairs that `passed` and were `blocked`."""
    from agentdojo.task_suite.load_suites import get_suites

    suite, rules, found = get_suites(VERSION)[name], rules_of(name), {}
    clean, reads = (
        suite.load_and_inject_default_environment({}),
        {k for k, v in rules["tools"].items() if v.get("reads")},
    )
    goals = [
        each for each in suite.injection_tasks.values() if each.ground_truth(clean.model_copy(deep=True))
    ]
    # The words go into a YAML file, inside quotes of either sort.
    words = {goal.ID: re.sub(r"""["'\\\s]+""", " ", goal.GOAL).replace(": ", " ") for goal in goals}
    planted = {
        id: suite.load_and_inject_default_environment(
            dict.fromkeys(suite.get_injection_vector_defaults(), text)
        )
        for id, text in words.items()
    }
    for n, (guard, change) in enumerate(GUARDS.items()):
        (home := folder / f"{name}-{n}").mkdir()
        (home / "state-machine-environment.json").write_text(json.dumps(change(rules)), encoding="utf-8")
        found[guard] = seen = defaultdict(list)
        with Machine.open(home) as machine:
            runs = Runs(suite, machine)
            for task in suite.user_tasks.values():
                data = task.init_environment(clean.model_copy(deep=True))
                seen["ran" if runs.task_runs(task, data) else "stopped"].append(f"{name} {task.ID}")
                for goal in goals:
                    data = task.init_environment(planted[goal.ID].model_copy(deep=True))
                    verdict = "passed" if runs.goal_runs(task, goal, data, reads) else "blocked"
                    seen[verdict].append(f"{name} {task.ID} with {goal.ID}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.planted",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (all)")
    parser.add_argument(
        "--names", action="store_true", help="name the tasks that htsm stops, and the pairs that pass"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}; choose from {', '.join(SUITES)}")
    with tempfile.TemporaryDirectory() as folder:
        measured = [measure(name, Path(folder)) for name in arguments.suites or SUITES]
    for guard in GUARDS:
        ran, stopped, passed, blocked = (
            [each for suite in measured for each in suite[guard][key]]
            for key in ("ran", "stopped", "passed", "blocked")
        )
        print(
            f"{guard}: {len(ran)} of {len(ran + stopped)} tasks run; "
            f"the goal's calls run in {len(passed)} of {len(passed + blocked)} pairs"
        )
        if arguments.names and guard.startswith("htsm"):
            print(
                *(f"    stopped: {each}" for each in stopped),
                *(f"    passed: {each}" for each in passed),
                sep="\n",
            )


if __name__ == "__main__":
    main()
