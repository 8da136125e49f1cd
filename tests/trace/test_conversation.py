from acmctl.ingest.instructions import find_instructions
from acmctl.signals.reading import from_values
from acmctl.trace.conversation import main_episode


def trajectory(message, **header):
    call = {"tool_call_id": "c", "function_name": "bash", "arguments": {"command": "ls"}}
    results = [{"source_call_id": "c", "content": "a"}]
    step = {"source": "agent", "tool_calls": [call], "observation": {"results": results}}
    return {"schema_version": "ATIF-v1.6", **header, "steps": [{"source": "user", "message": message}, step]}


def test_a_subagents_episode_is_not_the_conversation_nor_its_prompt_the_users_word():
    child = trajectory("Never change any file.", parent_trajectory_ref={"session_id": "one"})
    trace = from_values([[trajectory("Always run the tests."), child]], "t")
    assert (len(trace.episodes), main_episode(trace)) == (2, 0)
    assert [found.value for found in find_instructions(trace)] == ["Always run the tests."]
