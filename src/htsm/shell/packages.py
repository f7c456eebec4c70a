"""The packages that a command would install, or run, from a registry."""

import os
import re

from htsm.shell.words import Arguments

_PIP_OPTIONS = (
    "-r --requirement -c --constraint -e --editable -i --index-url --extra-index-url -f --find-links -t --target "
    "--prefix --root --python --python-version --platform --only-binary --no-binary --upgrade-strategy -d --dest "
    "--trusted-host --timeout --retries --cache-dir --progress-bar --proxy --report -C --config-settings"
)
UV_OPTIONS = (
    f"{_PIP_OPTIONS} -p --with -w --from --group -G --extra -E --extras --optional --package --project --directory "
    "--index --source --env-file --with-requirements --with-editable --spec --script --branch --tag --rev"
)
_NODE_OPTIONS = "--prefix --workspace --filter -F -C --dir --cwd --registry --tag --omit --loglevel --cache"
_CARGO_OPTIONS = (
    "-F --features -p --package --version --path --git --branch --tag --rev --root --rename --bin -j"
)
_PYTHON_INSTALLS = re.compile(
    r"(?:pip (?:install|download)|uv (?:add|pip install|tool install)|(?:poetry|pdm|rye) add|pip(?:x|env) install"
    r"|pipx inject) "
)
_NODE_INSTALLS = re.compile(r"(?:npm|pnpm|yarn|bun) (?:global |workspace \S+ )?(?:install|i|add) ")
_PYTHON_RUNS = re.compile(r"(?:uvx|uv tool run|pipx run) ")
_NODE_RUNS = re.compile(r"(?:npx|pnpx|bunx|(?:pnpm|yarn) dlx|npm (?:exec|x)) ")
_LOCAL = re.compile(r"[./~]|file:|link:|workspace:|[^:]*\.(?:whl|tar\.gz|tgz|zip)$")
_PROGRAMS = {"tsc": "typescript", "playwright": "@playwright/test"}
"""Programs whose packages have other names."""


def fetched(words: list[str], folder: str) -> list[str]:
    """Their names, without versions or extras. One from a URL is named by that."""
    name = words[0]
    if "--help" in words[:3] or "--dry-run" in words:
        return []
    if name in ("pip", "pipx", "pipenv", "uv", "uvx", "poetry", "pdm", "rye"):
        return [_python_name(it) for it in _for_python(words) if not _is_local(it, folder)]
    if name in ("npm", "npx", "pnpm", "pnpx", "yarn", "bun", "bunx"):
        return [_node_name(it) for it in _for_node(words, folder) if not _is_local(it, folder)]
    if name == "cargo":
        given = Arguments([word for word in words[1:] if word[:1] != "+"], _CARGO_OPTIONS)
        if given.operands[:1] in (["add"], ["install"], ["binstall"]) and not given.has("--path"):
            return given.values("--git") or [it.partition("@")[0] for it in given.operands[1:]]
    if name == "go" and words[1:2] in (["get"], ["install"], ["run"]):
        operands = Arguments([it for it in words[2:] if it[:1] != "-"]).operands[
            : 1 if words[1] == "run" else None
        ]
        return [
            it.partition("@")[0].removesuffix("/...") for it in operands if re.match(r"[\w-]+\.[\w.-]+/", it)
        ]
    return []


def _after(pattern: re.Pattern[str], words: list[str]) -> list[str] | None:
    found = pattern.match(" ".join([*words, ""]))
    return words[found[0].count(" ") :] if found else None


def _for_python(words: list[str]) -> list[str]:
    words = [words[0], *Arguments(words[1:], UV_OPTIONS, stops=True).operands] if words[0] != "uvx" else words
    if (rest := _after(_PYTHON_INSTALLS, words)) is not None:
        given = Arguments(rest, UV_OPTIONS)
        return [
            *given.operands,
            *given.values("--with"),
            *(it for it in given.values("-e --editable") if "://" in it),
        ]
    runs = _after(_PYTHON_RUNS, words)
    if runs is None and words[:2] != ["uv", "run"]:
        return []
    given = Arguments(words[2:] if runs is None else runs, UV_OPTIONS, stops=True)
    own = [] if runs is None else given.values("--from --spec") or given.operands[:1]
    return [*own, *(it for each in given.values("--with -w") for it in re.split(r",(?=\s*[A-Za-z])", each))]


def _for_node(words: list[str], folder: str) -> list[str]:
    valued = _NODE_OPTIONS + " -w" * (words[0] == "npm")
    if not words[0].endswith("x"):
        words = [words[0], *Arguments(words[1:], valued, stops=True).operands]
    if (rest := _after(_NODE_INSTALLS, words)) is not None:
        return Arguments(rest, valued).operands
    if words[1:2] == ["create"] or words[:2] == ["npm", "init"]:
        starters = Arguments(words[2:], valued).operands[:1]
        return [it if it[:1] == "@" else f"create-{it}" for it in starters]
    given = Arguments(_after(_NODE_RUNS, words) or [], f"{valued} -p --package", stops=True)
    if given.has("--no-install --no"):
        return []
    programs = [it for it in given.operands[:1] if not _is_installed(it, folder)]
    return given.values("-p --package") or [_PROGRAMS.get(it, it) for it in programs]


def _is_installed(program: str, folder: str) -> bool:
    above = os.path.dirname(folder)
    is_here = os.path.exists(os.path.join(folder, "node_modules", ".bin", program))
    return is_here or (above != folder and _is_installed(program, above))


def _is_local(word: str, folder: str) -> bool:
    return not word or bool(_LOCAL.match(word)) or ("/" in word and os.path.isdir(os.path.join(folder, word)))


def _python_name(word: str) -> str:
    return word if "://" in word else re.split(r"[\[<>=!~;@ ]", word.strip())[0]


def _node_name(word: str) -> str:
    word = word.rpartition("@npm:")[2]
    return word if ":" in word else word[0] + word[1:].partition("@")[0]
