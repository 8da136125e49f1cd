"""Fuzzes acmctl's readers with atheris. Whatever the input, only `AcmError` may come of it.

python scripts/fuzz.py trace|ingest|policy|check|ledger [CORPUS_FOLDER | CRASH_FILE] [libFuzzer flags]
"""

import contextlib
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

if __name__ == "__main__":
    import atheris

    sys.path[0] = str(Path(__file__).resolve().parent.parent)  # for `scripts` and `tests`
    atheris.instrument_imports(include=["acmctl"]).__enter__()  # never left, since acmctl imports much of itself late

from acmctl import AcmError, Ledger
from acmctl.base.tokens import tokenizer_for
from acmctl.check.checkfile import run_check_file
from acmctl.compaction.engine import compact_trace
from acmctl.compaction.originals import find_original
from acmctl.compaction.output import header_for, trace_file
from acmctl.compaction.planning.settings import Settings
from acmctl.compaction.verify import verify
from acmctl.policy import Policy, load_policy
from acmctl.policy.explain import yaml_lines
from acmctl.signals.reading import read_trace
from acmctl.trace.containers import find_episodes
from acmctl.trace.reader import detect_format
from acmctl.trace.source import parse
from scripts import fuzz_seeds as seeds
from scripts.fuzz_mutator import Inputs, Mutator
from scripts.fuzz_seeds import LEDGER, SAMPLES, SMALL


def _saved(path: Path, data: bytes) -> Path:
    path.write_bytes(data)
    return path


@contextlib.contextmanager
def _never_refused(what: str) -> Iterator[None]:
    """For reading what acmctl itself wrote, where not even `AcmError` is allowed."""
    try:
        yield
    except AcmError as error:
        raise AssertionError(f"{what} is refused: {error}") from error


def _compact(file: Path, policy: Policy, stable: bool) -> None:
    try:
        trace = read_trace(file.read_bytes(), str(file))
    except AcmError:  # a named format reads what is refused otherwise, and the promises hold there too
        nearest = detect_format(find_episodes(parse(file.read_bytes(), str(file)).values), str(file))
        trace = read_trace(file.read_bytes(), str(file), nearest.name)
    original = find_original(trace, file)
    compaction = compact_trace(original.trace, Settings(300, policy.compact, tokenizer_for(), stable))
    output = _saved(file.with_name("out"), trace_file(compaction, header_for(compaction, original, file.parent)))
    with _never_refused("the output"):
        findings = verify(read_trace(output.read_bytes(), str(output)), output).findings
    assert not findings, findings


def try_trace(data: bytes, folder: Path) -> None:
    _compact(_saved(folder / "trace", data), load_policy("default"), stable=len(data) % 4 == 0)


def try_ingest(data: bytes, folder: Path) -> None:
    ledger = Ledger(folder / "ledger.jsonl", "default")
    ledger.ingest(data)
    with _never_refused("an export"):
        if exported := ledger.export():
            Ledger(folder / "copy.jsonl", "default").ingest(exported.encode())


def try_policy(data: bytes, folder: Path) -> None:
    policy = load_policy(_saved(folder / "policy.yaml", _without_paths(data)))
    shown = _saved(folder / "shown.yaml", "\n".join(yaml_lines(policy.tree)).encode())
    with _never_refused("what `policy show` prints"):
        assert load_policy(shown).tree.data == policy.tree.data
    ledger = Ledger(shutil.copy(LEDGER, folder), policy)
    ledger.ingest(SMALL)
    ledger.audit()
    if not policy.memory.retrieval.model:
        ledger.retrieve("default branch", explain=True)
    _compact(Path(shutil.copy(SMALL, folder)), policy, stable=len(data) % 4 == 0)


def try_check(data: bytes, folder: Path) -> None:
    for file in (*SAMPLES.glob("checks/*.jsonl"), *SAMPLES.glob("memory/*")):
        shutil.copy(file, folder)
    run_check_file(_saved(folder / "one.check.yaml", _without_paths(data)))


def try_ledger(data: bytes, folder: Path) -> None:
    """Once repaired, a ledger must serve every verb."""
    ledger = Ledger(_saved(folder / "ledger.jsonl", data), "default")
    with contextlib.suppress(AcmError):
        ledger.list("all")
    ledger.repair()
    with _never_refused("a repaired ledger"):
        entries = ledger.list("all")
        ledger.retrieve("deploy branch", explain=True, hops=1)
        ledger.audit()
        ledger.export()
        ledger.add("fuzz.key", "a value")
    for entry in entries[:1]:
        for verb in (ledger.history, ledger.revoke, ledger.restore, ledger.purge):
            with contextlib.suppress(AcmError):
                verb(entry.id)
    assert not ledger.repair(dry_run=True).losses


def _without_paths(data: bytes) -> bytes:
    """So that the files that it names lie in its own folder."""
    return re.sub(rb"(?<!\w)/", b"", data.replace(b"../memory/", b""))


class Target(NamedTuple):
    attempt: Callable[[bytes, Path], None]
    inputs: Inputs

    def run(self, data: bytes) -> None:
        with (
            tempfile.TemporaryDirectory() as folder,
            warnings.catch_warnings(action="ignore"),
            contextlib.suppress(AcmError),
        ):
            self.attempt(data, Path(folder))


TARGETS = {
    "trace": Target(try_trace, Inputs(seeds.trace_seeds, seeds.from_lines, seeds.as_lines)),
    "ingest": Target(try_ingest, Inputs(seeds.ingest_seeds, seeds.from_lines, seeds.as_lines)),
    "policy": Target(try_policy, Inputs(seeds.policy_seeds, seeds.from_yaml, seeds.as_yaml)),
    "check": Target(try_check, Inputs(seeds.check_seeds, seeds.from_yaml, seeds.as_yaml)),
    "ledger": Target(try_ledger, Inputs(seeds.ledger_seeds, seeds.from_lines, seeds.as_ledger)),
}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    os.environ.update(ACMCTL_USER="fuzz", HF_HUB_OFFLINE="1")
    name, *arguments = sys.argv[1:]
    target, corpus = TARGETS[name], Path(tempfile.gettempdir(), f"acmctl-fuzz-{name}")
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(target.inputs.seeds()):
        _saved(corpus / f"seed-{number}", seed)
    arguments += [str(corpus)] if all(argument.startswith("-") for argument in arguments) else []
    flags = ["-timeout=10", "-max_len=40000", "-len_control=0", f"-artifact_prefix={corpus}-", *arguments]
    mutator = Mutator(target.inputs, lambda data, most: atheris.Mutate(data, most))  # `Fuzz` replaces that function
    atheris.Setup([sys.argv[0], *flags], target.run, custom_mutator=mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
