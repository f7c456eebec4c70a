"""The contenders that keep tickets durably, each set up as favourably as durability allows.

`open` yields the function that applies an event. `read` opens the files anew, and says what they hold.
Every one runs on SQLite in WAL mode with synchronous=FULL, and is checked for it.
"""

import contextlib
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from benchmarks.speed import job
from benchmarks.speed.job import Apply, Outcome


class Htsm:
    @contextlib.contextmanager
    def open(self, folder: Path) -> Iterator[Apply]:
        from htsm import Machine
        from htsm.api.actor import context_of

        job.write_environment(folder)
        with Machine.open(folder) as machine:
            yield lambda id, _: machine.do(id, "FLIP")
            with context_of(machine).runtime.journal.write() as transaction:
                job.check_durable(transaction.db)

    def read(self, folder: Path) -> Outcome:
        from htsm import Machine

        with Machine.open(folder) as machine:
            rows = machine.list("TICKET", limit=1000).objects
        # Seeding is an object's first action.
        return {row.id: (row.fields["status"], row.version - 1) for row in rows}


class Bare:
    """One row appended for each event."""

    @contextlib.contextmanager
    def open(self, folder: Path) -> Iterator[Apply]:
        with contextlib.closing(job.connect(folder)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS events (id TEXT, text TEXT)")

            def apply(id: str, text: str) -> None:
                db.execute("INSERT INTO events VALUES (?, ?)", (id, text))
                db.commit()

            yield apply
            job.check_durable(db)

    def read(self, folder: Path) -> Outcome:
        with contextlib.closing(job.connect(folder)) as db:
            had = db.execute("SELECT id, count(*) FROM events GROUP BY id")
            return {id: ("CLOSED" if count % 2 else "OPEN", count) for id, count in had}


class Burr:
    """One application for each ticket, built once and kept in memory, without the tracker."""

    @contextlib.contextmanager
    def open(self, folder: Path) -> Iterator[Apply]:
        from burr.core import ApplicationBuilder, State, action
        from burr.core.persistence import SQLitePersister

        @action(reads=["status", "priority", "version"], writes=["status", "version", "event"])
        def flip(state: State, event: str) -> State:
            status = job.flipped(state["status"], state["priority"])
            return state.update(status=status, version=state["version"] + 1, event=event)

        with contextlib.closing(job.connect(folder)) as db:
            persister = SQLitePersister(str(folder / "state.db"), connection=db)
            persister.initialize()
            applications = {
                id: ApplicationBuilder()
                .with_actions(flip=flip)
                .with_transitions(("flip", "flip"))
                .with_entrypoint("flip")
                .with_state(status="OPEN", priority=job.PRIORITY, version=0)
                .with_identifiers(app_id=id)
                .with_state_persister(persister)
                .build()
                for id in job.TICKETS
            }
            yield lambda id, text: applications[id].step(inputs={"event": text})
            job.check_durable(db)
            job.require(not db.in_transaction, "Burr left work uncommitted")

    def read(self, folder: Path) -> Outcome:
        with contextlib.closing(job.connect(folder)) as db:
            rows = db.execute("SELECT app_id, state FROM burr_state ORDER BY sequence_id")
            states = {id: json.loads(state) for id, state in rows}
        return {id: (state["status"], state["version"]) for id, state in states.items()}


class Ticket(TypedDict, total=False):
    status: str
    version: int
    event: str


class LangGraph:
    """A graph of one node, and one thread for each ticket."""

    def _graph(self, db):
        from langgraph.checkpoint.sqlite import SqliteSaver
        from langgraph.graph import START, StateGraph

        def flip(state: Ticket) -> Ticket:
            status = job.flipped(state.get("status", "OPEN"), job.PRIORITY)
            return {"status": status, "version": state.get("version", 0) + 1}

        saver = SqliteSaver(db)
        saver.setup()
        return StateGraph(Ticket).add_node(flip).add_edge(START, "flip").compile(checkpointer=saver)

    @contextlib.contextmanager
    def open(self, folder: Path) -> Iterator[Apply]:
        with contextlib.closing(job.connect(folder)) as db:
            graph = self._graph(db)
            yield lambda id, text: graph.invoke({"event": text}, _thread(id), durability="sync")
            job.check_durable(db)

    def read(self, folder: Path) -> Outcome:
        with contextlib.closing(job.connect(folder)) as db:
            graph = self._graph(db)
            states = {id: graph.get_state(_thread(id)).values for id in job.TICKETS}
        return {id: (state["status"], state["version"]) for id, state in states.items()}


def _thread(id: str) -> dict[str, dict[str, str]]:
    return {"configurable": {"thread_id": id}}


class Dbos:
    """The least that DBOS records: a workflow without steps for each event, whose output is the new state."""

    def _url(self, folder: Path) -> str:
        return f"sqlite:///{folder / 'state.db'}"

    @contextlib.contextmanager
    def open(self, folder: Path) -> Iterator[Apply]:
        from dbos import DBOS
        from sqlalchemy import event
        from sqlalchemy.engine import Engine

        job.connect(folder).close()

        @event.listens_for(Engine, "connect")
        def check(db, _) -> None:
            db.execute("PRAGMA fullfsync = ON")
            job.check_durable(db)

        DBOS(config={"name": "speed", "system_database_url": self._url(folder), "log_level": "ERROR"})

        @DBOS.workflow()
        def flip(id: str, status: str, text: str) -> tuple[str, str]:
            return id, job.flipped(status, job.PRIORITY)

        statuses = dict.fromkeys(job.TICKETS, "OPEN")
        DBOS.launch()
        try:
            yield lambda id, text: statuses.update([flip(id, statuses[id], text)])
        finally:
            DBOS.destroy(destroy_registry=True)

    def read(self, folder: Path) -> Outcome:
        from dbos import DBOSClient

        client = DBOSClient(system_database_url=self._url(folder))
        try:
            outputs = [each.output for each in client.list_workflows(status="SUCCESS")]
        finally:
            client.destroy()
        had, last = Counter(id for id, _ in outputs), dict(outputs)
        return {id: (last[id], had[id]) for id in had}


STORES = {"htsm": Htsm(), "bare": Bare(), "burr": Burr(), "langgraph": LangGraph(), "dbos": Dbos()}
