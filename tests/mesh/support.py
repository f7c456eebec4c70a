"""Real brokers on loopback, and meshes in this process or in their own."""

import contextlib
import json
import shutil
import socket
import subprocess
from functools import partial

from htsm import Machine
from htsm.mesh.mesh import Mesh
from tests.support import HTSM, eventually, missing, write_environment

A, B, C = "MACHINE#a", "MACHINE#b", "MACHINE#c"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Broker:
    def __init__(self, folder, config=""):
        self.program = shutil.which("nats-server") or shutil.which("nats-server", path="/usr/sbin")
        if self.program is None:
            missing("nats-server is not installed (Debian's package is nats-server)")
        folder.mkdir(parents=True)
        self.folder, self.port, self.process = folder, free_port(), None
        self.url = f"nats://127.0.0.1:{self.port}"
        store = json.dumps(str(folder / "store"))
        settings = f"listen: 127.0.0.1:{self.port}\njetstream {{ store_dir: {store} }}\n{config}\n"
        (folder / "nats.conf").write_text(settings, encoding="utf-8")

    def start(self):
        log = self.folder / "log"
        with log.open("wb") as output:
            self.process = subprocess.Popen([self.program, "-c", self.folder / "nats.conf"], stderr=output)

        def is_ready():
            assert self.process.poll() is None, log.read_text(encoding="utf-8")
            return b"Server is ready" in log.read_bytes()

        eventually(is_ready)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Process:
    """An htsm command that stays, with its output in a file."""

    def __init__(self, log, *arguments, **options):
        self.log, self.command, self.options = log, [HTSM, *map(str, arguments)], options
        self.start()

    def start(self):
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(self.command, stdout=output, stderr=output, **self.options)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def output(self):
        return self.log.read_text(encoding="utf-8")

    def says(self, text):
        def found():
            alive = self.process.poll() is None
            assert alive or text in self.output, self.output
            return text in self.output

        return eventually(found)


def machine(folder, id, **environment):
    write_environment(folder, {"id": id} | environment)
    return Machine.open(folder)


def once(root, url=None, host=None, **options):
    """Run a mesh until it is quiet, and return what it reported."""
    reports = []
    if url:
        from htsm.mesh.broker.access import servers
        from htsm.mesh.broker.link import Link

        options["connect"] = partial(Link, servers(url), host or root.name)
    with contextlib.closing(Mesh(root, reports.append, **options)) as mesh:
        mesh.run_until_quiet()
    return reports


def texts(reports, event):
    return [report.text for report in reports if report.event == event]


def mail(machine):
    return machine.inbox(all=True, limit=100_000).mail


def waiting(machine, folder="outbox"):
    return sorted(file.name for file in (machine.home / folder).glob("*.md"))


class World:
    """Machines on the left and on the right: in one mesh, or on two hosts with a broker between."""

    def __init__(self, root, broker, stack):
        self.root, self.broker, self._stack = root, broker, stack
        self.left, self.right = root / "left", root / "right"
        self.left.mkdir(parents=True)
        self.right.mkdir()

    def add(self, side, id, **environment):
        return self._stack.enter_context(machine(side / id.partition("#")[2], id, **environment))

    def run(self, side, **options):
        """One side's turn. With folders that is everyone's."""
        reports = once(side, self.broker.url, **options) if self.broker else once(self.root, **options)
        assert not texts(reports, "problem")
        return reports

    def run_until_quiet(self, **options):
        reports = self.run(self.right) if self.broker else []
        for _ in range(100):
            latest = self.run(self.left, **options) + (self.run(self.right, **options) if self.broker else [])
            reports += latest
            if not texts(latest, "routed"):
                return reports
        raise AssertionError("the mesh never became quiet")
