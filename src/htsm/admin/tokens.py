"""The tokens with which callers of the HTTP service say who they are. The journal keeps only their digests."""

import hashlib
from collections.abc import Sequence
from typing import Literal, get_args

from msgspec import Struct

from htsm.core.inputs import OPERATOR, AddEntry, Request
from htsm.core.registers import Family, Register
from htsm.core.view import View
from htsm.errors import HtsmError, UsageError
from htsm.runtime.runtime import Runtime
from htsm.text import brief
from htsm.wire.ids import is_address

Role = Literal["app", "operator", "sender"]
ROLES: tuple[Role, ...] = get_args(Role)
PREFIX = "htsm_"
_LONGEST_NAME = 100
_RESERVED = ("machine", "model", "rule")


class Token(Struct, frozen=True, array_like=True):
    id: str
    """The start of its digest. It tells apart two tokens with one name, while one replaces the other."""
    name: str
    role: Role
    groups: tuple[str, ...]
    created: float
    expires: float | None


_TOKENS: Family[Token] = Family("token:", Token)
"""By their digests."""
_DIGESTS: Register[tuple[str, ...]] = Register("tokens", tuple[str, ...])


def _digest(secret: str) -> str:
    """A token is 256 random bits, so a quick hash is enough."""
    return hashlib.sha256(secret.encode("utf-8", "replace")).hexdigest()


def check_name(name: str) -> None:
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable() and name == name.strip()):
        raise UsageError(f"A name is one line of up to {_LONGEST_NAME} characters, with no space round it.")
    if name in _RESERVED:
        raise UsageError(f"The journal uses the name {name} for its own steps. Choose another.")


def _all(view: View) -> dict[str, Token]:
    return {digest: token for digest in view.get(_DIGESTS) or () if (token := view.get(_TOKENS(digest)))}


def create(
    runtime: Runtime, name: str, role: Role, groups: Sequence[str] = (), lasts: float | None = None
) -> str:
    """Gives the token, which can never be shown again."""
    for each in (name, *groups):
        check_name(each)
    if role == "sender" and not is_address(name):
        raise UsageError(f"A sender's name is the ID that it sends as, like MACHINE#bank01, and not {name}.")
    secret = PREFIX + runtime.entropy(32).hex()
    digest, now = _digest(secret), runtime.now()
    token = Token(digest[:8], name, role, tuple(groups), now, None if lasts is None else now + lasts)
    with runtime.batch(), runtime.journal.write() as transaction:
        registers = _TOKENS(digest).to(token) | _DIGESTS.to((*(transaction.get(_DIGESTS) or ()), digest))
        text = f"Made the token {token.id} for {name}, with the role {role}."
        runtime.submit(Request(OPERATOR, AddEntry("token", text, registers)))
    return secret


def listed(runtime: Runtime) -> list[Token]:
    with runtime.journal.read() as view:
        return list(_all(view).values())


def revoke(runtime: Runtime, which: str) -> str:
    """End the token with this id, or all that have this name. Gives what to tell the operator."""
    with runtime.batch(), runtime.journal.write() as transaction:
        tokens = _all(transaction)
        ended = {digest: token for digest, token in tokens.items() if which in (token.id, token.name)}
        if not ended:
            raise HtsmError(
                f"No token has the name or id {brief(which, 100)}. See htsm token list.", "no_token"
            )
        registers = _DIGESTS.to(tuple(digest for digest in tokens if digest not in ended))
        for digest in ended:
            registers |= _TOKENS(digest).to(None)
        text = " ".join(f"Revoked the token {token.id} of {token.name}." for token in ended.values())
        runtime.submit(Request(OPERATOR, AddEntry("token", text, registers)))
    return text


def find(runtime: Runtime, secret: str) -> Token | None:
    """It may have expired. A revocation on any replica counts at once."""
    with runtime.journal.read() as view:
        return view.get(_TOKENS(_digest(secret)))
