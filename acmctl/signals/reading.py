"""The reader that all of acmctl uses: the formats, with the harnesses' vocabulary to tell who is speaking."""

from acmctl.signals.harness import speaker_of
from acmctl.trace.reader import Reader

READER = Reader(speaker_of)
read_trace, from_source, from_values = READER.read_trace, READER.from_source, READER.from_values
