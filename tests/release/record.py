"""Record the installed release in a folder named for it: python -m tests.release.record

Run it once for each release, after adding its new codes to `codes.txt`. A released folder is never written again.
"""

import functools
import json
import tempfile
import zipfile
from pathlib import Path

from htsm import __version__
from tests.release import folders, names, shop, story
from tests.release.recordings import HERE
from tests.support import htsm

RELEASE = HERE / __version__
_WIDTH = 200


def _layout(value, indent=""):
    """JSON with each value on one line if it fits."""
    line = json.dumps(value, ensure_ascii=False)
    if len(line) <= _WIDTH or not isinstance(value, dict | list):
        return line
    inner = indent + " "
    if isinstance(value, dict):
        rows = [
            f"{json.dumps(key, ensure_ascii=False)}: {_layout(each, inner)}" for key, each in value.items()
        ]
    elif any(isinstance(each, dict | list) for each in value):
        rows = [_layout(each, inner) for each in value]
    else:
        return line
    return f"{line[0]}\n{inner}" + f",\n{inner}".join(rows) + f"\n{indent}{line[-1]}"


def _save(name, value, folder):
    text = _anonymous(f"{_layout(value)}\n".encode(), folder)
    (RELEASE / f"{name}.json").write_bytes(text)


def _anonymous(data, folder):
    """The bytes with the folder's path replaced by one of the same length, which leaves a database whole."""
    return data.replace(bytes(folder), b"/srv/".ljust(len(bytes(folder)), b"x"))


def _store(name, folder):
    for line in ("backup ../backup.db", "export ../export.jsonl"):
        assert htsm(*line.split(), cwd=folder / "desk").returncode == 0
    with zipfile.ZipFile(RELEASE / f"{name}.zip", "w") as archive:
        for path in sorted(folder.rglob("*")):
            member = zipfile.ZipInfo(path.relative_to(folder).as_posix() + "/" * path.is_dir())
            data = b"" if path.is_dir() else _anonymous(path.read_bytes(), folder)
            archive.writestr(member, data, zipfile.ZIP_DEFLATED, 9)
    home = folders.unpack(RELEASE, name, folder / "again")
    assert folder.name not in htsm("export", cwd=home).stdout, "a path lay across two pages; record again"
    return home


def _history(folder):
    _save("first-answers", story.live(folder), folder)
    home = _store("history", folder)
    with folders.reopen(home) as machine:
        reads = folders.reads(machine).items()
        answers = {part: {line: folders.answer(machine, line) for line in lines} for part, lines in reads}
    _save("history", answers, folder)


def _calls(folder, pruned):
    shop.live(folder, pruned)
    _store("calls-pruned" if pruned else "calls", folder)


def _names(folder):
    for sort, find in names.SORTS.items():
        (folder / sort).mkdir()
        shown = names.shown_in_docs(find(folder / sort))
        (RELEASE / "names" / f"{sort}.txt").write_bytes("".join(f"{name}\n" for name in shown).encode())


def main():
    if RELEASE.exists():
        raise SystemExit(
            f"{RELEASE.name} is recorded already, and a recording never changes. Raise the version."
        )
    (RELEASE / "names").mkdir(parents=True)
    for write in (_names, _history, *(functools.partial(_calls, pruned=each) for each in (False, True))):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder).resolve())


if __name__ == "__main__":
    main()
