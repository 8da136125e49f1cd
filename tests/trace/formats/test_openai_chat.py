import json
from pathlib import Path

import pytest

from acmctl.signals.reading import from_values

ASK = {"role": "user", "content": "Fix it"}
LOG = "".join(f"line {number} of the log\n" for number in range(900))


@pytest.mark.parametrize(
    "field",
    [{"tools": [{"type": "function"}]}, {"kwargs": {"tools": [{}]}}, {"response_format": {"json_schema": {"a": 1}}}],
)
def test_schemas_count_wherever_they_stand(field):
    trace = from_values([{"messages": [ASK], "info": 7, **field}], "t")
    assert [segment.kind for segment in trace.segments] == ["schemas", "user"]


def test_cut_text_survives_in_no_copy(acmctl):
    call = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "bash", "arguments": "{}"}}]}
    result = {"role": "tool", "tool_call_ids": ["1"], "content": LOG, "extra": {"raw_output": LOG}}
    run = {"history": [ASK, call, result], "trajectory": [{"observation": LOG}], "info": {"submission": LOG}}
    done = acmctl("compact", "-b", "400", stdin=json.dumps(run))
    assert done.code == 0 and "line 450 " not in done.out


def test_lineage_on_an_empty_message_is_not_counted(acmctl):
    Path("t.json").write_text(json.dumps([{"role": "system", "content": ""}, ASK]))
    assert acmctl("compact", "t.json", "-b", "40", "-o", "out.json").code == 0
    assert acmctl("verify", "out.json").code == 0
