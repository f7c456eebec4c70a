"""Which host has which machine. Of several hosts that claim one identity, the earliest keeps it."""

from typing import NamedTuple

from htsm.text import brief


class HostClaim(NamedTuple):
    position: int
    """In the stream."""
    at: float
    home: str
    """The machine's folder. Empty once the claim is withdrawn."""


class Directory:
    def __init__(self) -> None:
        self.claims: dict[str, dict[str, HostClaim]] = {}
        """By machine, then by host."""

    def note(self, id: str, host: str, position: int, at: float, payload: bytes) -> None:
        self.claims.setdefault(id, {})[host] = HostClaim(
            position, at, payload[:4096].decode(errors="replace")
        )

    def is_claimed(self, id: str, host: str) -> bool:
        claim = self.claims.get(id, {}).get(host)
        return bool(claim and claim.home)

    def holder(self, id: str) -> str | None:
        live = [(claim.position, host) for host, claim in self.claims.get(id, {}).items() if claim.home]
        return min(live)[1] if live else None

    def vouches(self, id: str, host: str, at: float) -> bool:
        """Whether a host could speak for a machine at that time. The machine may have moved or gone since."""
        claims, holder = self.claims.get(id, {}), self.holder(id)
        if host == holder:
            return True
        if host not in claims or (holder and claims[holder].at <= at):
            return False
        return bool(claims[host].home) or at <= claims[host].at

    def conflict(self, id: str, host: str) -> str | None:
        """A message for the operator if this host claims a machine that another host claimed first."""
        holder = self.holder(id)
        if holder is None or holder == host or not self.is_claimed(id, host):
            return None
        first, second = (brief(self.claims[id][each].home, 300) for each in (holder, host))
        return (
            f"Two machines have the identity {id}: {first} on host {holder}, and {second} on host {host}. "
            "Other hosts know only the first. Remove one; if its host is gone for good, run htsm mesh "
            f"--once --return-after 0 --host {holder} on an empty folder."
        )
