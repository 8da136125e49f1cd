import pytest

from acmctl.base.errors import AcmError
from acmctl.signals.reading import from_values, read_trace
from tests.conftest import SAMPLES

ASK = {"role": "user", "content": "Hi"}


@pytest.mark.parametrize("sample", sorted((SAMPLES / "formats").iterdir()), ids=lambda path: path.stem)
def test_each_sample_is_detected(sample):
    assert read_trace(sample.read_bytes(), sample.name).format.name == sample.stem


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant"},
        {"role": "assistant", "content": "Hello", "type": "message", "timestamp": "2025-01-01 10:00"},
        {"role": "assistant", "function_call": {"name": "ls", "arguments": "{}"}},
        {"role": "tool", "tool_call_id": "1", "name": "ls", "content": "a.py"},
        {"type": "memory_write", "key": "a", "value": "b"},
    ],
)
def test_a_chat_log_is_not_taken_for_events(message):
    assert from_values([ASK, message], "t").format.name == "openai-chat"


@pytest.mark.parametrize(
    "values",
    [
        [{"type": "user", "message": ASK}],
        [{"user": "ann", "age": 31}, {"user": "bo", "age": 45}],
        [{"agent": "bot", "task": "Fix it", "packets": [{"body": "a b"}]}],
        [{"model": "gpt-4o", "temperature": 0}],
    ],
)
def test_other_formats_are_refused_rather_than_misread(values):
    with pytest.raises(AcmError, match="no conversation in a known format"):
        from_values(values, "t")
