"""A task put to the driver, on a real machine. What it did is read from the journal and the outbox."""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from htsm import Machine, parse
from htsm.api.actor import context_of
from htsm.core.facts import ObjectChanged
from htsm.core.turns import TurnProgress
from htsm.driver.asking import StepPrompt
from htsm.driver.driver import Driver
from htsm.driver.examples import Example
from htsm.errors import MessageError
from htsm.wire.ids import kind_of

from .scoring import Attempt
from .tasks import Effect, Task, types
from .wording import Wording


@contextlib.contextmanager
def machine_for(task: Task, wording: Wording) -> Iterator[Machine]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        environment = {"types": types(wording), "inventory": task.inventory, "config": {"settle": 0}}
        (home / "state-machine-environment.json").write_text(json.dumps(environment), encoding="utf-8")
        with Machine.open(home) as machine:
            actions = "".join(f'> UPDATE {id} : name = "{name}"\n' for id, name in task.people.items())
            text = f"---\nfrom: ENVIRONMENT\n---\n> [EVENT]\n{actions}"
            (home / "inbox" / "people.md").write_text(text, encoding="utf-8")
            machine.tick()
            machine.inbox()
            yield machine


def examples_for(task: Task, wording: Wording) -> list[Example]:
    """Those that the driver puts in its first prompt for this task."""
    with machine_for(task, wording) as machine:
        context = context_of(machine.acting("model"))
        budget = context.runtime.environment.config.model.context
        return StepPrompt(context, task.request, None, TurnProgress(), budget).examples


def attempt(task: Task, wording: Wording, url: str, name: str | None) -> Attempt:
    with machine_for(task, wording) as machine, contextlib.closing(Driver(machine, url, name)):
        context = context_of(machine)
        with context.runtime.journal.read() as view:
            start = view.head
        result = machine.ask(task.request)
        with context.runtime.journal.read() as view:
            entries = list(view.whole_entries(start))
        effects = [
            _effect(fact) for entry in entries for fact in entry.facts if isinstance(fact, ObjectChanged)
        ]
        looks = [row.command.split() for row in result.steps if row.outcome == "done"]
        effects += [Effect("STATUS", words[1]) for words in looks if words[0] == "status"]
        malformed = False
        for file in (machine.home / "outbox").glob("*.md"):
            try:
                message = parse(file.read_bytes())
                effects.append(Effect(message.actions[0].verb, message.to, message.narrative))
            except MessageError:
                malformed = True
        said = "; ".join(f"{row.command} [{row.outcome}]" for row in result.steps) or result.text
        narrowed = any(b'"narrowed":true' in entry.input for entry in entries if entry.kind == "model")
        return Attempt(said, effects, malformed, failed=result.outcome == "failed", narrowed=narrowed)


def _effect(fact: ObjectChanged) -> Effect:
    if fact.verb == "MINT":
        return Effect("MINT", kind_of(fact.id), fact.fields.get("title"))
    return Effect(fact.verb, fact.id, fact.fields if fact.verb == "UPDATE" else None)
