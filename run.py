#!/usr/bin/env python3
"""Set up .venv beside this file, then run the demo or the tests. It needs only Python.

python3 run.py demo
python3 run.py test [PYTEST ARGUMENTS]
"""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = BIN / ("python.exe" if os.name == "nt" else "python")
PLATFORMS = ("linux", "darwin", "win32")
EXTRAS = "model,mcp,nats,postgres,web,langchain,pydantic-ai,openai-agents"


def call(*command: object) -> int:
    return subprocess.call([str(part) for part in command], cwd=ROOT)


def captured(check: list[str]) -> subprocess.CompletedProcess[bytes]:
    tool, *rest = check
    return subprocess.run([BIN / tool, *rest], cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def make_venv() -> None:
    if PYTHON.exists() and call(PYTHON, "-c", "import pip") == 0:
        return
    if call(sys.executable, "-m", "venv", "--clear", VENV) != 0:
        shutil.rmtree(VENV, ignore_errors=True)
        sys.exit("Python could not make a virtual environment. On Debian or Ubuntu: apt install python3-venv")


def install(for_tests: bool) -> None:
    """Install what is needed, unless it was installed from this same list in this same place."""
    import tomllib

    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    pins = ROOT / "constraints.txt"
    digest = hashlib.sha256(project.encode() + pins.read_bytes() + os.fsencode(ROOT)).hexdigest()
    stamp = VENV / f"installed-{'tests' if for_tests else 'demo'}"
    if PYTHON.exists() and stamp.exists() and stamp.read_text(encoding="utf-8") == digest:
        return
    print(f"Installing into {VENV} ...", file=sys.stderr)
    make_venv()
    wanted = [f".[{EXTRAS}]", *tomllib.loads(project)["dependency-groups"]["dev"]] if for_tests else ["."]
    quietly = ("--quiet", "--disable-pip-version-check")
    if call(PYTHON, "-m", "pip", "install", *quietly, "--constraint", pins.name, "--editable", *wanted) != 0:
        sys.exit("The installation failed; pip's reason is above.")
    stamp.write_text(digest, encoding="utf-8")


def test(arguments: list[str]) -> int:
    """Run every check, so that one failure does not hide another."""
    checks = [
        ["ruff", "check", "."],
        ["ruff", "format", "--check", "."],
        *(["mypy", "--platform", name, "--cache-dir", f".mypy_cache/{name}"] for name in PLATFORMS),
        ["lint-imports"],
    ]
    failed = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        # The tests start hundreds of processes, and none should have to compile the source again.
        pool.submit(call, PYTHON, "-m", "compileall", "-q", "src")
        for check, done in zip(checks, pool.map(captured, checks), strict=True):
            print("+", *check, flush=True)
            sys.stdout.buffer.write(done.stdout)
            if done.returncode != 0:
                failed.append(check[0])
    arguments = arguments or ["-q", "-n", "auto", "--maxprocesses", "8", "--dist", "worksteal"]
    print("+ pytest", *arguments, flush=True)
    if call(BIN / "pytest", *arguments) != 0:
        failed.append("pytest")
    if failed:
        print("Failed:", ", ".join(failed), file=sys.stderr)
    return int(bool(failed))


def demo() -> int:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the prompt.
    return subprocess.call([str(PYTHON), "-m", "htsm", "demo"])


def main() -> int:
    job, *arguments = sys.argv[1:] or ["demo"]
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"htsm needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if job not in ("demo", "test"):
        print(__doc__, file=sys.stderr)
        return 2
    install(for_tests=job == "test")
    return test(arguments) if job == "test" else demo()


if __name__ == "__main__":
    sys.exit(main())
