"""Lasting facts about a project and a machine, taken by rule from tool results and a session's header."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from itertools import chain

from acmctl.ingest.facts.calls import CallTracker
from acmctl.ingest.facts.git import git_facts, remote
from acmctl.ingest.facts.project import ProjectFacts
from acmctl.ingest.facts.tools import tool_facts
from acmctl.ingest.observations import Observation
from acmctl.signals.code_mode import ScriptUnfolder
from acmctl.trace.containers import Episode
from acmctl.trace.formats.metadata import record_times, remote_url, time_in, working_folder
from acmctl.trace.model import Record, Segment
from acmctl.trace.reader import ParsedTrace

_LONGEST_QUOTE = 300


def find_facts(trace: ParsedTrace) -> Iterator[Observation]:
    """Yield the facts in trace order, each from what came before it alone.

    An unchanged value is reported once a day. Without a date it is reported each time, since the run that showed it
    first may later be trimmed from the history, and the next one must not then pass for news.
    """
    for episode in trace.episodes:
        found = list(_episode_facts(episode))
        times = record_times(episode.all_records, (record for record, _ in found))
        reported: dict[str, tuple[str, date | None]] = {}
        for (record, fact), at in zip(found, times, strict=True):
            is_dated = time_in(record.value) is not None
            news = fact.value, at.date() if at and is_dated else None
            is_repeat = reported.get(fact.key) == news
            reported[fact.key] = news
            if not (is_repeat and is_dated):
                yield replace(fact, at=at if is_dated else None, is_repeat=is_repeat)


def _episode_facts(episode: Episode) -> Iterator[tuple[Record, Observation]]:
    """Yield each fact that the episode shows, with the record that shows it."""
    calls, project, scripts = CallTracker(), ProjectFacts(), ScriptUnfolder()
    folders: dict[Record, str] = {}
    root = folder = "."
    for record in episode.all_records:
        if named := working_folder([record]):
            folder = posixpath.join("/", named)
            root = folder if root == "." else root
        folders[record] = folder
        if folder == root and (url := remote_url(record)):
            yield from ((record, _with_place(fact, record, None)) for fact in remote(url, url))
        for result in (one for s in record.segments if s.kind == "result" for one in scripts.results(s)):
            called_in = folders.get((result.partner or result).record, folder)
            if result.source != "summary" and (call := calls.finished(result, root, called_in)):
                for fact in chain(git_facts(call), project.facts(call), tool_facts(call)):
                    asked = call.origin.partner if fact.quote not in call.output else None
                    yield record, _with_place(fact, record, asked or result)


def _with_place(fact: Observation, record: Record, segment: Segment | None) -> Observation:
    """Return the fact with the place of its quote. A header has no segment."""
    return replace(
        fact,
        quote=fact.quote[:_LONGEST_QUOTE],
        record=record.number,
        segment=segment.id if segment else f"s{record.number}",
        call_id=(segment.call_id or None) if segment else None,
    )
