"""Fuzzes acmctl's readers with atheris. Whatever the input, only `AcmError` may come of it.

python scripts/fuzz.py trace|ingest|policy|check|ledger [CORPUS_FOLDER | CRASH_FILE] [libFuzzer flags]
"""

import contextlib
import json
import os
import random
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "sample_traces"
LEDGER = ROOT / "tests/memory/ledger-v1.jsonl"
SMALL = SAMPLES / "checks/renamed-branch.jsonl"

if __name__ == "__main__":
    import atheris

    sys.path.insert(0, str(ROOT))  # for the tests' builders
    atheris.instrument_imports(include=["acmctl"]).__enter__()  # never left, since acmctl imports much of itself late

from acmctl import AcmError, Ledger  # noqa: E402
from acmctl.check.checkfile import run_check_file  # noqa: E402
from acmctl.compaction.engine import compact_trace  # noqa: E402
from acmctl.compaction.originals import find_original  # noqa: E402
from acmctl.compaction.output import header_for, trace_file  # noqa: E402
from acmctl.compaction.planner import Settings  # noqa: E402
from acmctl.compaction.verify import verify  # noqa: E402
from acmctl.memory.events import checksum  # noqa: E402
from acmctl.policy import Policy, load_policy  # noqa: E402
from acmctl.policy.explain import yaml_lines  # noqa: E402
from acmctl.tokens import tokenizer_for  # noqa: E402
from acmctl.trace.reader import read_trace  # noqa: E402

ODD_VALUES = json.loads(r"""[
    null, true, false, 0, -1, 1, 0.5, 1e308, 1e-320, NaN, 999999999999999999, 9223372036854775808, [], {}, [[]], [null],
    [{}], {"": {}}, "", " ", "\n", "\u0000", "\ud800", "\u0001", "한😀", "{}", "[", "*", "[z-a]", "(", "{value}",
    "0s", "never", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59-23:59",
    "99999w", "[acm s1]"
]""")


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
    original = find_original(read_trace(file.read_bytes(), str(file)), file)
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


def trace_seeds() -> Iterator[bytes]:
    from tests.builders import FILES, Say, Work, log
    from tests.trace.formats.test_more_formats import STORIES

    turns = [Say("user", "Fix it."), *(Work([(f"make {n}", log("part", 12))], "Next.", "Hm.") for n in range(3))]
    yield from (_as_lines(build(turns)) for build in FILES.values())
    yield from (_as_lines([_shortened(build())]) for _, build in STORIES.values())
    for file in sorted([*SAMPLES.glob("formats/*"), *SAMPLES.glob("checks/ticket.jsonl")]):
        yield _as_lines(_shortened(_from_lines(file.read_bytes())))


def ingest_seeds() -> Iterator[bytes]:
    yield from (file.read_bytes() for file in (SMALL, SAMPLES / "memory/writes.jsonl", SAMPLES / "checks/team.jsonl"))
    with tempfile.TemporaryDirectory() as folder:
        yield Ledger(shutil.copy(LEDGER, folder), "default").export().encode()
    graph = [{"name": "Ann", "entityType": "Person", "observations": ["lives in Oslo"]}]
    yield _as_lines([*graph, {"from": "Ann", "to": "Birch", "relationType": "works_at"}, {"revoked_memory_id": "m1"}])


def policy_seeds() -> Iterator[bytes]:
    yield from (file.read_bytes() for file in sorted(ROOT.glob("policies/*.yaml")))
    yield rb"""
compact:
  pins: [{pattern: 'tr(u)nk\b'}, {kind: user}, {tool: 'x*', pattern: main}]
  tools: {'b*': &limit {cap: 50, max_age: 1}, other: *limit}
memory:
  aliases: {branch: repo.default_branch}
  keys: {'repo.*': {many: true, lifetime: 2w, mode: always}, 'deploy.*=git*': {stale_after: 1h}}
  rules:
    - {pattern: '(?P<name>\w+) (?P<value>\S+)', key: 'seen.{name}', command: ^git, kind: lesson, scope: user}
    - {pattern: '(?P<word>\w+)', key: said, value: '{word}!', where: user, confidence: low}
"""


def check_seeds() -> Iterator[bytes]:
    samples = (file.read_bytes() for file in sorted(SAMPLES.glob("checks/*.yaml")))
    yield from (sample for sample in samples if b"coding_run" not in sample)  # which is large
    yield rb"""
trace: ticket.jsonl
budgets: [400]
gone: [{pattern: 'TKT-\d+'}]
checkpoint: {budget: 300, holds: [TKT-5521, {type: verification, status: failed}]}
replay: {max_tokens_per_step: 1k, min_cache_hit: 0.1, max_compactions: 1}
memory: {ingest: [AGENTS.md], at: 2026-09-01, audit: [cents]}
use_memory: true
ignore: [roomy-budget]
"""


def ledger_seeds() -> Iterator[bytes]:
    yield LEDGER.read_bytes()
    alone = [line | {"batch_size": 1} for line in _from_lines(LEDGER.read_bytes())]
    yield from (_as_ledger(alone[start : start + 5]) for start in range(0, len(alone), 3))
    with tempfile.TemporaryDirectory() as folder:
        ledger = Ledger(Path(folder, "ledger.jsonl"), "default")
        ledger.ingest([SMALL, SAMPLES / "memory/AGENTS.md", SAMPLES / "checks/team.jsonl"])
        yield ledger.path.read_bytes()


def _shortened(value: Any) -> Any:
    """Short seeds run faster. Text that holds JSON stays whole."""
    if isinstance(value, dict):
        return {key: _shortened(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value))
    return value[:300] if isinstance(value, str) and not value.startswith("{") else value


def _from_lines(data: bytes) -> list[Any]:
    try:
        return [json.loads(data)]
    except ValueError:
        return [json.loads(line) for line in data.splitlines()]


def _as_lines(values: list[Any]) -> bytes:
    return "".join(json.dumps(value, separators=(",", ":")) + "\n" for value in values).encode()


def _as_ledger(lines: list[Any]) -> bytes:
    """With true checksums, or nothing would get past them."""
    for line in lines:
        if isinstance(line, dict):
            line["sum"] = checksum({name: value for name, value in line.items() if name != "sum"})
    return _as_lines(lines)


def _from_yaml(data: bytes) -> list[Any]:
    return [json.loads(json.dumps(yaml.load(data, yaml.CSafeLoader), default=str))]


def _as_yaml(values: list[Any]) -> bytes:
    return yaml.dump_all(values, Dumper=yaml.CSafeDumper, sort_keys=False).encode()


class Target(NamedTuple):
    attempt: Callable[[bytes, Path], None]
    seeds: Callable[[], Iterator[bytes]]
    parse: Callable[[bytes], list[Any]]
    spell: Callable[[list[Any]], bytes]

    def run(self, data: bytes) -> None:
        with (
            tempfile.TemporaryDirectory() as folder,
            warnings.catch_warnings(action="ignore"),
            contextlib.suppress(AcmError),
        ):
            self.attempt(data, Path(folder))


TARGETS = {
    "trace": Target(try_trace, trace_seeds, _from_lines, _as_lines),
    "ingest": Target(try_ingest, ingest_seeds, _from_lines, _as_lines),
    "policy": Target(try_policy, policy_seeds, _from_yaml, _as_yaml),
    "check": Target(try_check, check_seeds, _from_yaml, _as_yaml),
    "ledger": Target(try_ledger, ledger_seeds, _from_lines, _as_ledger),
}


class Mutator:
    """Mostly changes the values of an input, so that it gets past the parser. Otherwise `scramble` has its bytes."""

    def __init__(self, target: Target, scramble: Callable[[bytes, int], bytes]) -> None:
        self._target, self._scramble = target, scramble
        places = (place for seed in target.seeds() for place in _places(target.parse(seed)))
        self._known = [(key, json.dumps(holder[key])) for holder, key in places]

    def __call__(self, data: bytes, most: int, seed: int) -> bytes:
        dice = random.Random(seed)
        with contextlib.suppress(ValueError, TypeError, IndexError, RecursionError, yaml.YAMLError):
            if dice.random() < 0.85:
                values = self._target.parse(data)
                for _ in range(dice.randint(1, 3)):
                    self._change(*dice.choice(list(_places(values))), dice)
                return self._target.spell(values)[:most]
        return self._scramble(data, most)

    def _change(self, holder: Any, key: Any, dice: random.Random) -> None:
        old, (other_key, other) = holder[key], dice.choice(self._known)
        match dice.randrange(7):
            case 0:
                del holder[key]
            case 1 if isinstance(holder, dict):
                holder[str(other_key)] = json.loads(other)
            case 1:
                holder.insert(dice.randrange(len(holder)), json.loads(json.dumps(old)))
            case 2 | 3:
                holder[key] = json.loads(dice.choice([v for name, v in self._known if name == key] or [other]))
            case 4 if isinstance(old, str):
                text = old.encode(errors="replace")
                holder[key] = self._scramble(text, len(text) + 40).decode(errors="replace")
            case 4:
                holder[key] = dice.choice([[old], json.dumps(old), json.loads(other)])
            case _:
                holder[key] = json.loads(json.dumps(dice.choice(ODD_VALUES)))


def _places(holder: Any) -> Iterator[tuple[Any, Any]]:
    for key in holder if isinstance(holder, dict) else range(len(holder)) if isinstance(holder, list) else ():
        yield holder, key
        yield from _places(holder[key])


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    os.environ.update(ACMCTL_USER="fuzz", HF_HUB_OFFLINE="1")
    name, *arguments = sys.argv[1:]
    target, corpus = TARGETS[name], Path(tempfile.gettempdir(), f"acmctl-fuzz-{name}")
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        _saved(corpus / f"seed-{number}", seed)
    arguments += [str(corpus)] if all(argument.startswith("-") for argument in arguments) else []
    flags = ["-timeout=10", "-max_len=40000", "-len_control=0", f"-artifact_prefix={corpus}-", *arguments]
    mutator = Mutator(target, lambda data, most: atheris.Mutate(data, most))  # `Fuzz` replaces that function
    atheris.Setup([sys.argv[0], *flags], target.run, custom_mutator=mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
