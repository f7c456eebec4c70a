"""The rules of docs/reference/architecture.md that the layer check cannot state."""

import ast
import graphlib
import re

import grimp
import pytest

from tests.support import ROOT

SOURCE = ROOT / "src/htsm"
PACKAGES = sorted(path.parent for path in SOURCE.glob("*/**/__init__.py"))
BELOW_COMMANDS = ("journal", "runtime", "gate", "admin", "recordings")


def test_no_modules_import_each_other_even_inside_functions():
    graph = grimp.build_graph("htsm", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # The package's own name imports the public ones lazily, and holds only the version besides.
    imports["htsm"] = set()
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 200


def test_commands_and_front_ends_reach_the_journal_only_through_the_view():
    reaching = []
    for path in SOURCE.rglob("*.py"):
        if path.relative_to(SOURCE).parts[0] not in BELOW_COMMANDS:
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                module = node.module if isinstance(node, ast.ImportFrom) else ""
                imported = module.startswith("htsm.journal") and module != "htsm.journal.entry"
                if imported or (isinstance(node, ast.Attribute) and node.attr == "journal"):
                    reaching.append(f"{path.name}:{node.lineno}")
    assert reaching == []


@pytest.mark.parametrize("package", PACKAGES, ids=lambda path: path.relative_to(SOURCE).as_posix())
def test_a_package_names_its_modules_and_says_where_to_start(package):
    text = ast.get_docstring(ast.parse((package / "__init__.py").read_text(encoding="utf-8")))
    modules = [path.stem for path in package.glob("[!_]*.py")]
    modules += [path.parent.name for path in package.glob("*/__init__.py")]
    assert "Start" in text and [name for name in modules if not re.search(rf"\b{name}\b", text)] == []


def test_each_package_has_a_folder_of_tests():
    packages = [package.name for package in PACKAGES if package.parent == SOURCE]
    assert [name for name in packages if not any((ROOT / "tests" / name).rglob("test_*.py"))] == []
