"""Which MCP server is behind the proxy."""

from typing import NamedTuple
from urllib.parse import urlsplit


class Upstream(NamedTuple):
    command: list[str]
    url: str | None
    headers: dict[str, str]

    def __str__(self) -> str:
        """Its arguments and the rest of its URL may hold a key."""
        return f"at {urlsplit(self.url).netloc.rpartition('@')[2]}" if self.url else self.command[0]
