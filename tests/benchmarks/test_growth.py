import pytest

import acmctl
from benchmarks import growth


@pytest.mark.parametrize(
    ("label", "format"),
    list(
        zip(
            growth.FORMATS,
            ["openai-chat", "anthropic", "responses", "gemini", "langchain", "openai-chat", "pydantic-ai"],
            strict=True,
        )
    ),
)
def test_a_growing_history_gives_what_a_new_compactor_does_in_each_format(label, format):
    compactor, messages = acmctl.Compactor(3000), []
    for step in growth.history(16):
        messages += [converted for message in step for converted in growth.FORMATS[label](message)]
        result = compactor(messages)
    fresh = acmctl.Compactor(3000, format=format)(messages)
    assert (result, result.lineage) == (fresh, fresh.lineage)
    assert any(not row["kept"] for row in result.lineage)
