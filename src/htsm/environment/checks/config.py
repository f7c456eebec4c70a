"""Checks of the `config` section, and of the durations, patterns and paths that other sections hold too."""

import posixpath
import re
from collections.abc import Iterator
from typing import get_args

from msgspec import Struct

from htsm.environment.config import SURFACE_PATHS, Config
from htsm.environment.durations import Duration, seconds
from htsm.environment.problems import Finding, KeyPath, choose, shown
from htsm.environment.urls import VARIABLE, is_url, is_web_url, web_url_problem
from htsm.wire.decoding import is_code_page
from htsm.wire.ids import KEY, KIND, is_address

ADDRESS_PATTERN = rf"\*|{KIND}(?:\*|#{KEY}|#[A-Za-z0-9_.-]{{0,64}}\*)?"
"""An ID, a bare name, or the start of either followed by `*`."""
SEND_PATTERN = rf"(?:\*|{KIND}):(?:\*|{KIND})"

_MOST = 10**9
_RANGES = {
    "id_length": (4, 64),
    "keep_prompts": (0, 20),
    "hop_limit": (1, 1000),
    "model.retries": (0, 100),
    "model.context": (256, _MOST),
    "tools.size_limit": (256, 16 << 20),
    "spawn.limit": (0, _MOST),
}
SURFACES = tuple(SURFACE_PATHS)
MAP_FIELDS = (
    *("objective", "next_action", "constraints", "invariants", "accepted_design", "rejected_paths"),
    *("open_questions", "blockers", "active_subgoals", "ignore"),
)
_MAY_BE_ZERO = ("settle", "hold_grace")
_SET_BY_THE_DRIVER = {
    "model": "use config.model.name",
    "messages": "use config.model.instructions",
    "max_tokens": "use config.model.reply_tokens",
    "max_completion_tokens": "use config.model.reply_tokens",
    "stream": "remove it",
}


def number_range(key: str) -> tuple[int, int]:
    """The least and the most for a whole number of `config`, named like `model.steps`."""
    return _RANGES.get(key, (1, _MOST))


def check_config(config: Config) -> Iterator[Finding]:
    yield from _check_amounts(config, ("config",))
    yield from check_path(config.outbox, ("config", "outbox"))
    yield from check_path(config.spawn.folder, ("config", "spawn", "folder"))
    for name, file in config.spawn.templates.items():
        yield from check_path(file, ("config", "spawn", "templates", name))
    for at, entry in enumerate(config.trusted):
        yield from check_pattern(entry, ("config", "trusted", at))
    for name, command in config.checks.items():
        if not command or not command[0].strip() or any("\0" in word for word in command):
            cause = 'a check is a program and its arguments, like ["pytest", "-q"]'
            yield Finding(("config", "checks", name), cause)
    for name, size in config.surface_budgets.items():
        if name not in SURFACES:
            yield Finding(("config", "surface_budgets", name), f"no such surface; {choose(name, SURFACES)}")
        elif size < 1:
            yield Finding(("config", "surface_budgets", name), f"{size} is too small; give a size in bytes")
    yield from _check_network(config)
    yield from _check_surfaces(config.surfaces)
    yield from _check_map_keys(config.map_keys)
    if config.encoding is not None and not is_code_page(config.encoding):
        cause = (
            f"{shown(config.encoding)} is not a code page; name one like cp1252, or leave it out for Unicode"
        )
        yield Finding(("config", "encoding"), cause)
    for at, entry in enumerate(config.model.send):
        if not re.fullmatch(SEND_PATTERN, entry):
            cause = f"{shown(entry)} is not KIND:VERB; write one like CUSTOMER:NOTIFY, CUSTOMER:* or *:QUERY"
            yield Finding(("config", "model", "send", at), cause)
    if config.model.url is not None and not re.fullmatch(r"(?i)https?://[^\s/]\S*", config.model.url):
        yield Finding(("config", "model", "url"), "not a URL; write one like http://localhost:8080/v1")
    for name in _SET_BY_THE_DRIVER.keys() & config.model.parameters.keys():
        cause = f"the driver sets {name} itself; {_SET_BY_THE_DRIVER[name]}"
        yield Finding(("config", "model", "parameters", name), cause)
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", config.model.key_env):
        # The message does not quote the value, because the usual mistake is to put the secret key here.
        cause = "give the name of an environment variable, like HTSM_MODEL_KEY, and keep the key there"
        yield Finding(("config", "model", "key_env"), cause)


def _check_network(config: Config) -> Iterator[Finding]:
    for at, target in enumerate(config.notified):
        place = ("config", "notify") if isinstance(config.notify, str) else ("config", "notify", at)
        if is_web_url(target):
            yield from _check_url(target, place)
        elif not (
            is_address(target) or is_url(target) or (target[:1] == "$" and VARIABLE.fullmatch(target[1:]))
        ):
            hint = "write an ID (USER#dana), a bare name (OPERATOR), a URL, or a variable that holds one ($CHAT_URL)"
            yield Finding(place, f"{shown(target)} is not an address; {hint}")
    if config.url is not None and not re.fullmatch(r"https?://[^\s/?#@]+/?", config.url):
        yield Finding(("config", "url"), "write a host with no path, like https://desk.example.com")
    for url, variable in config.route_tokens.items():
        yield from _check_url(url, ("config", "route_tokens", url))
        if not VARIABLE.fullmatch(variable) or variable.startswith("htsm_"):
            cause = "give the name of an environment variable, like BANK_TOKEN, and keep the token there"
            yield Finding(("config", "route_tokens", url), cause)
    if config.auth:
        yield from _check_url(config.auth.issuer, ("config", "auth", "issuer"))
        if not config.auth.audience.strip():
            yield Finding(
                ("config", "auth", "audience"), "it is empty; give this service's name at the provider"
            )


def _check_url(url: str, path: KeyPath) -> Iterator[Finding]:
    if problem := web_url_problem(url):
        yield Finding(path, problem)


def check_route(text: str, path: KeyPath) -> Iterator[Finding]:
    return _check_url(text, path) if is_url(text) else check_path(text, path)


def _check_surfaces(moved: dict[str, str]) -> Iterator[Finding]:
    taken = {path: name for name, path in SURFACE_PATHS.items() if name not in moved}
    for name, written in moved.items():
        place, path = ("config", "surfaces", name), posixpath.normpath(written.replace("\\", "/")).lower()
        if name not in SURFACES:
            yield Finding(place, f"no such surface; {choose(name, SURFACES)}")
        elif problems := list(check_path(written, place)):
            yield from problems
        elif re.match(r"[/~]|.:|(?:\.\.?|\.git|\.htsm|inbox|rejected)(?:/|$)", path):
            yield Finding(
                place, f"{shown(written)} is no place for it; name a file of the project, from the home"
            )
        elif taken.setdefault(path, name) != name:
            yield Finding(place, f"{shown(written)} is the file of {taken[path]}; give each surface its own")


def _check_map_keys(other_names: dict[str, str]) -> Iterator[Finding]:
    for name, field in other_names.items():
        place = ("config", "map_keys", name)
        if field not in MAP_FIELDS:
            hint = f'write your key first, as in "{field}": "{name}"' if name in MAP_FIELDS else None
            yield Finding(place, f"the map has no {shown(field)}; {hint or choose(field, MAP_FIELDS)}")
        elif name in MAP_FIELDS[2:-1] or name in ("objective", "current_status"):
            yield Finding(place, f"{shown(name)} is one of the map's own keys; name a key of yours")
        elif not re.fullmatch(r"\w[\w -]*(?:\.\w[\w -]*)*", name):
            yield Finding(place, f"{shown(name)} is not a key; write one like mission or status.next")


def _check_amounts(section: Struct, path: KeyPath) -> Iterator[Finding]:
    """Check every duration and whole number in a section and its subsections, found by their types."""
    for key, described in type(section).__annotations__.items():
        annotation = get_args(described)[0]  # The T of Annotated[T, doc(…)].
        value, place = getattr(section, key), (*path, key)
        if isinstance(value, Struct):
            yield from _check_amounts(value, place)
        elif annotation == Duration:
            yield from check_duration(value, place, may_be_zero=key in _MAY_BE_ZERO)
        elif type(value) is int:
            least, most = number_range(".".join(map(str, place[1:])))
            if not least <= value <= most:
                yield Finding(place, f"{shown(value)} is out of range; use {least} to {most:,}")


def check_duration(value: Duration, path: KeyPath, may_be_zero: bool = False) -> Iterator[Finding]:
    try:
        if seconds(value) == 0 and not may_be_zero:
            yield Finding(path, "the duration must be more than zero; write one like 90s or 48h")
    except ValueError:
        cause = f"{shown(value)} is not a duration of up to 100 years; write one like 200ms, 90s, 48h or 7d"
        yield Finding(path, cause)


def check_pattern(text: str, path: KeyPath) -> Iterator[Finding]:
    if "*" in text[:-1]:
        yield Finding(path, f"{shown(text)} has a * before its end; a pattern ends in its one *, like TASK#*")
    elif not re.fullmatch(ADDRESS_PATTERN, text):
        cause = "is not an ID (TASK#4fA92b), a bare name (ENVIRONMENT) or a pattern (TASK#*)"
        yield Finding(path, f"{shown(text)} {cause}; the part before # is in capitals")


def check_path(text: str, path: KeyPath) -> Iterator[Finding]:
    if not text.strip():
        yield Finding(path, "the path is empty; give one, starting from the machine's home")
    elif is_url(text):
        yield Finding(path, "this is a URL; give a path, starting from the machine's home")
    elif text != text.strip(" \xa0"):
        yield Finding(path, f"{shown(text)} begins or ends with a space; remove it")
    elif re.search(r"[\0-\x1f]", text):
        yield Finding(path, f"{shown(text)} holds a control character; write / or \\\\ between folders")
