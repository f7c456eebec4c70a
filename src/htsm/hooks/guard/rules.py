"""The entries of `tools` that `htsm init --guard` writes. From then on they are the user's to change."""

from typing import Any

_SECRET = (
    "'/([.]env([.][^/]*)?|[^/]+[.](env|pem|key|p12|pfx)|id_(rsa|dsa|ecdsa|ed25519)|credentials[.]json)$'"
    " + '|/[.](ssh|aws|gnupg|netrc|pypirc|git-credentials)(/|$)'"
)
_PUBLIC = "'([.](example|sample|template|dist|pub)|/known_hosts)$'"
_KINDS = {"secret": _SECRET, "public": _PUBLIC}


def _secrets_in(paths: str) -> str:
    return f"{paths}.filter(p, string(p).matches(secret) && !string(p).matches(public))"


_WRITING_LETS = _KINDS | {
    "secrets_written": f"{_secrets_in('paths')}.map(p, string(p)).join(', ')",
    "outside": "paths.filter(p, !agent.folders.exists(f, p.under(f))).map(p, string(p)).join(', ')",
}
_WRITING_RULES = {
    "secrets": {
        "if": "secrets_written == ''",
        "else": "Files of secrets are not written: {secrets_written}. Tell the user what to put there.",
    },
    "outside": {"if": "outside == ''", "asks": True, "else": "This writes outside the project: {outside}."},
    "itself": {
        "if": "agent.own_files == [] && !agent.operates",
        "else": "Only the user changes htsm's rules, records and hooks, or runs htsm as the operator. "
        "Use the htsm tools, or htsm --role model.",
    },
}
_LEAK = "A file of secrets has been read in this session, and this call may reach the network."
_NETWORK = {"rules": {"network": {"if": "!marked('secret')", "asks": True, "else": _LEAK}}}
_CHANGES_CODE = " || ".join(
    [
        "paths.exists(p, p.under('.'))",
        *(f"runs('git {it}')" for it in ("pull", "merge", "rebase", "cherry-pick")),
    ]
)

ENTRIES: dict[str, dict[str, Any]] = {
    "@shell": {
        "let": _WRITING_LETS
        | {
            "secrets_read": _secrets_in("agent.reads"),
            "changes_code": _CHANGES_CODE,
            "unproven": "checks.filter(name, changes_code || !checks[name].current).join(', ')",
            "unknown": "packages.filter(name, !(name in agent.listed || said(name))).join(', ')",
        },
        "rules": {
            "proof": {
                "if": "!runs('git push') || unproven == ''",
                "else": "A push needs every check to have passed on exactly this code. Call the htsm tool verify "
                "for {unproven}. Then push, in a line that changes no file.",
            },
            "packages": {
                "if": "unknown == ''",
                "asks": True,
                "else": "Neither the project nor the user has named this package, so it may be invented: {unknown}.",
            },
            **_WRITING_RULES,
            "network": {
                "if": "!agent.network || (secrets_read == [] && !marked('secret'))",
                "asks": True,
                "else": _LEAK,
            },
            "force": {
                "if": "!runs('git push --force')",
                "asks": True,
                "else": "This push can destroy commits.",
            },
            "opaque": {
                "if": "!opaque",
                "asks": True,
                "else": "What this line runs cannot be told beforehand.",
            },
        },
        "marks_if": {"secret": "secrets_read.exists(p, p.exists)"},
    },
    "@edit": {
        "let": _WRITING_LETS,
        "rules": _WRITING_RULES,
        "secret": ["content", "old_string", "new_string", "new_source", "edits", "command"],
    },
    "@read": {
        "reads": True,
        "let": _KINDS,
        "marks_if": {"secret": f"{_secrets_in('paths')}.exists(p, p.exists)"},
    },
    "@web": {"reads": True, **_NETWORK},
    "mcp__*": _NETWORK,
}
