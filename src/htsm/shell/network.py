"""Which commands reach another computer."""

import re

_ALWAYS = re.compile(
    r"ssh|scp|sftp|ftp|telnet|nc|ncat|netcat|socat|dig|nslookup|host|ping|gh|glab|aws|gcloud|gsutil|az|kubectl"
    r"|rclone|mail|sendmail|twine"
)
_BY_ADDRESS = ("curl", "wget", "http", "https", "xh")
_SUBCOMMANDS = {
    "git": ("push", "fetch", "pull", "clone", "ls-remote"),
    "docker": ("push", "pull", "login"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "cargo", "uv", "poetry"), ("publish",)),
}
_LOCAL = re.compile(r"(?:\w+://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?::\d+)?(?:[/?]|$)")


def reaches_network(words: list[str]) -> bool:
    name, rest = words[0], words[1:]
    if rest in (["--version"], ["--help"]):
        return False
    if name in _BY_ADDRESS:
        addresses = [word for word in rest if re.match(r"\w+://", word) or _LOCAL.match(word)]
        return not (addresses and all(map(_LOCAL.match, addresses)))
    if name == "rsync":
        return any(re.match(r"[^/-][^/]+:", word) for word in rest)
    return bool(_ALWAYS.fullmatch(name)) or "".join(rest[:1]) in _SUBCOMMANDS.get(name, ())
