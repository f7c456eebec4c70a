"""How large each surface may grow before it is reported."""

from htsm.continuity.surface import Layout

BUDGETS = {"map": 6000, "scratch": 4000, "evidence": 200_000, "plan": 8000, "system": 12_000, "handoff": 8000}
"""In bytes. `config.surface_budgets` overrides them."""


def excess(layout: Layout, surface: str) -> str | None:
    """A sentence, if the surface is over its budget."""
    name, budget = layout.paths[surface], layout.config.surface_budgets.get(surface, BUDGETS[surface])
    size = (layout.home / name).stat().st_size if (layout.home / name).is_file() else 0
    return f"{name} is {size:,} bytes, over its size budget of {budget:,}" if size > budget else None
