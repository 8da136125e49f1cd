"""`search`: what was said in past sessions, and whether it still holds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from acmctl.api.paths import PathNames, as_paths
from acmctl.base.errors import AcmError
from acmctl.base.times import Time, parse_time
from acmctl.base.units import parse_size
from acmctl.base.words import query_terms
from acmctl.history import text
from acmctl.history.answer import Found, FoundExchange, choose_exchanges, whole_exchange
from acmctl.history.index import Index, Sessions, with_index
from acmctl.history.judging import Judges
from acmctl.history.ranking import Ranking
from acmctl.history.refs import Occurrences, with_passage
from acmctl.history.sources import files_to_search
from acmctl.history.updating import update
from acmctl.signals.memory_block import CLOSE, OPEN


@dataclass(frozen=True)
class Searched:
    """The answer to a search. Iterating over it gives its passages, each a `Found`."""

    exchanges: Sequence[FoundExchange]
    sessions: int
    """How many files were searched."""
    warnings: tuple[str, ...]

    def __iter__(self) -> Iterator[Found]:
        return (passage for exchange in self.exchanges for passage in exchange.passages)

    def __len__(self) -> int:
        return sum(len(exchange.passages) for exchange in self.exchanges)

    @property
    def text(self) -> str:
        """Return the answer for a prompt, within the budget. It is empty if nothing matches."""
        lines = []
        for exchange in self.exchanges:
            lines.append(f"# {exchange.heading}")
            for one in exchange.passages:
                lines.append(text.passage_lines(one.speaker, one.ref, one.text))
                lines += [text.note(one.status, one.why)] if one.why else []
        return "\n".join([OPEN, *lines, CLOSE]) if lines else ""


def search(
    query: str,
    paths: PathNames = None,
    *,
    all: bool = False,
    since: Time | None = None,
    budget: int | str = "2k",
    jobs: int | None = 1,
    progress: Callable[[int, int], object] | None = None,
) -> Searched:
    """Return the passages of past sessions that answer `query`, each with what was said later on its subject.

    Without `paths`, it reads this project's Claude Code and Codex sessions, or with `all` every project's. `jobs`
    processes read new files, and None means as many as the work is worth. `progress` gets files done and in all.
    """
    if not isinstance(query, str) or not query_terms(query):
        raise AcmError(f'the query {query!r:.80} has no word to search for. Ask like "why did we drop Redis?"')
    named, room = as_paths(paths, "paths"), parse_size(budget)
    if paths is not None and not named:
        raise AcmError("paths is empty. Name traces or folders, or leave it out for this project's sessions.")
    start, warnings = None if since is None else parse_time(since, "--since").timestamp(), list[str]()
    files = files_to_search(named, all, warnings)

    def run(index: Index) -> Searched:
        """Bring the index up to date, and return the answer from it."""
        warnings.extend(update(index, list(files), jobs, progress))
        with index.reading(files, start) as sessions:
            failed = [file for file in sessions.files if file.error]
            errors = [file.error for file in failed if file.is_trace or files[file.session.file]]
            if len(failed) == len(files):
                raise AcmError(errors[0] if errors else "none of these files holds a conversation. Name a trace.")
            judges = Judges(sessions, None if named or all else Path.cwd())
            exchanges = choose_exchanges(Ranking(sessions, query), judges, room, name_projects=all)
            return Searched(exchanges, len(files) - len(failed), (*warnings, *errors, *judges.warnings))

    return with_index(run)


def show(ref: str, paths: PathNames = None) -> Searched:
    """Return the whole exchange around the passage with this ref, without what was purged.

    If the passage was said twice, the later exchange is returned.

    It is looked for in `paths`, then in this project's sessions, and then in whatever else has been searched.
    """

    def read(sessions: Sessions, occurrences: Occurrences) -> Searched:
        """Return the exchange around the passage's last occurrence, or raise `AcmError` if it was purged."""
        judges = Judges(sessions, None)
        exchange = whole_exchange(occurrences[-1][0], judges)
        if not any(found.ref == ref for found in exchange.passages):
            raise AcmError(judges.warnings[0] if judges.warnings else f"{ref} was purged. Only its session holds it.")
        return Searched([exchange], 1, ())

    return with_passage(ref, as_paths(paths, "paths"), read)
