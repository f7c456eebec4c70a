"""Making a separate machine from an earlier entry. The fork cannot reach the original's peers or handlers."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from htsm.admin import journals
from htsm.core import facts
from htsm.core.inputs import AddEntry
from htsm.core.names.minting import random_key
from htsm.core.records import Object
from htsm.core.registers import ENVIRONMENT, ENVIRONMENT_FINGERPRINT, FORKED_FROM, HANDLERS, IDENTITY
from htsm.environment.config import SpawnConfig
from htsm.environment.definition import FILE_NAME, Environment
from htsm.errors import HtsmError
from htsm.journal import replay, snapshot
from htsm.journal.queries import Queries
from htsm.journal.transaction import WriteTransaction
from htsm.os_compat.files import replace_file
from htsm.runtime import settings
from htsm.runtime.home import Home
from htsm.wire.ids import is_address

_OUTBOX = "outbox"
_KEY_LENGTH = 10


def fork(home: Home, folder: Path, at: int | None, id: str | None, now: float) -> tuple[str, int]:
    """Returns the new machine's identity, and the entry that it starts from: by default the newest."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HtsmError(f"{folder} is not an empty folder. Name a new one for the fork.", "exists")
    id = id or f"MACHINE#{random_key(os.urandom(128))[:_KEY_LENGTH]}"
    with journals.opened(home) as journal, replay.scratch() as transaction:
        with journal.read() as view:
            at = view.head if at is None else at
            _check(view, at, id)
            replay.extend(transaction, view.whole_entries(replay.OLDEST, at))
        environment = _isolated(transaction.environment, id)
        data = msgspec.json.format(msgspec.json.encode(_without_defaults(environment))) + b"\n"
        record = AddEntry("fork", f"Forked {id} from {transaction.identity} after entry {at}.")
        changes = [
            FORKED_FROM.fact(transaction.identity),
            IDENTITY.fact(id),
            facts.ObjectAdded(Object(id, "self", "this machine", at + 1)),
            ENVIRONMENT.fact(environment),
            ENVIRONMENT_FINGERPRINT.fact(settings.fingerprint(data)),
            *_disconnecting_facts(transaction),
        ]
        replay.extend(transaction, [replace(journals.operator_entry(at + 1, now, record), facts=changes)])
        _make_folder(folder, transaction, data)
    return id, at


def _check(view: Queries, at: int, id: str) -> None:
    if not view.first_entry() <= at <= view.head:
        raise HtsmError(
            f"The journal has entries {view.first_entry()} to {view.head}, and not {at}.", "no_entry"
        )
    if not is_address(id) or view.spellings(id):
        raise HtsmError(
            f"{id!r} cannot be the fork's identity. Use an ID that the original does not know, "
            "such as MACHINE#trial01.",
            "bad_identity",
        )


def _isolated(environment: Environment, id: str) -> Environment:
    """The environment for the fork, in which every route leads to the fork's own outbox.

    The routes are not simply removed, because they also make IDs known and allow a QUERY.
    """
    # Spawn templates are dropped, because their routes would lead a spawned machine to the original's peers.
    config = replace(environment.config, outbox=_OUTBOX, spawn=SpawnConfig(folder="spawned"))
    if not all(map(is_address, config.notified)):
        config = replace(config, notify=tuple(filter(is_address, config.notified)) or None)
    routes = dict.fromkeys(environment.routes, _OUTBOX)
    return replace(environment, schema=None, id=id, routes=routes, config=config)


def _without_defaults(environment: Environment) -> dict[str, object]:
    """The environment as a person would write it, without the defaults."""

    def without(value: dict[str, object], defaults: dict[str, object]) -> dict[str, object]:
        return {
            key: without(each, usual) if isinstance(each, dict) and isinstance(usual, dict) else each
            for key, each in value.items()
            if (usual := defaults.get(key, msgspec.NODEFAULT)) != each
        }

    return without(msgspec.to_builtins(environment), msgspec.to_builtins(Environment()))


def _disconnecting_facts(transaction: WriteTransaction) -> Iterator[facts.Fact]:
    """The facts that drop the original's handlers, waiting calls and undelivered mail, and redirect its routes."""
    yield HANDLERS.fact(None)
    for queued in snapshot.facts_in(transaction, "effects"):
        yield facts.EffectFinished(queued.effect.key)
        if queued.effect.event is None:
            yield facts.MailAnswered(queued.effect.key, "failed")
    for known in snapshot.facts_in(transaction, "objects"):
        if known.object.route:
            yield facts.OwnerOrRouteSet(known.object.id, route=_OUTBOX)


def _make_folder(folder: Path, transaction: WriteTransaction, environment: bytes) -> None:
    """The environment file is written last. Left alone by a kill, it would start an empty machine under this ID."""
    journals.install(transaction, folder)
    for name in ("inbox", _OUTBOX):
        (folder / name).mkdir(exist_ok=True)
    replace_file(folder / FILE_NAME, environment)
