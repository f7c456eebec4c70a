"""One seed's run: actors and faults for a while, then calm until nothing moves, then the promises."""

import contextlib
import json
import os
import tempfile
from functools import partial
from pathlib import Path
from random import Random

from htsm import FakeClock
from htsm.journal.journal import FOLDER, Journal
from htsm.mailbox.names import is_mail, parse_claim
from tests.simulation import actors, promises
from tests.simulation.agent import agent
from tests.simulation.calls import CallWorld
from tests.simulation.faults import CRASHES, Faults
from tests.simulation.ledger import Ledger
from tests.simulation.process import Process
from tests.simulation.replicas import ReplicaWorld
from tests.simulation.sites import NAMES, REFUND_TTL, Site
from tests.simulation.volume import Volume

_START = 1_800_000_000.0
_CALM_ROUNDS = 300
_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


class Broken(AssertionError):
    """A seed for which htsm broke a promise, or raised."""


def simulate(seed, crash=None, steps=None, show=None, calls=False, url=None):
    """Run a seed, and return its world. `crash` is as for Faults; `show` is given each line of the trace.

    A seed has two worlds: one of mail and commands, and with `calls` one of tool calls. With the `url` of a
    database too, those calls are made by replicas.
    """
    with tempfile.TemporaryDirectory(dir=_MEMORY, prefix="htsm-") as root, contextlib.ExitStack() as stack:
        try:
            kind = partial(ReplicaWorld, url=url) if url else CallWorld if calls else World
            world = kind(Path(root).resolve(), seed, crash, show)
            stack.callback(world.close)
            world.storm(steps or world.random.choice((30, 60, 120)))
            world.converge()
            world.check() if calls else promises.check(world)
        except Exception as error:
            options = f" --steps {steps}" if steps else ""
            options += " --replicas" if url else " --calls" if calls else ""
            options += f" --crash {crash[0]} '{crash[1]}'" if crash else ""
            raise Broken(
                f"seed {seed}: {type(error).__name__}: {error}\n"
                f"Replay it with: python -m tests.simulation --seed {seed}{options}"
            ) from error
    return world


def sweep(seed, steps, calls=False, url=None):
    """Run a seed once for each boundary and each kind of crash, with that crash as its only fault."""
    for boundary in range(1, len(boundaries(seed, steps, calls, url)) + 1):
        for kind in CRASHES:
            yield simulate(seed, (boundary, kind), steps, calls=calls, url=url)


def boundaries(seed, steps, calls=False, url=None):
    """Those that a seed passes when nothing goes wrong."""
    return simulate(seed, (0, CRASHES[0]), steps, calls=calls, url=url).faults.passed


class World:
    def __init__(self, root, seed, crash, show):
        self.random = random = Random(seed)
        self.entropy = Random(f"entropy {seed}").randbytes
        self.clock = FakeClock(_START)
        self.faults = Faults(random, crash)
        self.volume = Volume(str(root), self.clock, random)
        self.ledger = Ledger()
        self.trace, self._show = [], show
        self.calm = False
        self.era = 0
        self.repeats = []
        self._latest = _START
        self._meddling = random.choice((0, 0.01, 0.05))
        self._nested = False
        names = NAMES[: random.choice((2, 2, 3))]
        self.sites = [Site(root, name, names[i + 1 :] + names[:i], random) for i, name in enumerate(names)]
        self._outsiders, self._clients = [actors.courier(self)], []
        for site in self.sites:
            self.volume.make_folder(str(site.home))
            site.journal = Journal(site.home / FOLDER)
            self._outsiders += [actors.writer(self, site, who) for who in ("ENVIRONMENT", "CUSTOMER#c1")]
            self._clients += [actors.client(self, site, role) for role in ("operator", "model")]
        if random.random() < 0.4:
            self._clients.append(agent(self, random.choice(self.sites)))
        self._insiders = self._clients + [actors.operator(self, site) for site in self.sites]
        self.volume.sync_folder(str(root))
        for actor in (*self._outsiders, *self._insiders):
            next(actor)

    def note(self, *words):
        self.trace.append(words)
        if self._show:
            self._show(f"{self.clock.now() - _START:12.4f} {' '.join(map(str, words))}")

    def owner_of(self, id):
        return next((site for site in self.sites if id == site.id or id in site.cards), None)

    def inbox_of(self, site):
        """The inbox, which a writer makes if it is first."""
        if not self.volume.find(site.inbox):
            self.volume.make_folder(site.inbox)
        self.volume.sync_folder(str(site.home))
        return site.inbox

    def drop(self, path, data):
        self.note("drop", os.path.relpath(path, self.sites[0].home.parent), data)
        self.volume.put(path, data)
        self.announce(path)

    def announce(self, path):
        """Tell watchers of a rename into their inbox. Some events are lost."""
        folder, _, name = path.rpartition(os.sep)
        for site in self.sites:
            for process in site.processes if site.inbox == folder else ():
                if process and process.runtime and process.watching and self.random.random() < 0.9:
                    process.runtime.inbox.renamed(name)

    def run(self, site, work):
        """Have one of a machine's processes do some work, starting it if need be."""
        slot = self.random.randrange(len(site.processes))
        process = site.processes[slot]
        if process is None or process.dead:
            if process:
                process.close()
            process = site.processes[slot] = Process(self, site)
            self.note(site.name, "start", slot)
        site.busy = True
        try:
            return process.run(work)
        finally:
            site.busy = False

    def tick(self, site):
        self.note(site.name, "tick")
        return self.run(site, lambda process: process.runtime.tick())

    def command(self, site, role, line):
        self.note(site.name, role, json.dumps(line))
        result = self.run(site, lambda process: process.machine.acting(role).parse_input(line))
        self.note(site.name, "answers", None if result is None else (result.outcome, result.code))
        return result

    def meanwhile(self, boundary):
        """Let the rest of the world move while a process stands at a boundary."""
        self.clock.advance(0.00002)
        if self._nested or self.random.random() >= self._meddling * (6 if boundary == "names" else 1):
            return
        self._nested = True
        try:
            if self.random.random() < (0.9 if boundary == "names" else 0.6):
                actor = self.random.choice(self._outsiders)
                for _ in range(self.random.randint(1, 3)):
                    next(actor, None)
            else:
                self.tick(self.random.choice([site for site in self.sites if not site.busy]))
        finally:
            self._nested = False

    def cut_power(self):
        self.volume.cut_power()
        for site in self.sites:
            for process in filter(None, site.processes):
                process.dead = True

    def storm(self, steps):
        random = self.random
        ticking = random.choice((0.1, 0.3, 0.5))
        for _ in range(steps):
            self.clock.advance(random.choice((0, 0.001, 0.05, 0.3, 1.5)))
            self._weather()
            if random.random() < ticking:
                self.tick(random.choice(self.sites))
            else:
                next(random.choice(self._outsiders if random.random() < 0.55 else self._insiders))

    def _weather(self):
        random, faults = self.random, self.faults
        draw = random.random()
        if faults.allows("full disk") and draw < (0.15 if faults.full else 0.03):
            faults.full = not faults.full
            self.note("full disk", faults.full)
        elif faults.allows("clock forward") and 0.2 < draw < 0.23:
            self._jump("clock forward", random.choice((15, 400, 4000, 30_000)))
        elif faults.allows("clock back") and 0.3 < draw < 0.32:
            self.era += 1
            self._jump("clock back", -random.choice((0.5, 15, 4000)))
        elif 0.4 < draw < 0.41:
            random.choice(self.sites).edit_environment()

    def _jump(self, kind, seconds):
        self._latest = max(self._latest, self.clock.now())
        self.clock._now += seconds
        self.faults.met[kind] += 1
        self.note(kind, seconds)

    def converge(self):
        """Stop the faults. Everything must then finish, and stay finished through one last power cut."""
        self.note("calm")
        self.calm, self.faults.active, self.faults.full = True, False, False
        self._settle()
        self.clock.advance(max(0, self._latest - self.clock.now()) + REFUND_TTL)
        self._settle()
        self.note("last power cut")
        self.cut_power()
        self._settle()

    def _settle(self):
        for _ in range(_CALM_ROUNDS):
            for site in self.sites:
                tick = self.tick(site)
                assert tick and not tick.error, f"convergence: {site.name} still fails: {tick and tick.error}"
            for actor in (*self._outsiders, *self._insiders):
                next(actor, None)
            if not (unfinished := self._unfinished()):
                return
            self.clock.advance(self.random.choice((0.3, 11, 60)))
        raise AssertionError(f"convergence: after {_CALM_ROUNDS} calm rounds there is still {unfinished}")

    def _unfinished(self):
        if any(actor.gi_frame for actor in self._clients):
            return "a client without an answer"
        garbage = {data for _, data in self.ledger.garbage}
        for site in self.sites:
            for folder in (site.inbox, site.outbox):
                if names := [
                    name for name in self.volume.files(folder) if is_mail(name) or parse_claim(name)
                ]:
                    return f"{names} in {folder}"
            for name, file in self.volume.files(site.rejected).items():
                if not name.endswith(".reason.txt") and file.data not in garbage:
                    return f"{name} in {site.rejected}"
            with site.journal.read() as view:
                due = view.next_deadline()
                if work := view.holds(3) or view.count_effects() or (due and due <= self.clock.now()):
                    return f"{work} in {site.name}"
        return self.repeats

    def close(self):
        for site in self.sites:
            for process in filter(None, site.processes):
                process.close()
            site.journal.close()
