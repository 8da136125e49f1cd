import pytest

from acmctl.base.errors import AcmError
from acmctl.base.times import parse_time, stamp


@pytest.mark.parametrize(
    "time",
    [
        "2026-08-11T10:00",
        "2026-08-11 10:00 UTC",
        "2026/8/11 19:00 +0900",
        "2026. 8. 11. 10:00",
        "11 Aug 2026 10:00",
        "11-AUG-2026 10:00",
        "August 11th, 2026, 10:00",
        "Tue, 11 Aug 2026 10:00:00 GMT",
        1786442400,
        "1786442400000",
    ],
)
def test_spellings_of_one_moment(time):
    assert stamp(parse_time(time)) == "2026-08-11T10:00:00Z"


def test_a_duration_counts_back_or_ahead():
    since = parse_time("2026-08-11")
    assert [parse_time("1w", ahead=ahead, since=since).day for ahead in (False, True)] == [4, 18]


@pytest.mark.parametrize(("since", "ahead"), [("2026-08-11", False), ("8000-01-01", True)])
def test_a_duration_gives_no_time_that_could_not_be_read_back(since, ahead):
    with pytest.raises(AcmError, match="is not a time"):
        parse_time("99999w", ahead=ahead, since=parse_time(since))


@pytest.mark.parametrize("time", ["08/11/2026", "11.8.2026 10:00", "26-08-11"])
def test_day_and_month_are_never_guessed(time):
    with pytest.raises(AcmError, match="could be in either order"):
        parse_time(time)


@pytest.mark.parametrize("time", [202608111000, "2026-08-11+09:00", "2026-08-11 10.30", "11 Foo 2026", "Aug 2026"])
def test_a_spelling_that_would_give_another_moment_is_refused(time):
    with pytest.raises(AcmError, match="is not a time"):
        parse_time(time)


@pytest.mark.parametrize("time", ["", "soon", "2026-02-30", "11/08/2026", "-3d", "9999-12-31", 42, float("nan"), None])
def test_anything_else_is_refused(time):
    with pytest.raises(AcmError, match="is not a time"):
        parse_time(time)
