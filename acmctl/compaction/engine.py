"""The one path that files, the Python API and live use share: plan, apply, check."""

from dataclasses import dataclass

from acmctl.base.errors import AcmError, BudgetError, NoTraceError
from acmctl.base.units import plural
from acmctl.compaction.apply import Applied, apply
from acmctl.compaction.plan import Plan
from acmctl.compaction.planning.planner import plan_whole
from acmctl.compaction.planning.settings import Settings
from acmctl.compaction.planning.stable import StablePlanner
from acmctl.signals.reading import from_values
from acmctl.trace.containers import LINEAGE, Episode
from acmctl.trace.faults import find_faults, malformations, new_faults
from acmctl.trace.jsontext import Edits, edited
from acmctl.trace.reader import ParsedTrace


@dataclass
class Compaction:
    """A trace, with the plan and the edits for each of its episodes."""

    trace: ParsedTrace
    settings: Settings
    episodes: list[Applied]

    @property
    def edits(self) -> Edits:
        """Return the edits of all episodes, by their paths in the trace."""
        if len(self.episodes) == 1:  # a long trace has an edit for nearly every record, so they are not copied
            return self.episodes[0].edits
        return {path: value for applied in self.episodes for path, value in applied.edits.items()}

    @property
    def warnings(self) -> list[str]:
        """Return the warnings about what was lost, then those about faults in the input."""
        return [*self.losses, *self.input_faults]

    @property
    def losses(self) -> list[str]:
        """Return warnings about what was lost but should not have been."""
        found = [warning for applied in self.episodes for _, warning in applied.plan.warnings]
        if len(found) > 4:
            found[3:] = [f"and {plural(len(found) - 3, 'more warning')} like these in other episodes"]
        found += dict.fromkeys(warning for episode in self.trace.episodes for warning in episode.thread.warnings)
        if any(episode.remote for episode in self.trace.episodes):
            found.append(
                "the history is on the provider's server (previous_response_id or a thread), so nothing was changed"
            )
        return found

    @property
    def input_faults(self) -> list[str]:
        """Return warnings about the input's own faults, each with its file and line."""
        found = []
        faults: dict[str, list[int]] = {}
        for episode in self.trace.episodes:
            for fault in () if episode.remote else find_faults(episode, self.trace.format):
                faults.setdefault(fault.what, []).append(fault.record.line or fault.record.number)
        for what, lines in faults.items():
            more = f" (and {len(lines) - 1} more)" if len(lines) > 1 else ""
            found.append(f"{self.trace.name}:{lines[0]}: the input has {what}{more}; that is not repaired")
        return found


def compact_trace(trace: ParsedTrace, settings: Settings) -> Compaction:
    """Return the checked compaction of a trace.

    If an episode cannot fit, raise `BudgetError` with the smallest budget that works for all of them.
    """
    trace.count(settings.tokenizer)
    episodes, refusals = [], []
    for episode in trace.episodes:
        try:
            episodes.append(apply(episode, trace.format, _plan_episode(episode, settings)).mended(trace.format))
        except BudgetError as error:
            refusals.append(error)
    if refusals:
        worst = max(refusals, key=lambda error: error.needed)
        raise worst.within(trace.name)
    compaction = Compaction(trace, settings, episodes)
    if any(applied.edits for applied in episodes):
        check(compaction)
    return compaction


def _plan_episode(episode: Episode, settings: Settings) -> Plan:
    """Return the plan for an episode. It is empty if the episode fits, or if the provider holds its history."""
    segments = episode.thread.segments
    if episode.remote or sum(segment.tokens for segment in segments) <= settings.budget:
        return Plan()
    if settings.stable:
        return StablePlanner(episode.thread, settings).advance()
    return plan_whole(episode.thread, settings)


def _parse_output(compaction: Compaction) -> ParsedTrace:
    """Return the output parsed as a trace, as a later reader of the file would see it."""
    trace = compaction.trace
    kept = (record for applied in compaction.episodes for record in applied.episode.records if applied.keeps(record))
    marks: Edits = {(*record.path, LINEAGE): True for record in kept if isinstance(record.value, dict)}
    if not marks and not trace.segments:
        raise NoTraceError.at(
            trace.name, None, "holds nothing that a model reads. Check that it is the file you meant."
        )
    try:
        return from_values(edited(edited(trace.values, marks), compaction.edits), "the output", trace.format.name)
    except AcmError as error:
        raise RuntimeError(f"the output would be refused ({error})") from error


def check(compaction: Compaction) -> None:
    """Raise an error if the output is over the budget or has a fault that the input lacks.

    Unless the input is malformed, such an error is a bug in acmctl.
    """
    trace, settings = compaction.trace, compaction.settings
    output = _parse_output(compaction)
    output.count(settings.tokenizer)
    for before, after in zip(trace.episodes, output.episodes, strict=False):
        tokens = sum(segment.tokens for segment in after.thread.segments)
        if tokens > settings.budget and not before.remote:
            raise RuntimeError(f"the output would hold {tokens} tokens, over the budget of {settings.budget}")
        faults = find_faults(after, trace.format)  # there are seldom any, and then the long input is not searched
        for fault in new_faults(find_faults(before, trace.format), faults) if faults else ():
            for record, what in malformations(before, trace.format):
                raise AcmError.at(
                    trace.name,
                    record.line or record.number,
                    f"s{record.number} is {what}, and a compaction would add {fault.what}. Repair or remove it.",
                )
            raise RuntimeError(f"the output would hold {fault.what} in record {fault.record.number}")
