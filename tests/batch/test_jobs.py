from pathlib import Path

import pytest

from acmctl import AcmError, BudgetError
from acmctl.batch.jobs import attempt


def failure_of(error):
    def job(file):
        raise error

    return attempt(job, Path("a"))


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (AcmError("has a fault."), "a: has a fault."),
        (AcmError.at("a", 3, "has a fault."), "a:3: has a fault."),
        (AcmError.at("data", 3, "has a fault."), "a: data:3: has a fault."),
    ],
)
def test_a_failure_names_its_file_once(error, message):
    assert failure_of(error).message == message


def test_a_placed_error_keeps_what_it_carries():
    assert failure_of(BudgetError("too small.", 44)).error.needed == 44
