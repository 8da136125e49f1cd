"""A trace file, for programs. Each method imports its own machinery, so that a command loads only what it runs."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from acmctl.api.outputs import Outputs, refuse_overwriting
from acmctl.api.paths import PathName, PathNames, as_path, as_paths, ledger_name, optional_path
from acmctl.api.results import Anticipated, Compacted, Replayed, Shown, Verified
from acmctl.api.tracefile import TraceFile, read_file
from acmctl.base.errors import AcmError
from acmctl.base.tokens import tokenizer_for
from acmctl.base.units import parse_size
from acmctl.trace.jsontext import get
from acmctl.trace.model import Record, Segment

if TYPE_CHECKING:
    from acmctl.analysis.inventory import Inventory
    from acmctl.api.ledger import Ledger
    from acmctl.handoff.checkpoint import Checkpoint
    from acmctl.memory.scopes import ScopeChoice
    from acmctl.policy import PolicyChoice


class Trace:
    """A recorded run. Its methods are the commands, and their keyword arguments are the options.

    `path` may also be a file's bytes or a binary stream, and `name` is what messages call it. Methods see the file
    as it was here, and none changes it; one over 8 MB may grow meanwhile, but must stay in place. Given acmctl's own
    output, all but `inspect` and `verify` work on its original. Errors are `AcmError`.
    """

    def __init__(
        self,
        path: PathName | bytes | BinaryIO,
        *,
        format: str | None = None,
        skip_bad_lines: bool = False,
        name: str | None = None,
    ) -> None:
        given = read_file(path, format, skip_bad_lines, name)
        self.path: Path | None = given.file
        self.name: str = given.trace.name
        self.format: str = given.trace.format.name
        self.warnings: tuple[str, ...] = tuple(given.trace.warnings)
        """What reading left out, such as a torn last line."""
        self.not_counted: str | None = given.trace.format.client_adds or None
        """What the client sends beside the records of this format."""
        self._unused, self._content, self._options = [given], given.content, (format, skip_bad_lines)
        self._file = given.file.absolute() if given.file else None

    @classmethod
    def last(cls, folder: PathName = ".", *, format: str | None = None, skip_bad_lines: bool = False) -> Self:
        """Return the newest Claude Code or Codex session that was started in `folder`."""
        from acmctl.trace.sessions import newest_session

        return cls(newest_session(as_path(folder, "folder").absolute()), format=format, skip_bad_lines=skip_bad_lines)

    def __repr__(self) -> str:
        return f"<Trace {self.name} ({self.format})>"

    def compact(
        self,
        budget: int | str = "32k",
        policy: "PolicyChoice" = None,
        *,
        output: PathName | None = None,
        lineage: PathName | None = None,
        html: PathName | None = None,
        new_session: bool = False,
        stable: bool = False,
        bare: bool = False,
        ledger: "PathName | Ledger | None" = None,
        original: PathNames = None,
        as_original: bool = False,
        tokenizer: str = "auto",
        focus: str | None = None,
    ) -> Compacted:
        """Return the trace cut down to `budget`. Only `output`, `lineage`, `html` and `new_session` write files.

        Raises `BudgetError` if what may not be cut does not fit, and `AlreadyCompactedError` if the trace is acmctl's
        output and its original is not at hand.
        """
        from acmctl.api.compacting import Recipe, refuse_clashes

        original = as_paths(original)
        refuse_clashes(bool(output), new_session, stable, bare, bool(ledger), bool(original), as_original)
        recipe = Recipe.of(budget, policy, tokenizer, stable, bare, as_original, ledger, focus)
        to = Outputs(optional_path(output, "output"), optional_path(lineage, "lineage"), optional_path(html, "html"))
        also_read = [*_existing_paths(getattr(ledger, "path", ledger), policy), *original]
        return recipe.run(self._fresh_parse(), original, to, new_session, also_read)

    def inspect(self, *, top: int | None = 5, tokenizer: str = "auto", prices: PathName | None = None) -> "Inventory":
        """Return where the tokens are.

        `top` is how many of the largest segments and repeats to list, or None for all.
        """
        from acmctl.analysis.inventory import take_inventory
        from acmctl.analysis.replay.prices import Prices

        if top is not None and not (isinstance(top, int) and top >= 0):
            raise AcmError(f"top {top!r:.80} is not a count. Pass 0 or more, or None for all.")
        trace = self._fresh_parse().trace
        return take_inventory(
            trace, tokenizer_for(tokenizer, trace.model), top, Prices(optional_path(prices, "prices"))
        )

    def show(self, *ids: str, grep: str | None = None, original: PathNames = None) -> list[Shown]:
        """Return the original segments with these ids, each like `s42`, `s42.1` or `s10-s40`.

        With `grep`, those of them or of the whole trace in which a line matches, each with only such lines as `text`.
        """
        from acmctl.compaction.readback import look_up, original_text, segments_in
        from acmctl.compaction.search import matching_lines

        whole = self._fresh_parse().original(original).trace
        if grep is None:
            parts = (part for wanted in ids for part in look_up(whole.records, str(wanted), whole.name))
            return [_as_shown(part, original_text(part)) for part in parts]
        found = matching_lines(segments_in(whole.records, ids, whole.name), grep)
        by_segment = groupby(found, lambda line: line.segment)
        return [_as_shown(segment, "\n".join(line.text for line in lines)) for segment, lines in by_segment]

    def verify(
        self,
        *,
        original: PathNames = None,
        lineage: PathName | None = None,
        budget: int | str | None = None,
        tokenizer: str | None = None,
    ) -> Verified:
        """Return the promises that this compacted trace breaks. `budget` and `tokenizer` default to those recorded."""
        from acmctl.compaction.verify import verify

        tokens, given = None if budget is None else parse_size(budget), self._fresh_parse()
        result = verify(
            given.trace, given.file, as_paths(original), optional_path(lineage, "lineage"), tokens, tokenizer
        )
        return Verified(tuple(result.findings), result.tokens, result.budget, result.rows, result.appended)

    def checkpoint(
        self, budget: int | str = "2k", *, original: PathNames = None, tokenizer: str = "auto"
    ) -> "Checkpoint":
        """Return the state of the run for whoever takes it over, in quotes from the trace."""
        from acmctl.handoff.checkpoint import make_checkpoint

        tokens, whole = parse_size(budget), self._fresh_parse().original(original).trace
        return make_checkpoint(whole, tokens, tokenizer_for(tokenizer, whole.model))

    def anticipate(
        self,
        budget: int | str = "4k",
        *,
        workspace: PathName | None = None,
        ledger: "PathName | Ledger | None" = None,
        scope: "ScopeChoice" = None,
        policy: "PolicyChoice" = None,
        original: PathNames = None,
        tokenizer: str = "auto",
    ) -> Anticipated:
        """Return what the next steps will probably need. Without `ledger`, one is looked for as on the command line.

        `policy` is for opening a ledger: a `Ledger` keeps its own.
        """
        from acmctl.api.ledger import Ledger
        from acmctl.handoff.anticipate import anticipate
        from acmctl.trace.conversation import main_episode
        from acmctl.trace.formats.metadata import working_folder

        tokens, given = parse_size(budget), self._fresh_parse()
        memory = (
            ledger
            if isinstance(ledger, Ledger)
            else Ledger(None if ledger is None else ledger_name(ledger), policy, scope)
        )
        whole = given.original(original).trace
        counter = tokenizer_for(tokenizer, whole.model)
        whole.count(counter)
        threads, index = [episode.thread.segments for episode in whole.episodes] or [[]], main_episode(whole)
        # By text, so that it also serves an output without lineage.
        kept = None if whole is given.trace else {segment.text for segment in given.trace.segments}
        needs, left_out = anticipate(
            threads[index],
            tokens,
            counter,
            root=working_folder(whole.records) or "",
            workspace=optional_path(workspace, "workspace"),
            retrieve=(lambda query: memory.retrieve(query, limit=3, scope=scope)) if memory.exists() else None,
            lost=None if kept is None else lambda segment: segment.text not in kept,
        )
        text = "".join(need.render() for need in needs)
        missing = ledger and not memory.exists()
        warnings = (f"there is no ledger at {memory.path}",) if missing else ()
        return Anticipated(
            tuple(needs), text, counter.count(text), left_out, counter.label, index + 1, len(threads), warnings
        )

    def replay(
        self,
        budget: int | str | Sequence[int | str] | None = None,
        policy: "PolicyChoice | Sequence[PolicyChoice]" = None,
        *,
        at: int | str | None = None,
        prices: PathName | None = None,
        html: PathName | None = None,
        tokenizer: str = "auto",
    ) -> Replayed:
        """Return what compaction would have saved and lost, request by request.

        Pass lists to compare budgets or policies.

        Without `budget`, it prices the proxy's default. With `at`, it also prices the plugin, which compacts to
        `budget` whenever the context reaches that size.
        """
        from acmctl.api.replaying import Replayer, summed

        replayer, page = Replayer.of(budget, policy, prices, tokenizer, at), optional_path(html, "html")
        policies = policy if isinstance(policy, list | tuple) else [policy]
        refuse_overwriting({"--html": page}, _existing_paths(self._file or "/dev/stdin", prices, *policies))
        return summed([replayer.play(self._fresh_parse())], page)

    def _fresh_parse(self) -> TraceFile:
        """Return a parse that no other call has used, since counting and planning write on the segments."""
        try:
            given = self._unused.pop()
        except IndexError:
            given = read_file(bytes(self._content), *self._options, self.name)
        # A relative path names another file once the program has changed its working directory.
        return replace(given, file=self.path if self.path and self.path.absolute() == self._file else self._file)


def _existing_paths(*options: Any) -> list[Path]:
    """Return those of the values that name something on disk, as paths."""
    return [Path(name) for name in options if isinstance(name, str | os.PathLike) and os.path.exists(name)]  # noqa: PTH110


def _as_shown(part: Segment | Record, text: str) -> Shown:
    """Return a segment or a bookkeeping record, with this text, as a result of `show`."""
    if isinstance(part, Record):
        return Shown(f"s{part.number}", "bookkeeping", None, part.line, text, part.value)
    return Shown(part.id, part.kind, part.tool_name or None, part.record.line, text, get(part.record.value, *part.path))
