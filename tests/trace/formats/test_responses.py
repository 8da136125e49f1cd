import json

from acmctl.signals.reading import from_values

ASK = {"role": "user", "content": "Fix it"}
LOG = "".join(f"line {number} of the log\n" for number in range(900))
STEP = [
    {"type": "reasoning", "summary": [], "encrypted_content": "x" * 40},
    {"type": "function_call", "call_id": "1", "name": "bash", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "1", "output": LOG},
]


def test_all_that_the_model_reads_of_a_request_is_found():
    body = {"instructions": "Be brief", "text": {"format": {"schema": {"type": "object"}}}, "input": [ASK, *STEP]}
    segments = from_values([body], "t").segments
    assert " ".join(segment.kind for segment in segments) == "schemas system user reasoning call result"
    assert segments[3].extra_tokens == 10 and segments[4].partner is segments[5]


def test_each_rollout_is_cut_and_keeps_no_copy(acmctl):
    rollout = {
        "responses_create_params": {"input": [ASK]},
        "response": {"output": STEP},
        "metadata": {"model_patch": LOG},
    }
    done = acmctl("compact", "-b", "400", stdin=f"{json.dumps(rollout)}\n" * 2)
    assert len(done.rows) == 2 and "line 450 " not in done.out
