"""Fields that a provider needs although the text beside them is dropped."""

import json

from tests.builders import log

POINT = {"cachePoint": {"type": "default"}}


def compacted(acmctl, tmp_path, request):
    """The messages that are left, once `verify` has accepted them."""
    original, output = tmp_path / "request.json", tmp_path / "small.json"
    original.write_text(json.dumps(request))
    assert acmctl("compact", original, "--budget", 2500, "-o", output).code == 0
    verdict = acmctl("verify", output, "--original", original)
    assert verdict.code == 0, verdict.out + verdict.err
    return json.loads(output.read_text())["messages"]


def test_a_cache_point_on_a_dropped_message_moves_to_the_one_before(acmctl, tmp_path):
    messages = [{"role": "user", "content": [{"text": "Count the rows."}]}]
    for step in range(40):
        use = {"toolUseId": f"t{step}", "name": "bash", "input": {"command": f"make {step}"}}
        result = {"toolUseId": f"t{step}", "content": [{"text": log(f"part{step}", 40)}]}
        messages.append({"role": "assistant", "content": [{"toolUse": use}]})
        messages.append({"role": "user", "content": [{"toolResult": result}, *[POINT] * (step == 3)]})
    left = compacted(acmctl, tmp_path, {"modelId": "anthropic.claude-sonnet-4-5", "messages": messages})
    assert '"t3"' not in json.dumps(left)
    (place,) = [index for index, message in enumerate(left) if message["content"][-1] == POINT]
    assert place <= 6


def test_a_kept_call_whose_reasoning_is_dropped_keeps_a_field_that_is_not_empty(acmctl, tmp_path):
    messages = [{"role": "user", "content": "Count the rows."}]
    for step in range(12):
        call = {"id": f"c{step}", "type": "function", "function": {"name": "bash", "arguments": f'{{"n": {step}}}'}}
        messages.append({"role": "assistant", "reasoning_content": "Hm. " * 200, "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": log(f"part{step}", 40)})
    left = compacted(acmctl, tmp_path, {"messages": messages})
    assert {message["reasoning_content"] for message in left if "tool_calls" in message} == {" ", "Hm. " * 200}
