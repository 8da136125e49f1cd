"""Imports run downward only."""

import ast
from importlib.util import resolve_name

import pytest

from tests.conftest import ROOT

LAYERS = [
    {"__main__"},
    {"cli"},
    {"live"},
    {"check"},
    {"__init__"},
    {"api"},
    {"ingest"},
    {"handoff", "analysis"},
    {"compaction", "memory"},
    {"scan"},
    {"signals"},
    {"trace", "batch"},
    {"policy"},
    {"base"},
]
"""From the top. Those in one layer do not import each other."""
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def upward_imports(module, source):
    own, package = module.split(".")[1], module.rpartition(".")[0]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in names:
            top, part, *_ = [*name.split("."), "__init__"]
            if (
                top == "acmctl"
                and part not in (own, "__version__")
                and DEPTH.get(part, DEPTH["__init__"]) <= DEPTH[own]
            ):
                yield f"{module}:{node.lineno} imports {name}"


def test_imports_run_downward():
    sources = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text("utf-8")
        for path in (ROOT / "acmctl").rglob("*.py")
    }
    assert {module.split(".")[1] for module in sources} <= set(DEPTH), "give the new module a place in LAYERS"
    assert [fault for module, source in sources.items() for fault in upward_imports(module, source)] == []


@pytest.mark.parametrize(
    "source",
    ["import acmctl.cli", "from acmctl import Compactor", "from ..memory import ledger", "def f(): import acmctl.api"],
)
def test_an_upward_or_sideways_import_is_caught(source):
    assert list(upward_imports("acmctl.compaction.engine", source))
