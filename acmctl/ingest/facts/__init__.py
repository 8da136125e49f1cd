"""Facts about a project and a machine, taken by rule from tool results and session metadata. Few and true."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from acmctl.ingest.facts.calls import CallTracker
from acmctl.ingest.facts.files import FileFacts
from acmctl.ingest.facts.git import git_facts
from acmctl.ingest.facts.metadata import Metadata, trace_folder
from acmctl.ingest.facts.project import ProjectFacts
from acmctl.ingest.facts.pulls import pull_facts
from acmctl.ingest.facts.tools import tool_facts
from acmctl.ingest.observations import Observation
from acmctl.signals.code_mode import ScriptUnfolder
from acmctl.trace.containers import Episode
from acmctl.trace.jsontext import text_at
from acmctl.trace.model import Record, Segment
from acmctl.trace.reader import ParsedTrace

__all__ = ["find_facts", "trace_folder"]

_LONGEST_QUOTE = 300


def find_facts(trace: ParsedTrace) -> Iterator[Observation]:
    """The facts in trace order, each from what came before it alone. An unchanged value is reported once a day."""
    for episode in trace.episodes:
        reported: dict[tuple[str, str | None], tuple[str, str]] = {}
        for record, fact in _episode_facts(episode):
            news = fact.value, text_at(record.value, "timestamp")[:10]
            if reported.get((fact.key, fact.at)) != news:
                reported[fact.key, fact.at] = news
                yield fact


def _episode_facts(episode: Episode) -> Iterator[tuple[Record, Observation]]:
    metadata, calls, project, files = Metadata(), CallTracker(), ProjectFacts(), FileFacts()
    folders: dict[Record, str] = {}
    scripts, remote = ScriptUnfolder(), ""
    for record in episode.all_records:
        facts: list[tuple[Observation, Segment | None]] = [(fact, None) for fact in metadata.read(record)]
        folders[record] = metadata.folder
        for result in (one for s in record.segments if s.kind == "result" for one in scripts.results(s)):
            folder = folders.get((result.partner or result).record, metadata.folder)
            if result.source != "summary" and (call := calls.finished(result, metadata.root, folder)):
                rules = (
                    git_facts(call),
                    project.facts(call),
                    tool_facts(call),
                    pull_facts(call, remote),
                    files.facts(call),
                )
                for fact in chain(*rules):
                    asked = call.origin.partner if fact.quote not in call.output else None
                    facts.append((fact, asked or result))
        for fact, segment in facts:
            remote = fact.value if fact.key == "repo.remote" else remote
            placed = replace(
                fact,
                quote=fact.quote[:_LONGEST_QUOTE],
                record=record.number,
                segment=segment.id if segment else f"s{record.number}",
                at=metadata.at,
                call_id=(segment.call_id or None) if segment else None,
            )
            yield record, placed
