import json
import re

import pytest

from acmctl.signals.reading import read_trace
from tests.builders import Say, anthropic, chat, responses, steps
from tests.trace.formats.test_more_formats import STORIES

TURNS = [Say("user", "Fix it."), *steps(2, 3), Say("assistant", "Done.")]
BUILDS = [lambda: chat(TURNS), lambda: anthropic(TURNS), lambda: responses(TURNS), STORIES["gemini"][1]]


def read(text):
    trace = read_trace(text.encode(), "t.json")
    return trace.format.name, [(segment.kind, segment.text, bool(segment.partner)) for segment in trace.segments]


@pytest.mark.parametrize("build", BUILDS, ids=["chat", "anthropic", "responses", "gemini"])
@pytest.mark.parametrize("respell", [str.title, str.upper, " {} ".format])
def test_a_role_is_read_in_any_case(build, respell):
    clean = json.dumps(build())
    typed = re.sub(r'(?<="role": ")\w+', lambda role: respell(role[0]), clean)
    assert typed != clean and read(typed) == read(clean)
