import pytest

from acmctl.base.errors import AcmError
from acmctl.trace.jsontext import DELETE
from acmctl.trace.source import parse


def test_values_know_their_lines():
    assert [item.line for item in parse(b'{"a":1}{"a":2}\n\n{\n"a":3}\n[4]', "t").items] == [1, 1, 3, 5]


def test_bad_lines_can_be_skipped():
    source = parse(b"{}\noops\n\0\0\n[]\n", "t", skip_bad_lines=True)
    assert source.values == [{}, []]
    assert source.warnings == ["t:2: not valid JSON (expecting value at column 1); 2 bad lines left out"]


def test_a_line_torn_inside_a_character_is_left_out():
    source = parse('{}\n{"a": "한'.encode()[:-1], "t")
    assert source.values == [{}] and "torn" in source.warnings[0]


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize(("above", "cause"), [(b"```json", "a Markdown fence"), (b"// exported", "a comment")])
def test_a_stray_line_above_a_document_is_to_be_repaired_not_skipped(above, cause, skip):
    with pytest.raises(AcmError, match=f"t:1: not valid JSON .{cause} at column 1.. Repair it"):
        parse(above + b'\n{\n "a": [\n  "b"\n ]\n}\n', "t", skip)


def test_writing_keeps_bytes_and_line_ends():
    source = parse(b'{ "a": 1.0 }\r\n{}\r\n{"b": 1}\r\n', "t")
    assert source.write({(1,): DELETE, (2, "b"): 2}) == b'{ "a": 1.0 }\r\n{"b": 2}\r\n'
