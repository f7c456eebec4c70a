"""Who a request's token stands for."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from htsm.admin import tokens
from htsm.api.machine import Machine
from htsm.commands.context import R
from htsm.commands.spec import Command
from htsm.commands.table import spec_of
from htsm.core.inputs import Author
from htsm.runtime.runtime import Runtime
from htsm.service.oidc import Provider
from htsm.service.problems import unauthenticated


class Caller(NamedTuple):
    name: str
    roles: frozenset[str]
    groups: tuple[str, ...] = ()


NOBODY = Caller("", frozenset())


class Callers:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._provider: Provider | None = None

    def identify(self, authorization: str) -> Caller:
        """From the header. It may wait for the journal, or for the provider's keys."""
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer" or not (secret := secret.strip()):
            raise unauthenticated(
                "This needs the header `Authorization: Bearer TOKEN`. See htsm token create."
            )
        if not secret.startswith(tokens.PREFIX) and (config := self._runtime.environment.config.auth):
            if (provider := self._provider) is None or provider.config != config:
                provider = self._provider = Provider(config)
            name, groups = provider.identify(secret)
            roles = (role for role, allowed in config.roles.items() if not set(allowed).isdisjoint(groups))
            return Caller(name, frozenset(roles), groups)
        token = tokens.find(self._runtime, secret)
        if token is None:
            raise unauthenticated(
                "This token is unknown here, or has been revoked. Ask the operator for another."
            )
        if token.expires is not None and self._runtime.now() >= token.expires:
            raise unauthenticated("This token has expired. Ask the operator for another.")
        return Caller(token.name, frozenset([token.role]), token.groups)


class AsOperator(Machine):
    """The machine under a caller's name. Whatever name a command gives as `by`, the caller's is recorded."""

    def __init__(self, runtime: Runtime, caller: Caller) -> None:
        super().__init__(runtime)
        self._context = replace(self._context, author=Author(caller.name, "operator"))

    def run(self, command: Command[R]) -> R:
        signed: dict[str, Any] = {"by": self._context.author.name}
        # In /log, `by` chooses whose entries are shown.
        decides = "by" in command.__struct_fields__ and not spec_of(command).read_only
        return super().run(replace(command, **signed) if decides else command)
