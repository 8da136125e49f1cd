import copy
import pickle

import pytest

import acmctl
from tests.builders import LISTS, Say, steps

TURNS = [Say("user", "Check every part."), *steps(20)]


@pytest.mark.parametrize("format", LISTS)
@pytest.mark.parametrize("clone", [lambda one: pickle.loads(pickle.dumps(one)), copy.deepcopy])
def test_a_used_compactor_can_be_copied_and_goes_on_as_the_first_does(format, clone, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text("compact:\n  pins:\n    - pattern: module_part1_7\\b\n")
    first = acmctl.Compactor(4000, policy, system="Be brief.", tools=[acmctl.RECALL_TOOL])
    first(LISTS[format](TURNS[:12]))
    second = clone(first)
    assert "module_part0_9" in second.recall("s3")
    for end in range(12, len(TURNS)):
        messages = LISTS[format](TURNS[:end])
        assert second(messages) == first(messages)
