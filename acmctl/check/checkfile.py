"""Runs a check file. Every finding and every error names one of its lines."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from acmctl.api.tracefile import read_file
from acmctl.base.errors import AcmError, BudgetError
from acmctl.base.findings import Finding
from acmctl.base.secrets import mask
from acmctl.base.times import TICK, now
from acmctl.base.yamlfile import Keys, read_yaml, suggest
from acmctl.check import lint, snapshots
from acmctl.check.compaction import Compactions
from acmctl.check.memory import ScratchLedger, describe
from acmctl.check.replay import broken_limits
from acmctl.check.spec import CheckFile, CheckpointSection, Held, MemorySection, Text
from acmctl.handoff.checkpoint import CheckpointItem, find_items, make_checkpoint
from acmctl.memory.scopes import working_tree
from acmctl.policy import PROJECT_POLICY, Policy, PolicyChoice, load_policy

RULES = {
    "survive": "text that must survive compaction is lost",
    "gone": "text that must be gone is still there",
    "budget": "a budget cannot hold what may not be cut",
    "roomy-budget": "the whole trace fits a budget, so it tests nothing (a note)",
    "checkpoint": "the checkpoint lacks an item",
    "replay": "a figure of the replay breaks its limit",
    "must": "an entry that must be retrieved is not",
    "must-not": "an entry that must not be retrieved is",
    "audit": "the audit view lacks an entry, or gives it another status",
    "revoked": "a prompt holds a memory that the ledger has revoked",
    "snapshot": "the snapshot is missing or differs",
}
CHECKPOINT_BUDGET = 2000


class BadExpectationsError(AcmError):
    """Expectations that could not be judged, and the findings of those that could."""

    def __init__(self, faults: list[AcmError], findings: list[Finding]) -> None:
        super().__init__("\n".join(map(str, faults)))
        self.faults, self.findings = faults, findings


def run_check_file(path: Path, update: bool = False, policy: PolicyChoice = None) -> list[Finding]:
    """Run a check file and return its findings. `update` rewrites its snapshot, and `policy` overrides its own.

    Raises `AcmError` for a file that is invalid or could never fail.
    """
    return _CheckFileRun(path).findings(update, policy)


def traces_of(path: Path) -> list[Path]:
    """Return the traces that a check file names."""
    trace = read_yaml(path).convert(CheckFile).trace
    return list(_matching_traces(path, trace).values()) if trace else []


def _matching_traces(path: Path, name: str) -> dict[str, Path]:
    """Return, by their shown names, the files that `name` in the check file at `path` stands for. It may be a glob."""
    if os.path.lexists(file := _resolve_name(path, name)) or glob.escape(name) == name:
        return {name: file}
    if not (found := glob.glob(name.replace("\\", "/"), root_dir=path.parent, recursive=True)):  # noqa: PTH207
        raise AcmError(f"no file matches {name!r:.200}. It is read from the check file's folder.")
    return {Path(one).as_posix(): path.parent / one for one in sorted(found) if (path.parent / one).is_file()}


def _resolve_name(path: Path, name: str) -> Path:
    """Return the path that `name` means in the check file at `path`. It may use the backslashes of Windows."""
    if "\0" in name:
        raise AcmError(f"{name!r:.80} is no file name. Put a path with a backslash in single quotes.")
    return path.parent / (name if os.path.lexists(path.parent / name) else name.replace("\\", "/"))


def project_policy(folder: Path) -> Policy:
    """Return the policy for a folder: the one in its repository, or else the default.

    A policy file above the repository exists on one machine only, so it does not count.
    """
    tree, places = working_tree(folder.resolve()), [folder.resolve(), *folder.resolve().parents]
    inside = places[: places.index(tree) + 1] if tree else places
    return load_policy(None if any((place / PROJECT_POLICY).is_file() for place in inside) else "default", folder)


class _CheckFileRun:
    """One run of one check file, which gathers its findings and its snapshot."""

    def __init__(self, path: Path) -> None:
        self.path, self.tree = path, read_yaml(path)
        self.spec = self.tree.convert(CheckFile)
        self._findings: list[Finding] = []
        self.faults: list[AcmError] = []
        self.snapshot: list[str] = []
        self._trace_prefix = ""
        """Names the trace that is being checked, where a glob gives several."""
        for keys, fault in _useless_settings(self.spec):
            raise self.tree.origin(keys).error(fault)

    def findings(self, update: bool, override: PolicyChoice) -> list[Finding]:
        """Run every check in the file, and return the findings that it does not ignore, in order of line."""
        spec = self.spec
        policy = load_policy(override) if override else self._own_policy()
        memory = self._check_memory(spec.memory, policy) if spec.memory else None
        with self._errors_at("trace"):
            traces = _matching_traces(self.path, spec.trace) if spec.trace else {}
        for name, file in traces.items():
            self._trace_prefix = "" if name == spec.trace else f"{name}: "
            self._check_trace(name, file, policy, memory)
        self._trace_prefix = ""
        if spec.snapshot and not self.faults and not any(finding.rule == "budget" for finding in self._findings):
            with self._errors_at("snapshot"):
                change = snapshots.compare(snapshots.snapshot_file(self.path), self.snapshot, update)
            self._report("snapshot", ("snapshot",), change)
        kept = sorted(
            (finding for finding in self._findings if finding.rule not in spec.ignore), key=lambda finding: finding.line
        )
        if self.faults:
            raise BadExpectationsError(self.faults, kept)
        return kept

    def _check_trace(self, name: str, file: Path, policy: Policy, memory: ScratchLedger | None) -> None:
        """Lint one trace, and check what the file expects of its compaction, checkpoint and replay."""
        spec = self.spec
        with self._errors_at("trace"):
            logged = read_file(file)
            whole, linted = logged.original(), lint.lint_trace(file)
            sightings = (
                list(memory.revoked_in_prompts(logged.trace)) if memory and spec.memory and spec.memory.ledger else []
            )
        for finding in linted:
            self._add_finding(finding.rule, ("trace",), f"{name}:{finding.line}: {finding.message}", finding.level)
        for line, entry, level, cause in sightings:
            self._add_finding(
                "revoked", ("trace",), f"{name}:{line}: the prompt holds {describe(entry)}, {cause}.", level
            )
        compactions = Compactions(whole, policy.compact, memory.entries if memory and spec.use_memory else ())
        self._check_compaction(compactions)
        if spec.checkpoint:
            self._check_checkpoint(spec.checkpoint, compactions)
        if spec.replay:
            budgets = [size.tokens for size in spec.budgets]
            for key, message in broken_limits(spec.replay, whole.trace, policy.compact, budgets):
                self._report("replay", ("replay", key), message)

    def _own_policy(self) -> Policy:
        """Return the policy that the check file names, or else that of its project."""
        with self._errors_at("policy"):
            folder = self.path.parent
            return load_policy(self.spec.policy, folder) if self.spec.policy else project_policy(folder)

    def _check_compaction(self, compactions: Compactions) -> None:
        """Check `survive` and `gone` at each budget, and add the kept segments to the snapshot."""
        budgets = list(self._workable_budgets(compactions))
        for rule, judge in (("survive", compactions.why_lost), ("gone", compactions.why_present)):
            for index, wanted in enumerate(getattr(self.spec, rule)):
                with self._collecting_errors_at(rule, index):
                    sought = compactions.find_in_original(wanted, any_value=rule == "gone")
                    for budget in budgets:
                        self._report(rule, (rule, index), judge(sought, budget))
        for budget in budgets if self.spec.snapshot else ():
            self.snapshot += snapshots.section(
                f"{self._trace_prefix}kept at a budget of {budget:,}", compactions.snapshot_lines(budget)
            )

    def _workable_budgets(self, compactions: Compactions) -> Iterator[int]:
        """Yield the budgets to which the trace can be compacted. Report those that are too small or cut nothing."""
        for index, size in enumerate(self.spec.budgets):
            with self._errors_at("budgets", index):
                try:
                    compactions.at(size.tokens)
                except BudgetError as error:
                    self._report("budget", ("budgets", index), str(error))
                    continue
            if size.tokens >= (whole := compactions.whole_tokens):
                message = f"the whole trace ({whole:,} tokens) fits {size.tokens:,}, so nothing can be lost"
                self._report("roomy-budget", ("budgets", index), message, "note")
            yield size.tokens

    def _check_checkpoint(self, section: CheckpointSection, compactions: Compactions) -> None:
        """Report each expected item that the trace's checkpoint lacks."""
        budget = section.budget.tokens if section.budget else CHECKPOINT_BUDGET
        with self._errors_at("checkpoint", "budget"):
            items = make_checkpoint(compactions.trace, budget, compactions.tokenizer).items
        for index, given in enumerate(section.holds):
            with self._collecting_errors_at(*(keys := ("checkpoint", "holds", index))):
                wanted = Held(text=given) if isinstance(given, str) else given
                if not any(_item_matches(wanted, item) for item in items):
                    self._report("checkpoint", keys, _missing_item_message(wanted, budget, compactions))

    def _check_memory(self, section: MemorySection, policy: Policy) -> ScratchLedger:
        """Build a scratch ledger from the `memory:` section, check its queries and audit, and return the ledger."""
        at = section.at.time if section.at else now()
        with tempfile.TemporaryDirectory(prefix="acmctl-check-", ignore_cleanup_errors=True) as temporary:
            ledger = ScratchLedger(Path(temporary, "ledger.jsonl"), self.path.parent, policy.memory, at, section.scope)
            if section.ledger:
                with self._errors_at("memory", "ledger"):
                    if "://" in section.ledger:
                        raise AcmError("a check file opens no connection. Name a file that `acmctl memory copy` made.")
                    ledger.copy_from(_resolve_name(self.path, section.ledger))
            for index, name in enumerate(section.ingest):
                with self._errors_at("memory", "ingest", index):
                    ledger.ingest(_resolve_name(self.path, name), at - (len(section.ingest) - index) * TICK)
            with self._errors_at("memory", "ingest"):
                ledger.finish_ingest()
            for number, query in enumerate(section.queries):
                with self._errors_at("memory", "queries", number):
                    answer = ledger.retrieve(query)
                for key, judge in (("must", ledger.why_missing), ("must_not", ledger.why_retrieved)):
                    for index, wanted in enumerate(getattr(query, key)):
                        with self._collecting_errors_at(*(keys := ("memory", "queries", number, key, index))):
                            self._report(key.replace("_", "-"), keys, judge(wanted, answer))
                title = f"retrieved for {query.query or ''!r}" + (f" as {query.scope}" if query.scope else "")
                self.snapshot += snapshots.section(title, sorted(map(describe, answer)))
            for index, shown in enumerate(section.audit):
                with self._collecting_errors_at("memory", "audit", index):
                    self._report("audit", ("memory", "audit", index), ledger.why_not_shown(shown))
            return ledger

    def _report(self, rule: str, keys: Keys, message: str | None, level: Literal["error", "note"] = "error") -> None:
        """Add a finding about the current trace, unless `message` is None, which means that the check passed."""
        if message:
            self._add_finding(rule, keys, self._trace_prefix + message, level)

    def _add_finding(self, rule: str, keys: Keys, message: str, level: Literal["error", "note"]) -> None:
        """Add a finding at the line of the check file that the YAML `keys` lead to."""
        self._findings.append(Finding(rule, str(self.path), self.tree.origin(keys).line, mask(message), level))

    @contextmanager
    def _errors_at(self, *keys: str | int) -> Iterator[None]:
        """Give any `AcmError` in the block the line of the check file that the YAML `keys` lead to."""
        try:
            yield
        except AcmError as error:
            raise self.tree.origin(keys).error(mask(f"{self._trace_prefix}{error}")) from None

    @contextmanager
    def _collecting_errors_at(self, *keys: str | int) -> Iterator[None]:
        """Collect an `AcmError` from the block with its line, so that one bad expectation hides no other finding."""
        try:
            with self._errors_at(*keys):
                yield
        except AcmError as error:
            self.faults.append(error)


def _useless_settings(spec: CheckFile) -> Iterator[tuple[Keys, str]]:
    """Yield the keys and a message for each part of a check file that is valid YAML for it but would test nothing."""
    for index, rule in enumerate(spec.ignore):
        if rule not in (rules := [*RULES, *lint.RULES]):
            yield ("ignore", index), f"unknown rule {rule!r}. {suggest(rule, rules)}"
    for key in ("survive", "gone", "budgets", "checkpoint", "replay", "use_memory"):
        if getattr(spec, key) and not spec.trace:
            yield (key,), f"{key} needs a trace. Add one, such as `trace: run.jsonl`."
    for key in ("survive", "gone", "replay", "use_memory"):
        if getattr(spec, key) and not spec.budgets:
            yield (key,), f"{key} needs a budget. Add one, such as `budgets: [8k]`."
    holds, audit = spec.checkpoint.holds if spec.checkpoint else (), spec.memory and spec.memory.audit
    for keys, texts in {("survive",): spec.survive, ("gone",): spec.gone, ("checkpoint", "holds"): holds}.items():
        for index, wanted in enumerate(texts):
            text = wanted if isinstance(wanted, str) else wanted.text
            if text is not None and not text.strip():
                yield (*keys, index), "this text is empty. Fill it in or remove it."
    if spec.use_memory and not spec.memory:
        yield ("use_memory",), "use_memory needs a `memory:` section. Add one."
    logs = bool(spec.memory and spec.memory.ledger and spec.trace)
    if spec.memory and not (spec.memory.at or spec.memory.ledger):
        yield ("memory",), "memory needs a fixed time. Add one, such as `at: 2026-09-01`."
    if spec.memory and not (spec.memory.ingest or spec.memory.ledger):
        yield ("memory", "ingest"), "there is nothing to ingest. Name a trace, a file of memory writes or a rules file."
    queries = spec.memory.queries if spec.memory else ()
    for index, query in enumerate(queries):
        if not (query.must or query.must_not or spec.snapshot):
            yield ("memory", "queries", index), "this query asserts nothing. Add must, must_not or `snapshot: true`."
    if not (
        spec.survive
        or spec.gone
        or holds
        or spec.replay
        or queries
        or audit
        or logs
        or (spec.snapshot and spec.budgets)
    ):
        yield (), "asserts nothing. Add survive, gone, checkpoint, a memory query, or budgets with `snapshot: true`."
    asserted: dict[str, object] = {"survive": spec.survive, "gone": spec.gone, "checkpoint": holds, "audit": audit}
    asserted |= {"must": [q for q in queries if q.must], "must-not": [q for q in queries if q.must_not]}
    asserted |= {"replay": spec.replay, "snapshot": spec.snapshot, "revoked": logs}
    if not any(given for rule, given in asserted.items() if rule not in spec.ignore):
        yield ("ignore",), "asserts nothing, since this turns off every expectation of the file. Remove a rule from it."


def _item_matches(wanted: Held, item: CheckpointItem) -> bool:
    """Return True if a checkpoint item meets all the conditions of an expectation."""
    return (
        wanted.type in (None, item.type)
        and wanted.status in (None, item.status)
        and (wanted.text or "") in item.quote
        and (not wanted.pattern or bool(wanted.pattern.matches(item.quote)))
    )


def _missing_item_message(wanted: Held, budget: int, compactions: Compactions) -> str:
    """Return the message for an expected item that the checkpoint lacks, with the likely cause."""
    words = [Text(text=wanted.text)] if wanted.text else []
    words += [Text(pattern=wanted.pattern)] if wanted.pattern else []
    sought = [compactions.find_in_original(text) for text in words]
    items, alike = find_items(compactions.trace), Held(text=wanted.text, pattern=wanted.pattern) if words else None
    if item := next((item for item in items if _item_matches(wanted, item)), None):
        cause = f"It stands in {item.segment_id}, and a budget of {budget:,} has no room for it."
    elif item := next((item for item in items if alike and _item_matches(alike, item)), None):
        cause = f"It is there as {' '.join(filter(None, [item.status, item.type]))}, from {item.segment_id}."
    else:
        cause = f"It stands in {sought[0].holders[-1].id}, but is not taken for an item." if sought else ""
    what = " ".join(filter(None, [wanted.status, wanted.type or "item", *(f"with {one.name}" for one in sought)]))
    return f"the checkpoint holds no {what}. {cause}".strip()
