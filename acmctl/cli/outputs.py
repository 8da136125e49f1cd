"""Keeps the files that a command writes apart from its inputs and from each other."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.base.files import same_file


def refuse_overwriting(outputs: Mapping[str, Path | None], sources: Sequence[Path]) -> None:
    """`outputs` holds the file that each option names."""
    named = {option: file for option, file in outputs.items() if file}
    for file in named.values():
        if any(same_file(file, source) for source in sources):
            raise AcmError(
                f"{file}: is the input or part of its original, which is never overwritten. Name another file."
            )
    for one, other in combinations(named, 2):
        if same_file(named[one], named[other]):
            raise AcmError(f"{named[other]}: is named by both {one} and {other}. Give each its own file.")
