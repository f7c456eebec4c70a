"""Running the examples in a Markdown file as a reader would, one after another in a scratch folder.

    python -m tests.transcripts FILE …

| Block | What happens |
|---|---|
| `console` | Each `$ ` line runs in bash, with its heredoc or continuations. `cd`, `export` and `$?` carry over. |
| `console`, starting with `htsm> ` | Each such line runs through `htsm --exec`. |
| `python` | It runs in the current folder. A file's blocks share their variables. |
| any, after `<!-- file: PATH -->` | It is written there. |
| any, after `<!-- output -->` | It is what the last Python block printed. |
| any, after `<!-- skip: REASON -->` | Nothing. |
| `<!-- run: COMMAND -->` alone | Set-up that the reader does not see. It must succeed. |

The lines below a command are its whole output, standard error included. Blank lines and the width of spaces
do not count. `…` stands for anything within a line, and on a line of its own for any lines. A time stands for
any time. A minted key or a message id stands for the real one from where it is first shown, in later commands too.
A command may exit with a status other than 0 only if some of its output is shown.
"""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import needs

_BLOCKS = re.compile(
    r"^<!-- run: (?P<run>[^\n]+) -->$"
    r"|^(?:<!-- (?P<mark>file|output|skip):? ?(?P<value>[^\n]*?) ?-->\n+)?"
    r"(?P<fence>`{3,})(?P<language>[^`\n]*)\n(?P<body>.*?)^(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)
_PROMPT = re.compile(r"htsm(?: \([^)]*\))?> ")
_HEREDOC = re.compile(r"(?<!<)<<-?\s*['\"]?(\w+)")
_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?"
_KEY = r"(?<=[A-Z0-9_]#)(?:[a-z0-9]{10}|[a-z0-9]{6})(?![\w-])"
_MESSAGE_ID = r"(?<![\w#])[0-9v][0-9a-z]{19}(?!\w)"
_RANDOM = re.compile(f"{_KEY}|{_MESSAGE_ID}")
_PIECES = re.compile(f"({_TIME}|{_RANDOM.pattern}|…)")


def run_markdown(path, folder):
    """Raises AssertionError, with the line, at the first example that is wrong. Returns how many ran."""
    text, reader = Path(path).read_text(encoding="utf-8"), _Reader(Path(folder))
    for block in _BLOCKS.finditer(text):
        reader.follow(block, path, text.count("\n", 0, block.start("run" if block["run"] else "body")) + 1)
    return reader.ran


def _tidy(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def _commands(body):
    """Each command of a console block, with its line and its output."""
    at_prompt, lines, found = _PROMPT.match(body), enumerate(body.splitlines()), []
    for number, line in lines:
        if at_prompt and (prompt := _PROMPT.match(line)):
            found.append((number, f"htsm --exec {shlex.quote(line[prompt.end() :])}", []))
        elif not at_prompt and line.startswith("$ "):
            command = [line[2:]]
            while command[-1].endswith("\\"):
                command.append(next(lines)[1])
            if heredoc := _HEREDOC.search("\n".join(command)):
                while command[-1] != heredoc[1]:
                    command.append(next(lines)[1])
            found.append((number, "\n".join(command), []))
        else:
            assert found, f"a console block must begin with a command, not {line!r}"
            found[-1][2].append(line)
    return found


class _Reader:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.ran = 0
        self._root = self._folder = folder
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._environment = {name: value for name, value in os.environ.items() if name != "HTSM_HOME"}
        self._environment |= {"PATH": path, "LC_COLLATE": "C"}
        self._status = 0
        self._variables = {"__name__": "__main__"}
        self._printed = ""
        self._real = {}

    def follow(self, block, path, line):
        body, language = block["body"], (block["language"] or "").strip()
        if block["run"]:
            printed = self._shell(block["run"])
            assert self._status == 0, f"{path}:{line}: the set-up failed:\n{printed}"
        elif block["mark"] == "skip":
            assert block["value"], f"{path}:{line}: say why the block is skipped"
        elif block["mark"] == "file":
            file = self._folder / block["value"]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(self._typed(body), encoding="utf-8")
        elif block["mark"] == "output":
            self._compare(body, self._printed, f"{path}:{line}")
        elif language == "python":
            self._python(compile("\n" * (line - 1) + self._typed(body), str(path), "exec"))
        elif language == "console":
            for offset, command, shown in _commands(body):
                where, printed = f"{path}:{line + offset}: $ {command}", self._shell(command)
                self._compare("\n".join(shown), printed, where)
                explained = "".join(shown).strip("… ")
                assert self._status == 0 or explained, f"{where}\nexited with {self._status}:\n{printed}"

    def _typed(self, text):
        """Text with the real keys. One that is typed before it is shown is no random key."""
        return _RANDOM.sub(lambda found: self._real.setdefault(found[0], found[0]), text)

    def _shell(self, command):
        bash = needs("bash")
        with tempfile.TemporaryDirectory() as scratch:
            state, log = Path(scratch, "state"), Path(scratch, "output")
            script = f"(exit {self._status})\n{self._typed(command)}\n"
            script += f"status=$?; env -0 > {shlex.quote(str(state))}; exit $status"
            # A file, because a command left in the background would hold a pipe open.
            with log.open("wb") as file:
                self._status = subprocess.call(
                    [bash, "-c", script],
                    cwd=self._folder,
                    env=self._environment,
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    timeout=240,
                )
            if state.exists():
                pairs = os.fsdecode(state.read_bytes()).split("\0")[:-1]
                self._environment = dict(pair.split("=", 1) for pair in pairs)
                self._folder = Path(self._environment["PWD"])
            self.ran += 1
            return log.read_text(encoding="utf-8")

    def _python(self, code):
        with contextlib.chdir(self._folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, self._variables)
        self._printed = printed.getvalue()
        self.ran += 1

    def _compare(self, shown, printed, where):
        for file in self._root.rglob("state-machine-environment.json"):
            self._typed(file.read_text(encoding="utf-8", errors="replace"))
        fresh = []
        pattern = "".join(
            r"(?:.*\n)*?" if line == "…" else self._line_pattern(line, fresh) for line in _tidy(shown)
        )
        found = re.fullmatch(pattern, "".join(f"{line}\n" for line in _tidy(printed)))
        problem = f"{where}\n--- shown\n{shown}\n--- printed\n{printed}"
        assert found, problem
        for stand_in, real in zip(fresh, found.groups(), strict=True):
            assert real not in self._real.values(), f"{problem}\n{stand_in} is shown as new, and is not"
            self._real[stand_in] = real

    def _line_pattern(self, line, fresh):
        pieces = enumerate(_PIECES.split(line))
        return (
            "".join(self._wildcard(piece, fresh) if n % 2 else re.escape(piece) for n, piece in pieces) + "\n"
        )

    def _wildcard(self, piece, fresh):
        if piece == "…":
            return ".*?"
        if re.fullmatch(_TIME, piece):
            return _TIME
        if piece in self._real:
            return self._real[piece]
        if piece in fresh:
            return f"(?P=key{fresh.index(piece)})"
        fresh.append(piece)
        return f"(?P<key{len(fresh) - 1}>[0-9a-z]{{{len(piece)}}})"


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as temporary:
            print(f"{name}: {run_markdown(Path(name).absolute(), temporary)} examples ran")
