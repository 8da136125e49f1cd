"""Compacts many traces into a folder that mirrors theirs."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from acmctl.api.batches import Batch
from acmctl.api.compacting import Recipe, tokens_by_kind
from acmctl.api.outputs import Outputs, refuse_overwriting
from acmctl.api.tracefile import read_file
from acmctl.base.errors import AcmError
from acmctl.base.files import read_bytes
from acmctl.batch.discover import LINEAGE, absolute, is_folder, is_json
from acmctl.batch.jobs import JobResult
from acmctl.compaction.originals import is_output
from acmctl.signals.reading import read_trace


@dataclass(frozen=True)
class CompactJob:
    """Compacts one file of a batch, and returns its tokens before and after."""

    root: Path
    folders: Outputs
    recipe: Recipe
    format: str | None
    skip_bad_lines: bool

    def outputs(self, file: Path) -> Outputs:
        """Return the paths of one input file's outputs, which mirror its place under `root`."""
        inner, to = absolute(file).relative_to(self.root), self.folders
        return Outputs(
            to.trace and to.trace / inner,
            to.lineage and to.lineage / f"{inner}{LINEAGE}",
            to.html and to.html / f"{inner}.html",
        )

    def __call__(self, file: Path) -> JobResult[tuple[int, int]]:
        """Compact the file, and return its tokens before and after, with the files to write."""
        given, to, recipe = read_file(file, self.format, self.skip_bad_lines), self.outputs(file), self.recipe
        whole = given.original(as_original=recipe.as_original)
        refuse_overwriting(to.by_option, whole.files)
        assert to.trace
        compaction = recipe.compact(whole)
        writes = {to.trace: recipe.trace(compaction, whole, given, to.trace)}
        _refuse_replacing_an_original(to.trace, writes[to.trace], file)
        before, after = tokens_by_kind(compaction)
        tokens = before.total(), after.total()
        losses = (f"{file}: {loss}" for loss in compaction.losses)
        warnings = [*given.trace.warnings, *losses, *compaction.input_faults]
        return JobResult(tokens, warnings, whole.files, writes | recipe.reports(compaction, whole, to), given.mode)


def compact_many(
    batch: Batch,
    names: Sequence[str],
    recipe: Recipe,
    to: Outputs,
    also_read: Sequence[Path],
    format: str | None,
    skip_bad_lines: bool,
) -> list[tuple[int, int]]:
    """Write each trace's outputs, and return the tokens before and after for each one that was written."""
    if not to.trace:
        raise AcmError("many traces need a folder to go to. Add -o DIR.")
    if "-" in names:
        raise AcmError("stdin has no name to write it under, so it cannot be part of a batch. Name files or folders.")
    for option, folder in to.by_option.items():
        if folder and not is_folder(folder) and (folder.exists() or is_json(folder) or folder.suffix == ".html"):
            raise AcmError(f"{folder}: is a file's name, and in a batch {option} names a folder. Name another.")
    batch.find(names, but=to.trace)
    job = CompactJob(_common_folder(names), to, recipe, format, skip_bad_lines)
    _refuse_overwriting_any(job, list(batch.files), also_read)
    to.trace.mkdir(parents=True, exist_ok=True)  # one error, and not one for each file
    sizes = [tokens for _, tokens in batch.results(job)]
    kept = (output for file in batch.files if file in batch.failures and (output := job.outputs(file).trace))
    batch.warn(f"{output}: is left as it was" for output in kept if os.path.lexists(output))
    return sizes


def _common_folder(names: Sequence[str]) -> Path:
    """Return the deepest folder that holds all the named files and folders."""
    paths = [absolute(Path(name)) for name in names]
    try:
        return Path(os.path.commonpath([path if is_folder(path) else path.parent for path in paths]))
    except ValueError:
        raise AcmError("these traces lie on several drives, so no one tree mirrors them. Take one at a time.") from None


def _refuse_overwriting_any(job: CompactJob, files: list[Path], also_read: Sequence[Path]) -> None:
    """Raise `AcmError` if any file's output would replace an input. It runs before anything is written."""
    sources = {os.path.realpath(file) for file in (*files, *also_read)}
    for file in files:
        for option, output in job.outputs(file).by_option.items():
            if output and os.path.realpath(output) in sources:
                raise AcmError(f"{output}: is an input, which is never overwritten. Name another folder for {option}.")


def _refuse_replacing_an_original(output: Path, new: bytes, file: Path) -> None:
    """Raise `AcmError` if the file at `output` is neither an earlier output nor a copy of the input `file`."""
    if not output.is_file() or (old := read_bytes(output)) == new or read_bytes(file).startswith(old):
        return
    with contextlib.suppress(AcmError):  # what cannot be read as a trace is no output either
        if is_output(read_trace(old, str(output), skip_bad_lines=True).records):
            return
    raise AcmError.at(file, None, f"{output}: is no output of acmctl, so it is not replaced. Move or delete it.")
