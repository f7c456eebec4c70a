"""/spawn: minting a concept into a machine of its own."""

from pathlib import Path

from msgspec.structs import replace

from htsm.commands.builtin.answers import with_deliveries
from htsm.commands.context import Context
from htsm.commands.results import ObjectResult
from htsm.commands.spec import Arg, Command, Spec
from htsm.core import inputs
from htsm.core.names import spelling
from htsm.core.names.minting import random_key
from htsm.core.outcome import Refusal
from htsm.core.registers import SPAWNED_BY_MODEL
from htsm.environment.config import SpawnConfig
from htsm.remedies import Advice, Remedy
from htsm.text import brief, listed


class SpawnResult(ObjectResult, kw_only=True):
    """From `spawn`. `id` is the new machine."""

    home: str | None = None
    """The new machine's folder."""


class SpawnCommand(Command[SpawnResult], frozen=True):
    name: str
    template: str | None = None
    new: bool = False


def _template(context: Context, config: SpawnConfig, asked: str | None, kind: str) -> Path | None:
    """The file to start from. A listed template that is named after the concept is its default."""
    home, listing = context.runtime.home, config.templates
    by_folded = {name.lower(): file for name, file in listing.items()}
    if file := listing.get(asked or kind) or by_folded.get((asked or kind).lower()):
        return home.path(file)
    choices = Advice("config.spawn.templates lists none.")
    if listing:
        choices = Advice(
            "Use ", Remedy(None, {}, {"template": "TEMPLATE"}, "--from"), f" with {listed(listing, 'or')}."
        )
    if context.author.role != "operator":
        why = "A model spawns only from a template that the environment lists. "
        raise Refusal("forbidden", Advice(why, choices), suggestions=listing)
    if asked is None:
        return None
    if "\0" in asked or not home.path(asked).exists():
        why = f"{brief(asked, 80)} is neither a listed template nor a file in {home.folder}. "
        raise Refusal("unknown_template", Advice(why, choices), suggestions=listing)
    return home.path(asked)


def _entropy(context: Context, command: SpawnCommand, size: int) -> bytes:
    """A retry with the same --key must arrive at the same machine."""
    if context.key is None:
        return context.runtime.entropy(size)
    from hashlib import shake_128

    seed = (context.runtime.id, context.author.key, context.key, command.template)
    return shake_128(repr(seed).encode()).digest(size)


def _spawn(context: Context, command: SpawnCommand) -> SpawnResult:
    from htsm.runtime import spawning

    runtime, by_model = context.runtime, context.author.role != "operator"
    with context.reading() as view:
        config = view.config
    kind = (spelling.implied_kind(command.name, ()) or "machine").lower()
    file = _template(context, config.spawn, command.template, kind)
    template = spawning.read_template(file) if file else {}
    key = random_key(_entropy(context, command, 2 * max(config.id_length, spawning.MESH_ID_LENGTH)))
    id, folder = f"MACHINE#{key}", runtime.home.path(config.spawn.folder) / f"{kind}-{key}"
    route = spawning.route_between(runtime.home.folder, folder)
    request = inputs.AddSpawnedMachine(command.name, id, route, command.new, context.reader.spans_threads)
    # The folder is made inside the transaction: a refusal leaves none, and released mail finds it there.
    with runtime.batch():
        with context.reading() as view:
            repeated, count = view.object(id) is not None, view.get(SPAWNED_BY_MODEL) or 0
        if by_model and not repeated and count >= config.spawn.limit:
            text = (
                f"A model has spawned {count} here, and config.spawn.limit is {config.spawn.limit}. "
                "Use a machine that exists, or ask the operator."
            )
            return SpawnResult(outcome="refused", code="spawn_limit", text=text)
        step = context.submit(request)
        if step.outcome.verdict != "done":
            return context.answer(SpawnResult, step)
        if not repeated:
            if by_model:
                text = f"A model has spawned {count + 1} of {config.spawn.limit}."
                replace(context, key=None).submit(
                    inputs.AddEntry("spawn", text, SPAWNED_BY_MODEL.to(count + 1))
                )
            spawning.make_home(folder, id, template, runtime.id, runtime.home.folder)
    result = with_deliveries(context, context.answer(SpawnResult, step, home=str(folder)), step)
    result.text += f"\nIt lives in {folder}, and runs under htsm mesh or htsm serve."
    return result


SPECS = (
    Spec(
        "spawn", SpawnCommand, SpawnResult, _spawn, "write",
        "Make a concept into a machine of its own, and release the mail that waits for it.",
        (
            Arg("name", "word", "NAME", "A name such as THE_REVIEWER.", True, "name"),
            Arg(
                "template", "option", "TEMPLATE", "A name in config.spawn.templates. The operator may give a file.",
                spelt="--from",
            ),
            Arg("new", "flag", "", "Spawn another even though the name is a live handle."),
        ),
        "It gets a folder in config.spawn.folder, an inbox and a route back. A model may use only listed "
        "templates, up to config.spawn.limit.",
        "/spawn THE_REVIEWER --from reviewer",
        tool_group="objects",
    ),
)  # fmt: skip
