"""The fuzz targets, without atheris."""

import pytest

from scripts.fuzz import TARGETS, try_trace
from scripts.fuzz_mutator import Mutator
from scripts.fuzz_seeds import FINDS


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_run_to_the_end_and_their_mutants_raise_only_our_errors(name, tmp_path_factory):
    target = TARGETS[name]
    mutate = Mutator(target.inputs, lambda data, most: data[: len(data) // 2])
    for number, seed in enumerate(target.inputs.seeds()):
        target.attempt(seed, tmp_path_factory.mktemp(name))
        target.run(mutate(seed, 40_000, number))


@pytest.mark.parametrize("find", FINDS, ids=lambda find: find.stem)
def test_an_earlier_find_compacts_and_verifies(find, tmp_path):
    try_trace(find.read_bytes(), tmp_path)
