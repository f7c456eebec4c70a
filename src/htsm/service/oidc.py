"""Checking the signed tokens of an OpenID Connect provider."""

import threading
import time
from typing import Any

import jwt
import msgspec

from htsm.admin.tokens import check_name
from htsm.environment.config import AuthConfig
from htsm.environment.urls import web_url_problem
from htsm.errors import UsageError
from htsm.runtime import web_requests
from htsm.service.problems import Refused, unauthenticated

_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
"""Only those whose keys may be public."""
_FRESH_FOR, _USABLE_FOR = 300.0, 3600.0
"""Keys are fetched again after the first. While the provider is away, they serve until the second."""
REST = 5.0
"""Between two fetches, so that tokens with made-up keys cannot flood the provider."""
_LEEWAY = 30


def _fetched(url: str) -> dict[str, Any]:
    if problem := web_url_problem(url):
        raise OSError(problem)
    status, content = web_requests.send("GET", url)
    if status != 200:
        raise OSError(f"it answered with HTTP {status}")
    return msgspec.json.decode(content, type=dict[str, Any])


class Provider:
    def __init__(self, config: AuthConfig) -> None:
        self.config = config
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = self._tried_at = float("-inf")
        self._fetching = threading.Lock()
        self._failure = "they are being fetched"

    def _fetch(self) -> None:
        issuer = self.config.issuer
        try:
            described = _fetched(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
            if described.get("issuer") != issuer:
                raise OSError("it calls itself by another name than config.auth.issuer")
            keys = jwt.PyJWKSet.from_dict(_fetched(str(described.get("jwks_uri")))).keys
        except (OSError, ValueError, msgspec.DecodeError, jwt.PyJWTError) as error:
            self._failure = str(error)
        else:
            self._keys = [key for key in keys if key.public_key_use in ("sig", None)]
            self._fetched_at = time.monotonic()
        self._tried_at = time.monotonic()

    def _known(self, id: object) -> jwt.PyJWK | None:
        return next((key for key in self._keys if id in (key.key_id, None)), None)

    def _key(self, id: object) -> jwt.PyJWK:
        is_wanted = not self._known(id) or time.monotonic() - self._fetched_at > _FRESH_FOR
        # Few wait, and not for long, so that a provider that hangs cannot take every thread.
        if is_wanted and self._fetching.acquire(timeout=0 if self._keys else 1):
            try:
                if time.monotonic() - self._tried_at > REST:
                    self._fetch()
            finally:
                self._fetching.release()
        if time.monotonic() - self._fetched_at > _USABLE_FOR:
            why = f"The keys of {self.config.issuer} cannot be had: {self._failure}. Try again shortly."
            raise Refused(503, "provider", why)
        if (key := self._known(id)) is None:
            raise jwt.InvalidTokenError("its provider has no such key")
        return key

    def identify(self, token: str) -> tuple[str, tuple[str, ...]]:
        """The name and the groups of its holder."""
        config = self.config
        try:
            claims = jwt.decode(
                token, self._key(jwt.get_unverified_header(token).get("kid")), _ALGORITHMS,
                audience=config.audience, issuer=config.issuer, leeway=_LEEWAY, options={"require": ["exp"]},
            )  # fmt: skip
            name = claims.get(config.name_claim)
            if not isinstance(name, str):
                raise jwt.MissingRequiredClaimError(config.name_claim)
            if config.name_claim == "email" and claims.get("email_verified") in (False, "false"):
                raise jwt.InvalidTokenError("its address is not verified")
            check_name(name)
        except (jwt.PyJWTError, UsageError, RecursionError) as error:
            raise unauthenticated(
                f"This token is not accepted: {str(error).rstrip('.')}. Sign in again."
            ) from None
        groups = _claim(claims, config.groups_claim)
        groups = groups if isinstance(groups, list) else [groups]
        return name, tuple(group for group in groups if isinstance(group, str))


def _claim(claims: Any, name: str) -> Any:
    """Some providers nest their groups, as in realm_access.roles. Others have dots in a claim's own name."""
    if not isinstance(claims, dict) or name in claims:
        return claims[name] if isinstance(claims, dict) else None
    first, _, rest = name.partition(".")
    return _claim(claims.get(first), rest)
