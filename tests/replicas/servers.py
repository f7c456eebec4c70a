"""PostgreSQL and PgBouncer of one's own on loopback, and a link to them that can be slow or be cut."""

import asyncio
import contextlib
import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

USER, PASSWORD = "desk", "s3cret-Pa55"
_numbers = itertools.count()


def program(name):
    """None if it is not installed."""
    folders = [*sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True), "/usr/sbin"]
    return shutil.which(name) or shutil.which(name, path=os.pathsep.join(folders))


def free_port():
    """One below those that the system gives to outgoing connections, which could take it during a restart."""
    while True:
        port = 20_000 + int.from_bytes(os.urandom(2)) % 10_000
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def url(port, database):
    return f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{port}/{database}"


class _Server:
    """Both programs refuse to run as root."""

    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="htsm-server-")), free_port()
        self._as = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(self.folder, "nobody")

    def _run(self, name, *arguments, check=True):
        command = [program(name), *map(str, arguments)]
        environment = os.environ | {"PGPASSWORD": PASSWORD}
        ran = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, **self._as
        )
        assert not (check and ran.returncode), ran.stdout + ran.stderr


class Postgres(_Server):
    def __init__(self, *settings, standby_of=None):
        super().__init__()
        self._data = self.folder / "data"
        if standby_of:
            source = ("-h", "127.0.0.1", "-p", standby_of.port, "-U", USER)
            self._run("pg_basebackup", "-D", self._data, *source, "-R", "-c", "fast", "--no-sync")
        else:
            (self.folder / "password").write_text(PASSWORD)
            self._run(
                "initdb", "-D", self._data, "-U", USER, "-A", "md5", "--pwfile=password", "-E", "UTF8", "-N"
            )
        own = (f"port = {self.port}", "listen_addresses = '127.0.0.1'", "unix_socket_directories = ''")
        with open(self._data / "postgresql.conf", "a") as file:
            file.writelines(f"{line}\n" for line in (*own, "max_connections = 200", *settings))
        self.start()

    def start(self):
        self._run("pg_ctl", "-D", self._data, "-l", self.folder / "log", "-w", "start")

    def stop(self, mode="immediate"):
        """`immediate` is a crash."""
        self._run("pg_ctl", "-D", self._data, "-m", mode, "-w", "stop", check=False)

    def promote(self):
        self._run("pg_ctl", "-D", self._data, "-w", "promote")

    def sql(self, statement, database="postgres"):
        import psycopg

        with psycopg.connect(url(self.port, database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        name = f"test{next(_numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return name

    def close(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class PgBouncer(_Server):
    """In transaction mode, and wiping each session after each transaction so that nothing can rely on one."""

    def __init__(self, postgres):
        super().__init__()
        (self.folder / "users").write_text(f'"{USER}" "{PASSWORD}"\n')
        (self.folder / "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {self.port}\nunix_socket_dir =\nauth_type = md5\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 6\nserver_reset_query_always = 1\n"
        )
        self._process = subprocess.Popen([program("pgbouncer"), "-q", "ini"], cwd=self.folder, **self._as)
        while True:
            assert self._process.poll() is None, "PgBouncer did not start"
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.02)

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


class Link:
    """It relays to `target`. `trouble` may name what befalls a message that appends to a log:

    request lost    the connection is cut before the server has it
    answer lost     the connection is cut once the server has answered
    request late    the client is cut off, and the server gets the message at `deliver_late`
    """

    def __init__(self, target):
        self.target, self.port = target, free_port()
        self.trouble = lambda: None
        self.is_silent = False
        self._refusing = socket.socket()
        self._refusing.bind(("127.0.0.1", 0))
        self.closed_port = self._refusing.getsockname()[1]
        """A target that refuses every connection."""
        self._loop, self._late, self._writers = asyncio.new_event_loop(), [], set()
        self._server = self._loop.run_until_complete(
            asyncio.start_server(self._serve, "127.0.0.1", self.port)
        )
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def once(self, trouble):
        waiting = [trouble]
        self.trouble = lambda: waiting and waiting.pop()

    def deliver_late(self):
        """Returns when the server has dealt with the message."""

        async def deliver():
            message, writer, answered = self._late.pop()
            writer.write(message)
            await answered

        asyncio.run_coroutine_threadsafe(deliver(), self._loop).result()

    async def _serve(self, from_client, to_client):
        self._writers.add(to_client)
        with contextlib.suppress(OSError), contextlib.closing(to_client):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self.target)
            self._writers.add(to_server)
            is_cut = asyncio.Event()
            answers = asyncio.create_task(self._answers(from_server, to_client, is_cut))
            with contextlib.closing(to_server):
                while data := await from_client.read(1 << 16):
                    trouble = b"SELECT htsm_append" in data and self.trouble()
                    if trouble:
                        is_cut.set()
                    if trouble == "request late":
                        self._late.append((data, to_server, answers))
                        to_client.close()
                    elif not self.is_silent and trouble != "request lost":
                        to_server.write(data)
                    if trouble:
                        # The rest of a long message is not sent, and then no answer comes.
                        patience = {"request lost": 0, "answer lost": 0.5, "request late": None}[trouble]
                        await asyncio.wait([answers], timeout=patience)
                        break

    async def _answers(self, from_server, to_client, is_cut):
        with contextlib.suppress(OSError), contextlib.closing(to_client):
            while (data := await from_server.read(1 << 16)) and not is_cut.is_set():
                to_client.write(data)

    def cut(self):
        self._loop.call_soon_threadsafe(self._abort_all)

    def _abort_all(self):
        while self._writers:
            self._writers.pop().transport.abort()

    def close(self):
        async def end():
            self._server.close()
            self._abort_all()
            if others := asyncio.all_tasks() - {asyncio.current_task()}:
                await asyncio.wait(others, timeout=5)

        asyncio.run_coroutine_threadsafe(end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._refusing.close()
