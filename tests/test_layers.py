"""The shape of the code, as docs/architecture.md describes it."""

import ast
import re
from importlib.util import resolve_name

import pytest

from tests.conftest import ROOT

LAYERS = [
    {"__main__"},
    {"cli"},
    {"live"},
    {"__init__"},
    {"check"},
    {"api"},
    {"ingest"},
    {"history"},
    {"handoff", "analysis"},
    {"compaction", "memory"},
    {"scanning"},
    {"signals"},
    {"trace", "batch"},
    {"policy"},
    {"base"},
]
"""From the top. Those in one layer do not import each other."""
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text("utf-8")
    for path in (ROOT / "acmctl").rglob("*.py")
}
NEVER_IMPORTS = {
    "acmctl.compaction.planning": ("acmctl.trace.formats", "acmctl.trace.captures", "acmctl.trace.containers"),
    "acmctl.compaction.incremental": ("acmctl.trace.formats",),
    "acmctl.compaction.verify": ("acmctl.compaction.planning", "acmctl.compaction.engine"),
    "acmctl.memory.state": ("acmctl.memory.storage", "acmctl.base.files", "acmctl.base.times.now"),
    "acmctl.signals": ("acmctl.trace.formats",),
}
COMMANDS_MAY_IMPORT = {"cli", "live", "__init__", "check", "api", "base"}
HARNESS_WORDS = re.compile(r"(?i)claude|codex|anthropic|openai|gemini|<[a-z]+[-_]|Chunk ID|\.value\[|record\.value")


def imports(module, source):
    package = module.rpartition(".")[0]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def upward_imports(module, source):
    own = module.split(".")[1]
    for name in imports(module, source):
        top, part, *_ = [*name.split("."), "__init__"]
        if top == "acmctl" and part != own and DEPTH.get(part, DEPTH["__init__"]) <= DEPTH[own]:
            yield f"{module} imports {name}"


def imports_below_api(module, source):
    parts = {name.split(".")[1] for name in imports(module, source) if name.startswith("acmctl.")}
    return (parts & set(DEPTH)) - COMMANDS_MAY_IMPORT


def below(package):
    modules = {module: source for module, source in SOURCES.items() if module.startswith(package)}
    assert modules
    return modules.items()


def test_imports_run_downward():
    assert {module.split(".")[1] for module in SOURCES} <= set(DEPTH), "give the new module a place in LAYERS"
    assert [fault for module, source in SOURCES.items() for fault in upward_imports(module, source)] == []


@pytest.mark.parametrize(
    "source",
    ["import acmctl.cli", "from acmctl import Compactor", "from ..memory import ledger", "def f(): import acmctl.api"],
)
def test_an_upward_or_sideways_import_is_caught(source):
    assert list(upward_imports("acmctl.compaction.engine", source))


def test_commands_import_nothing_below_the_api():
    assert [module for module, source in below("acmctl.cli") if imports_below_api(module, source)] == []


@pytest.mark.parametrize(
    "source", ["from acmctl import policy", "def f(): from ..trace.sessions import client_folders"]
)
def test_a_command_that_reaches_below_the_api_is_caught(source):
    assert imports_below_api("acmctl.cli.show", source)


@pytest.mark.parametrize("package", NEVER_IMPORTS)
def test_a_part_knows_only_what_it_should(package):
    names = [(module, name) for module, source in below(package) for name in imports(module, source)]
    assert [(module, name) for module, name in names if name.startswith(NEVER_IMPORTS[package])] == []


def test_the_planner_knows_no_harness_and_reads_no_record():
    planning = below("acmctl.compaction.planning")
    assert [(module, word) for module, source in planning for word in HARNESS_WORDS.findall(source)] == []
