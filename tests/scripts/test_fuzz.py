"""The fuzz targets, without atheris."""

import pytest

from scripts.fuzz import TARGETS, Mutator


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_run_to_the_end_and_their_mutants_raise_only_our_errors(name, tmp_path_factory):
    target = TARGETS[name]
    mutate = Mutator(target.inputs, lambda data, most: data[: len(data) // 2])
    for number, seed in enumerate(target.inputs.seeds()):
        target.attempt(seed, tmp_path_factory.mktemp(name))
        target.run(mutate(seed, 40_000, number))
