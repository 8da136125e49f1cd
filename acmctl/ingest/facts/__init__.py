"""Facts about a project and a machine, taken by rule from tool results and session metadata. Few and true."""

from collections.abc import Iterator
from itertools import chain

from acmctl.ingest.facts.calls import Calls, Fact
from acmctl.ingest.facts.files import Files
from acmctl.ingest.facts.git import git_facts
from acmctl.ingest.facts.project import Project
from acmctl.ingest.facts.pulls import pull_facts
from acmctl.ingest.facts.session import Session, trace_folder
from acmctl.ingest.facts.tools import tool_facts
from acmctl.ingest.found import Found
from acmctl.trace.containers import Episode
from acmctl.trace.jsontext import text_at
from acmctl.trace.model import Record, Segment
from acmctl.trace.reader import ParsedTrace

__all__ = ["find_facts", "trace_folder"]

_LONGEST_QUOTE = 300


def find_facts(trace: ParsedTrace) -> Iterator[Found]:
    """In trace order, each from what came before it alone. An unchanged value is reported once a day."""
    for episode in trace.episodes:
        said: dict[tuple[str, str | None], tuple[str, str]] = {}
        for found in _findings(episode):
            news = found.value, text_at(found.record.value, "timestamp")[:10]
            if said.get((found.key, found.at)) != news:
                said[found.key, found.at] = news
                yield found


def _findings(episode: Episode) -> Iterator[Found]:
    session, calls, project, files = Session(), Calls(), Project(), Files()
    folders: dict[Record, str] = {}
    remote = ""
    for record in episode.all_records:
        facts: list[tuple[Fact, Segment | None]] = [(fact, None) for fact in session.read(record)]
        folders[record] = session.folder
        for result in (segment for segment in record.segments if segment.kind == "result"):
            folder = folders.get((result.partner or result).record, session.folder)
            if result.source != "summary" and (call := calls.finished(result, session.root, folder)):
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
            yield Found(
                fact.key,
                fact.value,
                fact.quote[:_LONGEST_QUOTE],
                record,
                segment.id if segment else f"s{record.number}",
                kind="task_state" if fact.key.startswith("pr.") else "fact",
                level=fact.level,
                at=session.at,
                call_id=(segment.call_id or None) if segment else None,
                replaces=fact.replaces,
                supersedes=fact.supersedes,
            )
