"""A Bedrock Converse loop, as docs/integrations.md describes it."""

from itertools import pairwise

import acmctl


def test_converse_messages_fit_take_turns_and_offer_the_recall_tool():
    recall = acmctl.RECALL_TOOL["function"]
    schema = {"json": recall["parameters"]}
    tools = [{"toolSpec": {"name": recall["name"], "description": recall["description"], "inputSchema": schema}}]
    history = [{"role": "user", "content": [{"text": "Find the failing service."}]}]
    for step in range(20):
        log = "".join(f"service {step} answered request {line} in time\n" for line in range(60))
        call = {"toolUseId": f"t{step}", "name": "read_log", "input": {"service": step}}
        result = {"toolUseId": f"t{step}", "content": [{"text": log}]}
        history += [
            {"role": "assistant", "content": [{"toolUse": call}]},
            {"role": "user", "content": [{"toolResult": result}]},
        ]

    sent = acmctl.Compactor("2k")(history, system=[{"text": "You watch the services."}], tools=tools)

    assert sent.tokens <= 2000 and len(sent.messages) < len(history)
    assert all(first["role"] != second["role"] for first, second in pairwise(sent.messages))
    assert "acm_recall" in str(sent.messages)
    assert "service 0 answered request 59" in sent.recall("s3")
