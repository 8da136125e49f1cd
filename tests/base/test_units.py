import pytest

from acmctl.base.errors import AcmError
from acmctl.base.units import parse_size


@pytest.mark.parametrize("size", ["32k", "32K", "32,000", "32_000", " 32 k ", "0.032m", 32000])
def test_sizes_are_read_as_people_type_them(size):
    assert parse_size(size) == 32_000


@pytest.mark.parametrize("size", ["0", "-5", "abc", "", "1.5", "32.000", "1,5k", "1e9", "nan", True])
def test_anything_else_is_refused(size):
    with pytest.raises(AcmError, match="Write it like 32k"):
        parse_size(size)
