"""Proxy captures and exports of OpenTelemetry or Langfuse, which repeat the history in every request or span.

`requests`, `spans` and `langfuse` turn a file into exchanges. `history` joins those, and `conversations` tells
the conversations from a client's side requests.
"""

from typing import NamedTuple

from acmctl.base.errors import NoTraceError
from acmctl.base.units import plural
from acmctl.trace.captures.conversations import CapturedConversations, find_conversations
from acmctl.trace.captures.langfuse import find_observations, generations
from acmctl.trace.captures.requests import captured_requests
from acmctl.trace.captures.spans import find_spans, model_calls
from acmctl.trace.evidence import CONVERT_ADVICE
from acmctl.trace.model import Vocabulary
from acmctl.trace.source import JsonSource

SPANS = "otel"
"""What `--format` may call an export of spans, which is read as `openai-chat`."""


class Capture(NamedTuple):
    """The conversations that were rebuilt from a capture, ready to be read as an ordinary trace."""

    source: JsonSource
    """One request body, or an array with one for each conversation."""
    lines: list[int]
    """Where each wrapper and each message first stand in the file."""
    format: str | None
    """That in which spans were written down. A proxy's requests are in their provider's."""


def read_capture(source: JsonSource, vocabulary: Vocabulary, revision: int, spans_only: bool = False) -> Capture | None:
    """Return the conversations in a proxy capture or telemetry export, or None if `source` is neither."""
    if not spans_only and (exchanges := captured_requests(source.values)):
        what, format = f"is a capture of {plural(len(exchanges), 'request')}", None
    elif not spans_only and (observations := find_observations(source.values)):
        what, format = f"holds {plural(len(observations), 'observation')} of Langfuse", None
        if not (exchanges := generations(observations)):
            advice = f"Export them with their input and output, or {CONVERT_ADVICE}."
            raise NoTraceError.at(source.name, None, f"{what}, but no generation has messages as its input.", advice)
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
    read = find_conversations(exchanges, vocabulary, revision)
    bodies = [found.body for found in read.found]
    in_order = [place for found in read.found for place in found.places]
    places = sorted(set(in_order), key=lambda place: [str(key).zfill(12) for key in place])
    lines = {place: located.line for place, located in zip(places, source.locate(places), strict=True)}
    joined = source.replaced(bodies if bodies[1:] else bodies[0], f"{source.name}: {what}. {_describe_reading(read)}")
    return Capture(joined, [lines[place] for place in in_order], format)


def _describe_reading(read: CapturedConversations) -> str:
    """Return sentences that tell the user what was read from a capture, and what was left out."""
    first, *more = read.found
    messages = plural(sum(len(found.places) - 1 for found in read.found), "message")
    if more:
        said = f"{len(read.found):,} conversations of {messages} in all are read from {read.requests:,} of those,"
        said += " and written as one request body each"
    else:
        said = f"One conversation of {messages} is read from {read.requests:,} of those"
        said += ", with its last response," if first.answered else ","
        said += " and written as one request body"
    if restored := sum(found.restored for found in read.found):
        said += f". It includes {plural(restored, 'message')} that the client had summarised away or changed"
    counts = ((read.others, "conversation", " in another API's format"), (read.side_requests, "side request", ""))
    left = " and ".join(plural(count, noun) + why for count, noun, why in counts if count)
    return f"{said}. Left out: {left}" if left else said
