"""Keeps the files that a command writes apart from its inputs and from each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.base.files import same_file


@dataclass(frozen=True)
class Outputs:
    """Where `compact` writes: files for one trace, and folders for a batch."""

    trace: Path | None
    lineage: Path | None
    html: Path | None

    @property
    def by_option(self) -> dict[str, Path | None]:
        """Return each path under the command-line option that names it."""
        return {"-o": self.trace, "--lineage": self.lineage, "--html": self.html}


def refuse_overwriting(outputs: Mapping[str, Path | None], sources: Sequence[Path]) -> None:
    """Raise if an output is a source or another output. `outputs` holds the file that each option names."""
    named = {option: file for option, file in outputs.items() if file}
    for file in named.values():
        if any(same_file(file, source) for source in sources):
            raise AcmError.at(
                file, None, "is the input or part of its original, which is never overwritten. Name another file."
            )
    for one, other in combinations(named, 2):
        if same_file(named[one], named[other]):
            raise AcmError(f"{named[other]}: is named by both {one} and {other}. Give each its own file.")
