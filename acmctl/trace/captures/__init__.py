"""Proxy captures and exports of OpenTelemetry or Langfuse, which repeat the history in every request or span.

`requests`, `spans` and `langfuse` turn a file into exchanges, and `history` joins those into one request body.
"""

from typing import NamedTuple

from acmctl.base.errors import NoTraceError
from acmctl.base.units import plural
from acmctl.trace.captures.history import CapturedConversation, conversation
from acmctl.trace.captures.langfuse import find_observations, generations
from acmctl.trace.captures.requests import captured_requests
from acmctl.trace.captures.spans import find_spans, model_calls
from acmctl.trace.evidence import CONVERT
from acmctl.trace.model import Vocabulary
from acmctl.trace.source import JsonSource

SPANS = "otel"
"""What `--format` may call an export of spans, which is read as `openai-chat`."""


class Capture(NamedTuple):
    source: JsonSource
    """One request body."""
    lines: list[int]
    """Where its wrapper and each of its messages first stand in the file."""
    format: str | None
    """That in which spans were written down. A proxy's requests are in their provider's."""


def read_capture(source: JsonSource, vocabulary: Vocabulary, spans_only: bool = False) -> Capture | None:
    """None if `source` is no capture."""
    if not spans_only and (exchanges := captured_requests(source.values)):
        what, format = f"is a capture of {plural(len(exchanges), 'request')}", None
    elif not spans_only and (observations := find_observations(source.values)):
        what, format = f"holds {plural(len(observations), 'observation')} of Langfuse", None
        if not (exchanges := generations(observations)):
            way_out = f"Export them with their input and output, or {CONVERT}."
            raise NoTraceError.at(source.name, None, f"{what}, but no generation has messages as its input.", way_out)
    elif spans := find_spans(source.values):
        exchanges, format = model_calls(spans), "openai-chat"
        if not exchanges and (spans_only or any(span.trace for span in spans)):
            raise NoTraceError.at(
                source.name,
                None,
                f"holds {plural(len(spans), 'span')}, but none has messages in the GenAI or "
                "OpenInference attributes. Turn on the capture of message content, and export them again.",
            )
        what = f"holds {plural(len(spans), 'span')}, {len(exchanges):,} of them with a model's input"
    elif spans_only:
        raise NoTraceError.at(
            source.name, None, "holds no OpenTelemetry spans. Leave out --format to have it detected."
        )
    if not exchanges:
        return None
    found = conversation(exchanges, vocabulary)
    places = sorted(set(found.places), key=lambda place: [str(key).zfill(12) for key in place])
    lines = {place: located.line for place, located in zip(places, source.locate(places), strict=True)}
    read = source.replaced(found.body, f"{source.name}: {what}. {_account(found)}")
    return Capture(read, [lines[place] for place in found.places], format)


def _account(found: CapturedConversation) -> str:
    said = f"One conversation of {plural(len(found.places) - 1, 'message')} is read from {found.requests:,} of those"
    said += ", with its last response," if found.answered else ","
    said += " and written as one request body"
    if found.restored:
        said += f". It includes {plural(found.restored, 'message')} that the client had summarised away or changed"
    counts = ((found.others, "other conversation"), (found.asides, "side request"))
    left = " and ".join(plural(count, noun) for count, noun in counts if count)
    return f"{said}. Left out: {left}" if left else said
