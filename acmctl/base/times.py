"""Times and durations as people type them. Every time is UTC."""

import re
from datetime import UTC, datetime, timedelta

from acmctl.base.errors import AcmError

TICK = timedelta(microseconds=1)
_DURATION = re.compile(r"(\d{1,5}(?:\.\d{1,6})?) ?([smhdw]|min)", re.IGNORECASE | re.ASCII)
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_YEAR_FIRST = re.compile(r"(\d{4})[-/.] ?(\d\d?)[-/.] ?(\d\d?)\.?(?:[Tt ]+(\d\d?)(.*))?", re.ASCII)
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?\b")
_EPOCH = re.compile(r"(?!20\d{10}$)\d{9,13}(\.\d+)?", re.ASCII)  # 202608111000 is no day in 1976
_MISREAD = re.compile(r"[\d-]{8,10}(?:\+|T\d\d\.)")  # `fromisoformat` takes 2026-08-11+09:00 for nine o'clock
_MONTHS = "january february march april may june july august september october november december"
_NAMED_MONTH = (
    r"(?ai)(?:[a-z]{3,9}, )?(?:(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[ -])?(?P<month>[a-z]{3,9})\.?"
    r"(?(day)| (?P<later>\d\d?)(?:st|nd|rd|th)?),?[ -](?P<year>\d{4}),?(?P<clock> .*)?"
)

Time = datetime | str | int | float


def now() -> datetime:
    """Return the current time in UTC."""
    return datetime.now(UTC)


def parse_duration(text: object) -> timedelta:
    """Return the length of time that a text such as `12h` or `7d` gives, or raise `AcmError`."""
    if match := _DURATION.fullmatch(str(text).strip()):
        return timedelta(seconds=float(match[1]) * _SECONDS[match[2].lower()])
    raise AcmError(f"{text!r:.80} is not a duration. Write it like 12h, 7d or 2w")


def parse_time(time: Time, what: str = "time", ahead: bool = False, since: datetime | None = None) -> datetime:
    """Return the UTC time for ISO 8601, `11 Aug 2026`, Unix seconds or milliseconds, `now`, or a duration.

    A duration such as `7d` counts back from `since` (by default now), or forward with `ahead`. `what` names the value
    in an error.
    """
    try:
        if is_relative(time):
            span = timedelta() if str(time).strip().lower() == "now" else parse_duration(time)
            moment = (since or now()) + (span if ahead else -span)
        else:
            moment = _parse_absolute(time)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if 1000 <= moment.year < 9000:
            return moment
    except (ValueError, OverflowError, OSError):
        pass
    cause = ": its day and month could be in either order" if _YEAR_LAST.match(str(time).strip()) else ""
    raise AcmError(f"{what} {time!r:.80} is not a time{cause}. Write it like 2026-08-11, 2026-08-11T10:00Z or 7d.")


def is_relative(time: Time) -> bool:
    """True for `now` or a duration such as `7d`."""
    return isinstance(time, str) and (time.strip().lower() == "now" or bool(_DURATION.fullmatch(time.strip())))


def _parse_absolute(time: Time) -> datetime:
    """Return the time that a date or a Unix timestamp gives, or raise ValueError."""
    if isinstance(time, datetime):
        return time
    text = str(time).strip()
    if _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(float(text) / (1000 if float(text) > 1e11 else 1), UTC)
    if match := _YEAR_FIRST.fullmatch(_month_as_number(text)):
        clock = re.sub(r"(?i) ?(utc|gmt|z)$", "Z", match[5] or "").replace(" ", "")
        text = f"{match[1]}-{match[2]:0>2}-{match[3]:0>2}" + (f"T{match[4]:0>2}{clock}" if match[4] else "")
    if _MISREAD.match(text):
        raise ValueError(text)
    return datetime.fromisoformat(text)


def _month_as_number(text: str) -> str:
    """Return a date such as `11 Aug 2026` as `2026-8-11`. Any other text is returned as it is."""
    if text[:4].isdigit() or not (date := re.fullmatch(_NAMED_MONTH, text)):
        return text
    month = [name.startswith(date["month"].lower()) for name in _MONTHS.split()].index(True) + 1
    return f"{date['year']}-{month}-{date['day'] or date['later']}{date['clock'] or ''}"


def stamp(moment: datetime) -> str:
    """Return the time in ISO 8601, with `Z` for UTC."""
    return moment.isoformat().replace("+00:00", "Z")
