"""Optional parts of htsm, and what to say when one is not installed."""

import sys
from importlib.util import find_spec
from typing import Literal

from htsm.errors import HtsmError

_MODULES = {
    "model": ("openai",),
    "mcp": ("mcp",),
    "nats": ("nats",),
    "web": ("starlette", "uvicorn", "jwt", "prometheus_client", "jsonschema"),
    "langchain": ("langchain", "langgraph"),
    "pydantic-ai": ("pydantic_ai",),
    "openai-agents": ("agents",),
}


def require(
    extra: Literal["model", "mcp", "nats", "web", "langchain", "pydantic-ai", "openai-agents"],
) -> None:
    """Raise unless the extra's packages are there. It imports none of them."""
    if missing := [module for module in _MODULES[extra] if find_spec(module) is None]:
        raise HtsmError(
            f"This needs the {extra} extra, and {' and '.join(missing)} cannot be found. "
            f'Install htsm again with it. In a clone, that is: {sys.executable} -m pip install ".[{extra}]"',
            "missing_extra",
        )
