"""Each extra brings every package that its part of htsm imports, whatever else is installed here."""

import ast
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
ENTRANCES = {
    "langchain": "htsm.integrations.langchain",
    "pydantic-ai": "htsm.integrations.pydantic_ai",
    "openai-agents": "htsm.integrations.openai_agents",
    "mcp": "htsm.proxy.relay",
}


def installed_by(requirements):
    found, wanted = set(), [(Requirement(each), "") for each in requirements]
    while wanted:
        requirement, asked_as = wanted.pop()
        name = canonicalize_name(requirement.name)
        if requirement.marker and not requirement.marker.evaluate({"extra": asked_as}):
            continue
        for extra in {"", *requirement.extras} - {extra for each, extra in found if each == name}:
            found.add((name, extra))
            wanted += [(Requirement(each), extra) for each in metadata.requires(name) or ()]
    return {name for name, _ in found}


def imported_by(module, seen):
    """The outside packages that importing one of htsm's modules imports at once."""
    base = ROOT.joinpath("src", *module.split("."))
    path = next((each for each in (base.with_suffix(".py"), base / "__init__.py") if each.exists()), None)
    if path is None or module in seen:
        return set()
    seen.add(module)
    names = []
    for node in ast.parse(path.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.Import):
            names += [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [node.module, *(f"{node.module}.{each.name}" for each in node.names)]
    outside = {name.partition(".")[0] for name in names} - {"htsm", *sys.stdlib_module_names}
    return outside.union(*(imported_by(name, seen) for name in names if name.startswith("htsm.")))


@pytest.mark.parametrize("extra", ENTRANCES)
def test_an_extra_alone_is_enough_to_import_its_part(extra):
    installed = installed_by([*PROJECT["dependencies"], *PROJECT["optional-dependencies"][extra]])
    owners, imported = metadata.packages_distributions(), imported_by(ENTRANCES[extra], set())
    assert "jsonschema" in imported
    assert [name for name in imported if installed.isdisjoint(map(canonicalize_name, owners[name]))] == []
