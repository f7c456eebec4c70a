"""Write the stored samples of the present versions: python -m tests.journal.make_samples

Run it when a version is new. The sample of a released version is never written again.
"""

import gzip
import io
import tempfile
from pathlib import Path

from htsm import FakeClock, Machine
from htsm.admin import restore
from htsm.admin.prune import Options, prune
from htsm.journal import export, schema
from htsm.runtime.home import find_home
from tests.admin import story
from tests.support import htsm, receive, write_environment

SAMPLES = Path(__file__).with_name("samples")
START = 1_800_000_000.0


def _export(folder):
    clock, home = FakeClock(START), folder / "desk"
    tools = story.ENVIRONMENT["tools"] | {"ship": {}}
    write_environment(home, story.ENVIRONMENT | {"routes": {}, "limits": {}, "tools": tools})
    with Machine.open(home, clock=clock) as machine:
        receive(machine, "ENVIRONMENT", "UPDATE TASK#call : early = true", narrative="Before the prune.")
        machine.gate({"ship": lambda id: "Shipped."}).call("ship", {"id": "p0"})
        prune(find_home(home), Options(START + 1), START)
    write_environment(home, story.ENVIRONMENT)
    with Machine.open(home, clock=clock) as machine:
        story.live(machine, clock)
        return story.exported(machine).replace(bytes(folder), b"/srv")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        lines = _export(folder)
        restore.restore(find_home(folder / "copy"), io.BufferedReader(io.BytesIO(lines)), "The sample")
        lines = htsm("export", cwd=folder / "copy").stdout.encode()
        journal = (folder / "copy" / ".htsm" / "journal.db").read_bytes()
    (SAMPLES / f"export-{export.VERSION}.jsonl").write_bytes(lines)
    (SAMPLES / f"journal-{schema.VERSION}.db.gz").write_bytes(gzip.compress(journal, mtime=0))


if __name__ == "__main__":
    main()
