"""The reader that all of acmctl uses: the formats, with the harnesses' vocabulary to tell who is speaking."""

from acmctl.signals.harness import speaker_of
from acmctl.trace.model import REVISION
from acmctl.trace.reader import Reader

READERS = {revision: Reader(speaker_of, revision) for revision in range(REVISION, 0, -1)}
"""Today's reader first, then those that earlier releases wrote their outputs with."""
READER = READERS[REVISION]
read_trace, from_source, from_values = READER.read_trace, READER.from_source, READER.from_values
