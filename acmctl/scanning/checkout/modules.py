"""Finds dotted module names in memory, such as `shop.tax.rates`, whose file or folder is gone."""

import posixpath
import re
from collections.abc import Iterator

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.removed_paths import first_existing_when_written, trace_removal
from acmctl.scanning.checkout.scanned_line import ScannedLine
from acmctl.scanning.checkout.tree import CheckoutTree, PathSet

_MODULE = re.compile(r"(?<![\w./-])[a-z_]\w+(?:\.[A-Za-z_]\w*)+(?![\w/-])")
_MODULE_SUFFIXES = ("", ".py", ".pyi", ".pyx", ".java", ".kt", ".scala")


def stale_modules(line: ScannedLine, checkout: CheckoutTree) -> Iterator[Finding]:
    """Yield an error for each dotted module name in the line whose file or folder has since been removed."""
    for written in dict.fromkeys(name for code in line.code_spans for name in _MODULE.findall(code)):
        parts = written.split(".")
        if not checkout.paths.ending_with(parts[0]):
            continue
        # The first part that is no file or folder is either gone or a member of the module before it.
        stems = ("/".join(parts[:depth]) for depth in range(2, len(parts) + 1))
        stem = next((stem for stem in stems if not _module_paths(stem, checkout.paths)), "")
        candidates = _module_paths(stem, checkout.removed) if stem else []
        if not candidates or line.calls_past_or_banned(written):
            continue
        old = first_existing_when_written(line, written, candidates, checkout)
        if not old or _is_named_by_its_package(old, checkout) or checkout.ignores(old):
            continue
        # `options.cache` is more often a member of a variable than a folder.
        is_surely_a_module = stem.count("/") > 1 or old.endswith(".py") or f"{old}/__init__.py" in checkout.removed
        if is_surely_a_module and (removal := checkout.history.removal(old)) and line.is_outdated_by(removal):
            module, (evidence, _) = stem.replace("/", "."), trace_removal(old, checkout)
            yield line.error("missing", module, f"the module {module} is gone", evidence, removal)


def _is_named_by_its_package(path: str, checkout: CheckoutTree) -> bool:
    """Return True if the Python package above a removed module still has its name, so that an import may work."""
    package, name = posixpath.split(posixpath.splitext(path)[0])
    source = checkout.text(f"{package}/__init__.py") + checkout.text(f"{package}.py")
    return bool(re.search(rf"\b{re.escape(name)}\b", source))


def _module_paths(stem: str, paths: PathSet) -> list[str]:
    """Return the paths that could hold a module, given its name with slashes for dots, such as `shop/tax`."""
    return [path for end in _MODULE_SUFFIXES for path in paths.ending_with(stem + end)]
