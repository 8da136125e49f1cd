from acmctl.signals.reading import from_values


def test_a_logged_exchange_is_read_whole():
    use = {"type": "tool_use", "id": "1", "name": "ls", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "1", "is_error": True, "content": [{"type": "image"}]}
    messages = [
        {"role": "user", "content": "Look"},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm", "signature": "x"}, use]},
        {"role": "user", "content": [result, {"type": "text", "text": "Go on"}]},
    ]
    request = {"model": "claude-opus-4-5", "system": "Be brief", "tools": [{"input_schema": {}}], "messages": messages}
    trace = from_values([{"request": request, "response": {"role": "assistant", "content": "Done"}}], "t")
    assert (trace.format.name, trace.model) == ("anthropic", "claude-opus-4-5")
    assert " ".join(s.kind for s in trace.segments) == "schemas system user reasoning call result image user reply"
    thinking, call, answer, image = trace.segments[3:7]
    assert thinking.signed and call.partner is answer and answer.failed and image.parent is answer


def test_a_cache_mark_on_an_unknown_block_is_not_counted():
    message = {"role": "user", "content": [{"type": "future", "cache_control": {"type": "ephemeral"}}]}
    assert from_values([message], "t").segments[0].text == '{"type":"future"}'
