"""Checks what memory says about a checkout against its files and its history. No code of the checkout is run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.dependencies import dropped_dependencies
from acmctl.scanning.checkout.flags_and_commands import stale_flags_and_commands
from acmctl.scanning.checkout.globs import dead_globs
from acmctl.scanning.checkout.links import dead_links
from acmctl.scanning.checkout.manifests import Manifests
from acmctl.scanning.checkout.paths import stale_paths
from acmctl.scanning.checkout.scanned_line import ScannedLine, scanned_lines
from acmctl.scanning.checkout.subcommands import stale_subcommands
from acmctl.scanning.checkout.symbols import stale_symbols
from acmctl.scanning.checkout.tasks import stale_tasks
from acmctl.scanning.checkout.toolchain import outdated_tools
from acmctl.scanning.checkout.tree import CheckoutTree
from acmctl.scanning.checkout.versions import stale_versions
from acmctl.scanning.memories import MemoryFile

__all__ = ["CheckoutTree", "ScannedLine", "find_stale", "missing_names"]


def find_stale(files: Sequence[MemoryFile], checkout: CheckoutTree) -> list[Finding]:
    """Run every check for stale names and versions on the files, and return the findings by file and line."""
    lines = [line for file in files for line in scanned_lines(file, checkout)]
    manifests = Manifests(checkout)
    checks = [
        dead_links(files, checkout),
        stale_paths(lines, checkout),
        stale_tasks(lines, checkout),
        stale_symbols(lines, checkout),
        stale_flags_and_commands(lines, checkout),
        stale_subcommands(lines, manifests),
        stale_versions(lines, manifests),
        outdated_tools(lines, manifests),
        dropped_dependencies(lines, manifests),
        dead_globs(files, checkout),
    ]
    with ThreadPoolExecutor(4) as pool:  # the checks spend most of their time waiting for git
        found: list[Finding] = list(chain.from_iterable(pool.map(list, checks)))
    return sorted(_without_repeats(found), key=lambda finding: (finding.file, finding.line))


def missing_names(lines: Sequence[ScannedLine], checkout: CheckoutTree) -> list[Finding]:
    """Return a finding for each path, task and identifier that the lines name and the checkout lacks."""
    return [*stale_paths(lines, checkout), *stale_tasks(lines, checkout), *stale_symbols(lines, checkout)]


def _without_repeats(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Yield the findings, but only one for each name in a line.

    A name that is the end of an earlier path counts as a repeat, since a link's text often repeats its target. Such a
    finding is kept if it has a replacement.
    """
    reported: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
    for finding in findings:
        name, names = f"/{(finding.subject or '').strip('/')}", reported[finding.file, finding.line]
        if name not in names and (finding.replacement or not any(longer.endswith(name) for longer in names)):
            names.append(name)
            yield finding
