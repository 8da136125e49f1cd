"""What became of each segment of a record, and whether the markers for cuts in it are true."""

import re
from dataclasses import dataclass, field
from typing import Any

from acmctl.compaction.alignment import is_shortened, trees_by_path
from acmctl.compaction.json_alignment import Remains, remains_of
from acmctl.compaction.jsontree import count_values
from acmctl.compaction.markers import MARKER, starts_line
from acmctl.compaction.verify import forms
from acmctl.trace.jsontext import Path, get, loads, text_at
from acmctl.trace.model import Record, Segment, Step
from acmctl.trace.reader import BLANK_REASONING


@dataclass
class Changes:
    """How a record of an output differs from its source."""

    faults: list[str] = field(default_factory=list)
    markers: list[re.Match[str]] = field(default_factory=list)
    """Those that acmctl added, in order. Any that the source quotes are not among them."""
    present: list[Segment] = field(default_factory=list)
    """The source's segments that stay, or for which a marker stands in place."""
    shortened: dict[Segment, int] = field(default_factory=dict)
    """The replies that lost lines, and how many."""


def changes_to(source: Record, values: dict[Path, Any], newest: Step | None, keeps_json: bool) -> Changes:
    """Return how a record differs from `source`. `values` holds the output's value for each path of the source."""
    changes = Changes()
    for segment in source.segments:
        value, old = values.get(segment.path), get(source.value, *segment.path)
        is_blank = value in (None, "") or (segment.kind == "reasoning" and value == BLANK_REASONING)
        if is_blank and (value != old or segment.path not in values):
            continue
        changes.present.append(segment)
        if segment.kind == "image" and text_at(value, "text") != text_at(old, "text"):
            _check_image_marker(segment, text_at(value, "text"), changes)
        for place, body in enumerate(() if segment.signed else segment.bodies):
            if (new := values.get(body.path)) in (None, "", get(source.value, *body.path)):
                continue
            if segment.kind == "reply" and body.plain and is_shortened(new, body.value):
                changes.shortened[segment] = len(body.value.splitlines()) - len(new.splitlines())
                continue
            if (segment.by_agent or place < segment.call_bodies) and (segment.kind, segment.step) != ("call", newest):
                changes.faults.append(f"the model wrote {segment.id}, so no marker may stand in it")
            if tree := trees_by_path(segment).get(body.path):
                remains = remains_of(new, body.value, tree)
                if remains and (keeps_json or remains.json or _counts_values(remains)):
                    _check_json_cuts(segment, remains, body.value, changes)
                    continue
                if keeps_json:
                    changes.faults.append(f"{segment.id} is JSON, and was not cut as JSON")
            new = loads(new) if body.encoded else new
            for path, text in body.texts:
                _check_text_cuts(segment, get(new, *path), text, "" if body.encoded else "\n", changes)
    return changes


def _check_image_marker(image: Segment, text: str, changes: Changes) -> None:
    """Add the markers that replace an image to `changes`, and a fault if they are not the expected ones."""
    found = forms.markers_in(text)
    changes.markers += found
    if "".join(m[0] for m in found if m.re is forms.NOTICE) + f"[acm {image.id}: image left out]" != text:
        changes.faults.append(f"what stands for the image {image.id} is not its marker")


def _counts_values(remains: Remains) -> bool:
    """True if a marker outside the JSON gives a number of values that were cut."""
    return any(marker.re is forms.CUT and marker["unit"] == "value" for marker in forms.markers_in(remains.markers))


def _check_json_cuts(segment: Segment, remains: Remains, old: str, changes: Changes) -> None:
    """Add the markers of a cut JSON result to `changes`, and a fault if they miscount or name another segment."""
    outside = forms.markers_in(remains.markers)
    inside = [marker for marker in forms.markers_in(remains.json) if marker[0] not in old]
    changes.markers += outside + inside
    lost = count_values(loads(old)) - (count_values(loads(remains.json)) if remains.json else 0)
    said = [(m["id"], m["unit"], forms.number(m["count"])) for m in outside if m.re is forms.CUT]
    if said != [(segment.id, "value", lost)] * bool(lost) or any(marker["id"] != segment.id for marker in inside):
        changes.faults.append(f"the markers in {segment.id} do not say how much of it was cut")
    known = "".join(marker[0] for marker in outside if marker.re is not forms.IMAGE)
    for alien in (marker for marker in MARKER.findall(remains.markers) if marker not in known):
        changes.faults.append(f"{alien} is not a marker that acmctl writes here")


def _check_text_cuts(segment: Segment, new: str, old: str, line_end: str, changes: Changes) -> None:
    """Add the markers in `new` to `changes`, and a fault unless they account exactly for what `old` lost."""
    read = position = 0  # in `new`, and in `old`
    for marker in forms.markers_in(new) if new != old else ():
        if marker.start() < read or old.startswith(new[read : marker.end()], position):
            continue  # the original quotes it
        piece = new[read : marker.start()]
        if not old.startswith(piece, position) and old[position:] + line_end != piece:
            break
        read, position = marker.end(), min(position + len(piece), len(old))
        changes.markers.append(marker)
        if marker.re is forms.CUT:
            end = _end_of_cut(old, position, marker)
            if marker["id"] != segment.id or end is None:
                changes.faults.append(f"{marker[0]} is not true of {segment.id}")
                return
            position = end
            read += end < len(old) and starts_line(old, end) and new.startswith("\n", read)
        elif marker.re is forms.IMAGE or (marker.re is not forms.NOTICE and segment.by_agent):
            changes.faults.append(f"{marker[0]} may not stand in {segment.id}")
        elif not position and new.startswith(line_end, read):
            read += len(line_end)
    if new[read:] != old[position:]:
        known = {marker[0] for marker in forms.markers_in(new)}
        alien = [m for m in MARKER.findall(new) if m not in old and not any(m in text for text in known)]
        changes.faults.append(
            f"{alien[0]} is not a marker that acmctl writes"
            if alien
            else f"the markers in {segment.id} do not say how much of it was cut"
        )


def _end_of_cut(old: str, start: int, marker: re.Match[str]) -> int | None:
    """Return the position in `old` where the cut that a marker describes ends, or None if it cannot be true."""
    count = forms.number(marker["count"])
    if marker["unit"] == "value":
        return None
    if marker["unit"] == "character":
        return start + count if 0 < count <= len(old) - start else None
    lines = old[start:].splitlines(keepends=True)
    return start + sum(map(len, lines[:count])) if 0 < count <= len(lines) and starts_line(old, start) else None
