"""Checks an output against its original. It asks nothing of the planner, only of the two files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.base.files import read_bytes
from acmctl.base.findings import Finding
from acmctl.base.tokens import tokenizer_for
from acmctl.compaction import lineage
from acmctl.compaction.alignment import AllowedChanges, align, next_source
from acmctl.compaction.copies import LostLines
from acmctl.compaction.jsontree import json_trees, without_whitespace
from acmctl.compaction.lineage import Header
from acmctl.compaction.markers import VERSION, first_sealed, has_room, sealed_marker
from acmctl.compaction.originals import header_of, is_output, join, read_header, recorded_pieces
from acmctl.compaction.verify import rows
from acmctl.compaction.verify.account import Account
from acmctl.compaction.verify.rows import ClaimedRow
from acmctl.signals.reading import READERS
from acmctl.trace import jsontext
from acmctl.trace.containers import Episode, is_one_array
from acmctl.trace.faults import find_faults, new_faults
from acmctl.trace.formats.titles import is_added_title
from acmctl.trace.jsontext import DELETE, edited, get, splice
from acmctl.trace.model import Record, Segment
from acmctl.trace.reader import ParsedTrace, Reader
from acmctl.trace.source import parse

Breach = tuple[str, Record | None, str]
"""The rule, the record of the output that breaks it, and how."""
_NO_LINEAGE: jsontext.Edits = {(lineage.KEY,): DELETE}


@dataclass
class Verification:
    """The findings and figures from checking one output."""

    findings: list[Finding]
    tokens: int
    """The size of the largest episode."""
    budget: int
    rows: int
    """How many lineage rows were checked."""
    appended: int
    """Records that were added after the compaction, and not checked."""


def verify(
    output: ParsedTrace,
    file: Path | None,
    originals: Sequence[Path] = (),
    lineage_path: Path | None = None,
    budget: int | None = None,
    tokenizer: str | None = None,
    ignore_unpaired: bool = False,
) -> Verification:
    """Return the result of checking an output against its original.

    `budget` and `tokenizer` default to those that the lineage records. With `ignore_unpaired`, a call or result
    without its other half is not reported.

    An output passes if it matches its original as this release reads that file, or as an earlier release did.
    """
    results, errors = [], []
    for reader in READERS.values():
        try:
            results.append(
                _verify_with_reader(reader, output, file, originals, lineage_path, budget, tokenizer, ignore_unpaired)
            )
        except AcmError as error:
            errors.append(error)
            continue
        if not results[-1].findings:
            break
    if not results:
        raise errors[0]
    return results[-1] if not results[-1].findings else results[0]


def _verify_with_reader(
    reader: Reader,
    output: ParsedTrace,
    file: Path | None,
    originals: Sequence[Path],
    lineage_path: Path | None,
    budget: int | None,
    tokenizer: str | None,
    ignore_unpaired: bool,
) -> Verification:
    """Return the result of the check when the original is read as one revision of the reader reads it."""
    listed = _read_rows(lineage_path) if lineage_path else []
    carried, as_recorded = header_of(output), not (budget or tokenizer)
    header = carried or (read_header(listed[0].fields, listed[0].file) if listed else None)
    if header:
        original = join(
            recorded_pieces(header, output.name, file if carried else lineage_path, originals, reader)
        ).trace
        budget, tokenizer = budget or header["budget"], tokenizer or header["tokenizer"]
    elif originals and budget:
        original = reader.read_trace(read_bytes(originals[0]), str(originals[0]), skip_bad_lines=True)
    else:
        raise AcmError.at(
            output.name, None, "holds no lineage. Pass --original and --budget, or the file that --lineage wrote."
        )
    output, appended = _without_appended_records(output, original, header)
    counter = tokenizer_for(tokenizer or "auto", original.model)
    output.count(counter)
    original.count(counter)

    claims = rows.carried_claims(output.name, output.records) + listed
    version = header["version"] if header else _marked_version(output)
    comparison = _Comparison(output, original, header, version, rows.kept_numbers(claims), ignore_unpaired)
    over = list(_over_budget(output, budget, counter.label))
    if version == 1 and as_recorded and all(rows.tokens_of(claims, one) <= budget for one in original.episodes):
        over = []  # it was within the budget as it was counted then
    breaches = [*over, *comparison.breaches()]
    findings = [Finding(rule, output.name, record.line if record else 1, how) for rule, record, how in breaches]
    if not findings:  # rows about damaged records would only repeat what was found
        findings += rows.untrue_rows(claims, original, comparison.sources, version)
        findings += rows.rows_not_carried(output, comparison.sources) if carried else ()
        findings += rows.rows_not_listed(listed, original) if listed else ()
    return Verification(findings, max(map(_total_tokens, output.episodes)), budget, len(listed or claims), appended)


def _marked_version(output: ParsedTrace) -> int:
    """Return the version that the markers of an output without lineage show. Version 1 markers show no number."""
    seals = filter(None, map(sealed_marker, output.segments))
    version = max((int(v[1]) if (v := re.match(r"\[acm v(\d+)", seal)) else 1 for seal in seals), default=VERSION)
    if version > VERSION:
        raise AcmError.at(output.name, None, f"has markers of version {version}, from a newer acmctl. Upgrade acmctl.")
    return version


def _read_rows(path: Path) -> list[ClaimedRow]:
    """Return the rows of a file that `--lineage` wrote."""
    rows = parse(read_bytes(path), str(path)).values
    if not (rows and isinstance(rows[0], dict)):
        raise AcmError.at(path, 1, "is not a lineage row. Name the file that --lineage wrote.")
    return [ClaimedRow(str(path), line, row) for line, row in enumerate(rows, 1)]


def _without_appended_records(
    output: ParsedTrace, original: ParsedTrace, header: Header | None
) -> tuple[ParsedTrace, int]:
    """Return the output without the records that a resumed session has added, and the number of those."""
    if not output.source:
        return output, 0
    reader, source = READERS[original.format.revision], output.source
    if output.format.revision != reader.revision:
        output = reader.from_source(
            source, output.format.name if output.format.first_revision <= reader.revision else None
        )
    # What told two kindred formats apart may have been dropped.
    if output.format is not original.format and (
        original.format.recognises(output.episodes[0]) or not output.format.link_fields
    ):
        output = reader.from_source(source, original.format.name)
    records = [record for episode in output.episodes for record in episode.records]
    written = max((index for index, record in enumerate(records, 1) if lineage.carried(record)), default=len(records))
    added = [*filter(is_added_title, records[written - 1 : written]), *records[written:]]
    if not (added and output.source and header and header.get("session")):
        return output, 0
    data = output.source.write({record.path: DELETE for record in added})
    return reader.read_trace(data, output.name, output.format.name), len(records) - written


def _total_tokens(episode: Episode) -> int:
    """Return the total tokens of the episode's segments."""
    return sum(segment.tokens for segment in episode.thread.segments)


def _over_budget(output: ParsedTrace, budget: int, tokenizer: str) -> Iterator[Breach]:
    """Yield a breach for each episode that has more tokens than the budget."""
    for episode in output.episodes:
        if (tokens := _total_tokens(episode)) > budget and not episode.remote:
            yield "budget", episode.wrapper, f"{tokens:,} tokens ({tokenizer}) are over the budget of {budget:,}"


class _Comparison:
    """Checks that an output is verbatim, made from the original, and valid."""

    def __init__(
        self,
        output: ParsedTrace,
        original: ParsedTrace,
        header: Header | None,
        version: int,
        kept: set[int | None],
        ignore_unpaired: bool,
    ) -> None:
        """`kept` are the records that the lineage says were kept, which tells records that are alike apart."""
        self.output, self.original, self.kept, self.ignore_unpaired = output, original, kept, ignore_unpaired
        self.as_original = bool(header and header.get("as_original"))
        free = original.format.link_fields + (original.format.session_fields if header and "session" in header else ())
        self.version, self.allowed = version, AllowedChanges(free, shortens_replies=version > 1, keeps_json=version > 2)
        self.sources: dict[Record, Record] = {}
        """For each record of the output, the one that it came from. `breaches` fills it."""

    def breaches(self) -> Iterator[Breach]:
        """Yield every rule that the output breaks, and fill `sources` on the way."""
        if _container_shape(self.output) != _container_shape(self.original):
            yield "valid", None, f"its format or container is not that of {self.original.name}"
        if is_output(self.original.records) and not self.as_original:
            yield "original", None, f"{self.original.name} is itself a compaction, not an original"
        for new, old in zip(self.output.episodes, self.original.episodes, strict=False):
            account = Account(new, old, self.allowed) if self.version > 1 else None
            found = [
                *self._check_wrapper(new, old),
                *self._check_records(new, old, account),
                *self._check_provider_rules(new, old),
            ]
            found += self._check_bookkeeping(new, old)
            found = found or list(_unmarked_loss(new, old))
            if account and not found:
                found = [("marker", record, how) for record, how in account.faults(self.sources)]
            yield from found
        yield from self._check_unchanged_bytes()

    def _check_wrapper(self, new: Episode, old: Episode) -> Iterator[Breach]:
        """Yield a breach if the object around the episode's records changed in a way that compaction may not."""
        if new.wrapper and old.wrapper:
            places = (record.path[len(old.wrapper.path) :] for record in old.records)
            lists = {place[:-1] if isinstance(place[-1], int) else place for place in places}
            yield from self._match_in_order(
                [new.wrapper], [old.wrapper], self.allowed._replace(free_paths=tuple(lists))
            )

    def _check_records(self, new: Episode, old: Episode, account: Account | None) -> Iterator[Breach]:
        """Find the source of each record, and yield a breach for each that has none or was changed wrongly."""
        # What is no object cannot carry a row that says it was kept.
        kept = [r for r in old.records if r.number in self.kept or not (isinstance(r.value, dict) or r.drop_reason)]
        hinted = align(new.records, kept, self.allowed)
        if len(hinted) == len(new.records):
            self.sources |= hinted
        elif account and (told := account.sources()):
            self.sources |= told
        else:
            yield from self._match_in_order(new.records, old.records, self.allowed)

    def _match_in_order(self, news: list[Record], olds: list[Record], allowed: AllowedChanges) -> Iterator[Breach]:
        """Match each record to the next source that fits, and yield a breach where none fits exactly."""
        position = 0
        for record in news:
            index = next_source(record, olds, position, allowed)
            if index is None:
                index = next_source(record, olds, position, allowed._replace(strict=False))
                if index is None:
                    yield "verbatim", record, "its text does not stand in the original, or not in this order"
                    continue
                yield "valid", record, f"fields that the model does not read differ from s{olds[index].number}"
            self.sources[record], position = olds[index], index + 1

    def _check_provider_rules(self, new: Episode, old: Episode) -> Iterator[Breach]:
        """Yield a breach for each rule of the provider that the output breaks and the original does not."""
        format = self.original.format
        for fault in new_faults(find_faults(old, format), find_faults(new, format)):
            if not (fault.unpaired and self.ignore_unpaired):
                yield "valid", fault.record, f"{fault.what}, which the original does not have"
        for call in _calls_missing_their_loader(new, old) if self.version > 1 else ():
            yield (
                "valid",
                call.record,
                f"a call to {call.tool} without what loaded its tool, or the program that made it",
            )
        for segment in _calls_missing_dependents(new, old) if self.version > 1 else ():
            yield "valid", segment.record, "a call without all that names it by its id"
        # Version 1 could drop what is of an unknown type, which is all that has a warning and is required.
        needed = [s for s in old.thread.segments if s.required and (self.version > 1 or not s.warning)]
        present = {segment.seen() for segment in new.thread.segments if segment.required}
        for segment in [s for s in needed if s.kind != "summary"] + [s for s in needed if s.kind == "summary"][-1:]:
            if segment.seen() not in present:
                yield "valid", new.wrapper, f"{segment.id} ({segment.kind}), which the provider needs whole, is not"

    def _check_bookkeeping(self, new: Episode, old: Episode) -> Iterator[Breach]:
        """Yield a breach for bookkeeping that is wrongly missing or kept, or that still holds removed text."""
        kept = {self.sources[record]: record for record in new.all_records if record in self.sources}
        copies = {
            source: [get(_without_lineage(record), *at) for at in _copy_paths(record, source)]
            for source, record in kept.items()
        }
        before, after = ([s.text for s in one.thread.segments] for one in (old, new))
        lost = LostLines(chain(*copies.values()), before, chain(after, _minified_json_texts(new, old)))
        for source, record in kept.items():
            if source.is_compaction_boundary and source.drop_reason:
                yield "original", record, "a harness summary is kept although the records behind it are there"
            if any(map(lost.found_in, copies[source])):
                yield "valid", record, "text that was cut or dropped survives in a bookkeeping copy"
        for source in old.records:
            if source not in kept and not (source.segments or source.drop_reason or source.owner or source.copies):
                yield "valid", None, f"record s{source.number} of the original, which is carried along, is missing"

    def _check_unchanged_bytes(self) -> Iterator[Breach]:
        """Yield a breach for each record whose value is unchanged but whose bytes differ beyond whitespace."""
        if not (self.output.source and self.original.source):
            return
        same = [new for new, old in self.sources.items() if not new.essential and _without_lineage(new) == old.value]
        news = self.output.source.locate(record.path for record in same)
        olds = self.original.source.locate(self.sources[record].path for record in same)
        for record, new, old in zip(same, news, olds, strict=True):
            text = splice(new.text, _NO_LINEAGE) if isinstance(record.value, dict) else new.text
            if text.split() != old.text.split():
                yield "valid", record, f"it was not cut, yet its bytes differ from s{self.sources[record].number}"


def _minified_json_texts(new: Episode, old: Episode) -> Iterator[str]:
    """Return the JSON texts of the original that the output holds in full, apart from their whitespace."""
    lines = {line for segment in new.thread.segments if segment.kind == "result" for line in segment.seen().split("\n")}
    texts = (segment.texts[index] for segment in old.thread.segments for index in json_trees(segment))
    return (text for text in texts if without_whitespace(text) in lines)


def _unmarked_loss(new: Episode, old: Episode) -> Iterator[Breach]:
    """Yield a breach if text is missing and no marker with a true hash says so."""
    after, before = new.thread.segments, old.thread.segments
    if (
        any(map(has_room, after))
        and [s.seen() for s in after] != [s.seen() for s in before]
        and not first_sealed(after)
    ):
        yield "verbatim", new.wrapper, "text is missing, and no first marker with a true hash says so"


def _calls_missing_their_loader(new: Episode, old: Episode) -> Iterator[Segment]:
    """Yield the calls that had a loader or a caller in the original, and have lost it."""
    had = {(s.call_id, s.tool): (bool(s.loader), bool(s.caller)) for s in old.thread.segments if s.kind == "call"}
    for call in (segment for segment in new.thread.segments if segment.kind == "call"):
        loaded, called = had.get((call.call_id, call.tool), (False, False))
        if (loaded and not call.loader) or (called and not call.caller):
            yield call


def _calls_missing_dependents(new: Episode, old: Episode) -> Iterator[Segment]:
    """Return the calls that have lost a further result, or a call that they made."""
    had = {s.own_id or s.call_id: len(s.dependents) for s in old.thread.segments if s.dependents}
    calls = (segment for segment in new.thread.segments if segment.own_id or segment.kind == "call")
    kept = {call.own_id or call.call_id: call for call in sorted(calls, key=lambda call: len(call.dependents))}
    return (call for key, call in kept.items() if len(call.dependents) < had.get(key, 0))


def _copy_paths(record: Record, source: Record) -> set[tuple[str | int, ...]]:
    """Return the paths of the copies in an output's record.

    An index in a list changes when earlier items are removed, so paths with an index come from the output alone.
    """
    fixed = (copy for copy in source.copies if all(isinstance(key, str) for key in copy.path))
    return {copy.path for copy in (*fixed, *record.copies)}


def _without_lineage(record: Record) -> object:
    """Return the record's value without its lineage."""
    return edited(record.value, _NO_LINEAGE) if isinstance(record.value, dict) else record.value


def _container_shape(trace: ParsedTrace) -> object:
    """Return a value that is equal for traces with the same format and the same layout of episodes."""
    return trace.format, len(trace.episodes), is_one_array(trace.values), bool(trace.episodes[0].wrapper)
