"""Limits on the size of lifecycles, which bound the work of checking and of running them."""

from collections.abc import Iterator

from htsm.environment.definition import Environment
from htsm.environment.problems import Finding

MAX_STATES = 1000
MAX_TRANSITIONS = 1000
MAX_EDGES = 100_000
"""In the whole file, counting a transition once for each state that it leaves and each entry of its `by`."""


def check_sizes(environment: Environment) -> Iterator[Finding]:
    edges = 0
    for kind, object_type in environment.types.items():
        states, transitions = len(object_type.all_states), object_type.transitions
        edges += sum((len(rule.sources) or states) * (len(rule.by or ()) or 1) for rule in transitions)
        for count, most, what in (
            (max(states, len(object_type.states)), MAX_STATES, "states"),
            (len(transitions), MAX_TRANSITIONS, "transitions"),
        ):
            if count > most:
                cause = (
                    f"{count:,} {what} are more than the {most:,} that a type may have; move some into fields"
                )
                yield Finding(("types", kind), cause)
    if edges > MAX_EDGES:
        cause = (
            f"the transitions come to {edges:,}, counting each for every `from` state and `by` entry, "
            f"and the limit is {MAX_EDGES:,}; narrow them, or split the machine"
        )
        yield Finding(("types",), cause)
