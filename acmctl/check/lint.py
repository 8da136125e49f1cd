"""What can be said of a trace without a check file."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from acmctl.api.tracefile import TraceFile
from acmctl.base.errors import AcmError, DamagedGzipError, NoTraceError
from acmctl.base.files import as_utf8, read_bytes
from acmctl.base.findings import Finding
from acmctl.base.secrets import MASK, find_secrets, mask
from acmctl.compaction.originals import header_of, is_output
from acmctl.compaction.verify import verify
from acmctl.signals.reading import from_source
from acmctl.trace.faults import Fault, find_faults, new_faults
from acmctl.trace.formats import looks_like_conversation
from acmctl.trace.reader import ParsedTrace
from acmctl.trace.source import parse

RULES = ("parse", "pairing", "lineage", "recompaction", "secret")

_STRING = r'"([^"\\]*+(?:\\.[^"\\]*+)*+)'
_MEMBER = re.compile(rf'(?:{_STRING}"\s*:\s*)?{_STRING}"?')  # a torn line lacks its last quote


def lint_trace(path: Path) -> list[Finding]:
    """Return what is wrong with a trace file: bad lines, unpaired calls, bad lineage and secrets."""
    return findings_and_is_compaction(path)[0]


def findings_and_is_compaction(path: Path) -> tuple[list[Finding], bool]:
    """Return a trace's lint findings, and whether it is a compaction, whose findings depend on its original too."""
    name = str(path)
    try:
        data = read_bytes(path)
    except DamagedGzipError as error:  # it may have held anything
        return [Finding.of_error("parse", name, error)], False
    try:
        data = as_utf8(data, name)
        source = parse(data, name, skip_bad_lines=True)
    except AcmError as error:
        if not looks_like_conversation(data):
            raise _as_no_trace_error(error) from None
        return [Finding.of_error("parse", name, error), *_secret_findings(data, name)], False
    findings = [Finding("parse", name, line, f"{cause}. Repair or remove it.") for line, cause in source.bad_lines]
    try:
        trace = from_source(source)
    except AcmError as error:
        if error.line and not isinstance(error, NoTraceError):  # a conversation, which must not be passed over
            raise
        if findings and looks_like_conversation(data):
            return [*findings, *_secret_findings(data, name)], False
        raise _as_no_trace_error(error).with_advice("Name a trace or a *.check.yaml.") from None
    if compacted := is_output(trace.records):
        findings += _lint_compaction(TraceFile(trace, path, source.text), path)
    else:
        findings += _pairing_findings(trace, trace)
    return sorted([*findings, *_secret_findings(data, name)], key=lambda finding: finding.line), compacted


def _as_no_trace_error(error: AcmError) -> NoTraceError:
    """Return an error as a `NoTraceError`, so that a JSON file which is no conversation can be passed over."""
    return NoTraceError.at(error.file, error.line, error.cause, error.advice) if error.file else NoTraceError(error)


def _lint_compaction(given: TraceFile, path: Path) -> Iterator[Finding]:
    """Yield the findings for a compacted trace: about its lineage, its original, and the pairing of its calls."""
    trace, original = given.trace, None
    try:
        if header_of(trace):
            original = given.original().trace
            yield from _verify_against_original(trace, path, original)
        else:
            message = "it is a compaction without lineage. Check it with acmctl verify --original."
            yield Finding("lineage", trace.name, 1, message, "note")
    except AcmError as error:
        advised = error.with_advice("Restore it, or compact again.") if error.advice else error
        yield Finding.of_error("lineage", trace.name, advised)
    yield from _pairing_findings(trace, original)


def _verify_against_original(trace: ParsedTrace, path: Path, original: ParsedTrace) -> Iterator[Finding]:
    """Yield the findings of `verify` for a compacted trace, and one if its original is itself a compaction."""
    if twice := is_output(original.records):
        message = f"it was made from {original.name}, which is itself a compaction. Compact the original instead."
        yield Finding("recompaction", trace.name, 1, message)
    for finding in verify(trace, path, ignore_unpaired=True).findings:  # `_pairing_findings` reports those
        if finding.rule == "original":
            if not twice:
                yield replace(finding, rule="recompaction")
        else:
            yield replace(finding, rule="lineage")


def _pairing_findings(trace: ParsedTrace, original: ParsedTrace | None) -> Iterator[Finding]:
    """Yield a finding for each call without its result, and each result without its call.

    A call that the original left unanswered too is only a note, since a run may stop at any point.
    """
    faults = _unpaired(trace)
    added = {id(fault) for fault in new_faults(_unpaired(original) if original else (), faults)}
    for fault in faults:
        excused = fault.unpaired == "call" and id(fault) not in added
        message = f"{fault.what} ({fault.subject})" if fault.subject else fault.what
        yield Finding("pairing", trace.name, fault.record.line, message, "note" if excused else "error")


def _unpaired(trace: ParsedTrace) -> list[Fault]:
    """Return the calls without results and results without calls, except where the provider holds the history."""
    held = (episode for episode in trace.episodes if not episode.remote)
    return [f for episode in held for f in find_faults(episode, trace.format) if f.unpaired]


def _secret_findings(data: bytes, name: str) -> Iterator[Finding]:
    """Yield a finding for each line of the file that holds a secret, even in metadata or a line that does not parse."""
    kinds = cache(_secret_kinds)
    for number, line in enumerate(data.split(b"\n"), 1):
        text = line.decode(errors="replace")
        pieces = [*_MEMBER.findall(text), ("", _MEMBER.sub(" ", text))]
        if found := dict.fromkeys(kind for key, value in pieces for kind in kinds(key, value)):
            message = f"holds {' and '.join(found)}. Take it out, and revoke it if it is real."
            yield Finding("secret", name, number, message)


def _secret_kinds(key: str, spelt: str) -> tuple[str, ...]:
    """Return the kinds of secret in a JSON string, given its member's key and its text with escapes as written."""
    try:
        value = json.loads(f'"{spelt}"', strict=False) if "\\" in spelt else spelt
    except ValueError:
        value = spelt
    if key.lower() == "authorization":
        value = f"{key}: {value}"
    if kinds := tuple(secret.what for secret in find_secrets(value)):
        return kinds
    return ("a value whose name marks it as secret",) if key and value != MASK == mask(value, key) else ()
