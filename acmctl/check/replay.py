"""A check file's limits on the figures of a replay in stable mode."""

from collections.abc import Iterator, Sequence

from acmctl.analysis.replay import replay
from acmctl.base.yamlfile import Size
from acmctl.check.spec import ReplaySection
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.reader import ParsedTrace


def broken_limits(
    limits: ReplaySection, trace: ParsedTrace, policy: CompactPolicy, budgets: Sequence[int]
) -> Iterator[tuple[str, str]]:
    """Replay the trace at each budget, and yield the key and a message for each limit that is broken.

    Recorded usage and times are not used, so the result depends on the trace's text alone.
    """
    for row in replay([trace], budgets, {"checked": policy}, text_only=True):
        for key, given in limits.given().items() if row.method == "stable" else ():
            bound, _, figure = key.partition("_")
            limit, value = given.tokens if isinstance(given, Size) else given, getattr(row.totals, figure)
            if value > limit if bound == "max" else value < limit:
                side = "over" if bound == "max" else "under"
                yield key, f"{figure} is {value:,} at a budget of {row.budget:,}, {side} the limit of {limit:,}."
