"""Adds up the replays of many traces, and sets them beside what those traces really cost."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import compress
from typing import NamedTuple

from acmctl.analysis.bill import counted_once, is_since
from acmctl.analysis.cost import INPUT, PARTS, Charge
from acmctl.analysis.replay.figures import ReplayRow

TOLERANCE = 0.15


class Played(NamedTuple):
    """One trace's rows, and the charges that it recorded."""

    rows: list[ReplayRow]
    charges: list[Charge]


def counted(traces: Sequence[Played], since: datetime | None) -> list[Played]:
    """Return each trace with its requests from `since` on, less those that an earlier trace holds too."""
    kept, seen = [], set[str]()
    for trace, charges in zip(traces, counted_once([trace.charges for trace in traces], since), strict=True):
        requests = trace.rows[0].requests
        counts = [request.key not in seen and is_since(request.time, since) for request in requests]
        seen.update(request.key for request in requests if request.key)
        rows = [replace(row, requests=list(compress(row.requests, counts))) for row in trace.rows]
        kept.append(Played(rows, charges))
    return kept


def summed_rows(traces: Sequence[Played]) -> list[ReplayRow]:
    """Return one row for each method, with all the traces' requests and their total in dollars."""
    rows = [
        replace(same[0], requests=[request for row in same for request in row.requests])
        for same in zip(*(trace.rows for trace in traces), strict=True)
    ]
    if any(trace.charges for trace in traces):
        totals = [sum(_would_cost(trace, trace.rows[index]) for trace in traces) for index in range(len(rows))]
    else:
        totals = list(map(_replayed_dollars, rows))
    return [
        replace(row, dollars=round(total, 6), saved=round(1 - total / totals[0], 4)) if totals[0] else row
        for row, total in zip(rows, totals, strict=True)
    ]


def is_rough(trace: Played) -> bool:
    """Return True if replaying the trace as it was recorded comes far from what its input really cost."""
    return bool(paid := _recorded_input_dollars(trace)) and abs(_replayed_dollars(trace.rows[0]) / paid - 1) > TOLERANCE


def _would_cost(trace: Played, row: ReplayRow) -> float:
    """Return what the session would have cost with the row's method: its recorded cost, with the input scaled.

    The scale is the row's replayed cost divided by that of the replay as recorded.
    """
    whole, paid = sum(charge.cost_of(*PARTS) for charge in trace.charges), _recorded_input_dollars(trace)
    if not (baseline := _replayed_dollars(trace.rows[0])):
        return whole
    replayed = _replayed_dollars(row)
    scaled = paid * replayed / baseline
    if baseline > paid * (1 + TOLERANCE):  # it was sent smaller than its file says, as behind the proxy
        scaled = max(scaled, min(replayed, paid))  # and cannot make that saving twice
    return whole - paid + scaled


def _recorded_input_dollars(trace: Played) -> float:
    """Return what the main agent's input really cost, going by the recorded usage."""
    return sum(charge.cost_of(*INPUT) for charge in trace.charges if not charge.logged_by_parent)


def _replayed_dollars(row: ReplayRow) -> float:
    """Return what the input of all the row's requests costs in the replay."""
    return sum(request.dollars or 0 for request in row.requests)
