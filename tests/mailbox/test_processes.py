"""Real writers, and real readers that share a lock and are killed."""

import os
import random
import select
import sqlite3
import subprocess
import sys
import time

import pytest

COUNT = 400

WRITER = """
import os, sys
from pathlib import Path
from htsm.mailbox.disk import Disk
from htsm.mailbox.outbox import Letter, deliver
way, count, disk = sys.argv[1], int(sys.argv[2]), Disk()
for n in range(count):
    text = f"{way} {n}".encode()
    if way == "plain":
        Path(f"inbox/plain{n}.md").write_bytes(text)
    elif way == "renamed":
        Path("inbox/.new").write_bytes(text)
        os.rename("inbox/.new", f"inbox/renamed{n}.md")
    elif n % 50 == 0:
        batch = [Letter(Path("inbox"), f"T#{-k % 7}", f"{k:05}", b"sent %d" % k) for k in range(n, n + 50)]
        assert all(isinstance(result, Path) for result in deliver(batch, disk))
"""

READER = """
import sqlite3, time
from pathlib import Path
from htsm.mailbox.disk import Disk
from htsm.mailbox.inbox import Inbox
from htsm.os_compat.locks import FileLock
inbox, lock = Inbox(Path("inbox"), Path("rejected"), Disk(), time.time), FileLock(Path("lock"))
journal = sqlite3.connect("journal")
journal.execute("pragma synchronous = off")
head = lambda: journal.execute("select coalesce(max(rowid), 0) from log").fetchone()[0]
while True:
    with lock:
        claims = inbox.claim(head, 0.01, 20)
        if claims:
            print(flush=True)
        with journal:
            for c in claims:
                known = "select 1 from log where rowid > ? and name = ?", (c.since, c.name)
                if not (c.recovered and journal.execute(*known).fetchone()):
                    journal.execute("insert into log values (?, ?)", (c.name, c.data.decode()))
        inbox.finish(claims)
    time.sleep(0.001)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="select cannot wait for a pipe there")
def test_killed_readers_lose_repeat_and_reorder_nothing(tmp_path):

    def run(script, *arguments):
        command = [sys.executable, "-c", script, *arguments]
        return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE)

    (tmp_path / "inbox").mkdir()
    journal = sqlite3.connect(tmp_path / "journal")
    journal.execute("create table log (name, text)")
    ways, chance = ["plain", "renamed", "sent"], random.Random(1)
    writers = [run(WRITER, way, str(COUNT)) for way in ways]
    readers = [run(READER), run(READER)]
    try:
        deadline = time.monotonic() + 120
        while any(writer.poll() is None for writer in writers) or os.listdir(tmp_path / "inbox"):
            assert time.monotonic() < deadline
            with readers.pop(0) as victim:
                select.select([victim.stdout], [], [], 1)
                time.sleep(chance.random() * 0.1)
                alive = victim.poll() is None
                victim.kill()
            assert alive
            readers.append(run(READER))
    finally:
        for process in readers + writers:
            with process:
                process.kill()
    texts = [text for (text,) in journal.execute("select text from log order by rowid")]
    journal.close()
    for way in ways:
        assert [text for text in texts if text.startswith(way)] == [f"{way} {n}" for n in range(COUNT)]
