"""Dates as cameras, editors and messengers write them, to ISO 8601. Time zones are dropped."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time
from email.utils import parsedate

# The year of the oldest surviving photograph.
_FIRST_YEAR = 1826
# The zero of QuickTime's clock and of Unix's, which a device writes if it was never set.
_UNSET_CLOCKS = ("1904-01-01T00:00:00", "1970-01-01T00:00:00")
_MONTHS = 12

_YEAR_FIRST = re.compile(r"(\d{4})\D{1,2}(\d\d?)\D{1,2}(\d\d?)(?!\d)|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)\D(\d\d?)\D(\d{4})")
_ZONE = re.compile(r"(?<=:\d\d)[-+]\d\d.*")
_TIME = re.compile(
    r"(?:[^\d+]{0,4}?)(?:(\d\d)(\d\d)(\d\d)|(\d\d?)[^\d+]{1,2}(\d\d?)(?:[^\d+Z]{1,2}(\d\d?))?)"
    r"(?:\.\d+)?\s?([ap]m\b)?",
    re.IGNORECASE,
)

_DAY = r"(?:19|20)\d{6}"
_CAMERA = "(?:img|pxl|vid|ptt|aud|pano|burst|dsc|pic|photo|image|screenshot|scan|wp|win|dji|图片)"
# Eight digits alone may as well be an article's number, so they need a time or a camera's prefix.
_IN_A_NAME = re.compile(
    r"(?<!\d)(?P<separated>(?:19|20)\d\d(?P<separator>[-_.])\d\d(?P=separator)\d\d(?!\d).*)"
    rf"|(?<![a-z\d])(?P<with_time>{_DAY}[-_ t]\d{{6}}(?:\d{{3}})?)(?![a-z\d])"
    rf"|{_CAMERA}[-_ ]?(?P<after_prefix>{_DAY}(?:\d{{6}}|\d{{9}})?(?!\d).*)"
    r"|@(?P<telegram>\d\d-\d\d-\d{4}_.*)"
)
_YEAR_OR_MONTH = re.compile(r"(\d{4})(?:-(\d\d))?")
_MILLISECONDS_IN_A_NAME = re.compile(r"(?:mmexport|wx_camera_|fb_img_|img_)(1\d{12})(?!\d)")


def stated(text: str) -> str:
    """Return the date in a text; or "", unless it is a whole day that reads in one way only.

    A general parser would guess the order of 01/02/2019, and fill in a missing day.
    """
    text = text.strip()
    if found := _YEAR_FIRST.match(text):
        year, month, day = (int(number) for number in found.groups() if number)
        return _iso(year, month, day, _time(text[found.end() :]))
    if found := _YEAR_LAST.match(text):
        month, day = sorted([int(found[1]), int(found[2])])
        is_ambiguous = day <= _MONTHS and day != month
        if is_ambiguous:
            return ""
        return _iso(int(found[3]), month, day, _time(text[found.end() :]))
    with suppress(ValueError, OverflowError):
        if spelled := parsedate(text):
            year, month, day, hour, minute, second = spelled[:6]
            return _iso(year, month, day, time(hour, minute, second))
    return ""


def first_of(texts: Iterable[str]) -> str:
    """Return the first date that any of the texts states, or ""."""
    for text in texts:
        if found := stated(text):
            return found
    return ""


def year_or_month(text: str) -> str:
    """Return a text such as 1987 or 1987-08 as it is, and "" for any other."""
    found = _YEAR_OR_MONTH.fullmatch(text)
    return text if found and _iso(int(found[1]), int(found[2] or 1), 1, None) else ""


def first_moment(iso: str) -> datetime:
    """Return when a year, a month, a day or a second begins."""
    return datetime.fromisoformat(iso + "0000-01-01"[len(iso) :])


def of_timestamp(seconds: float) -> str:
    """Return a Unix time as a date in UTC, or "" if no photo can be of that time."""
    with suppress(ValueError, OverflowError, OSError):
        moment = datetime.fromtimestamp(int(seconds), UTC)
        return _iso(moment.year, moment.month, moment.day, moment.time())
    return ""


def in_name(name: str) -> str:
    """Return the date that a camera or a messenger put in a file's name, or ""."""
    name = name.lower()
    if found := _MILLISECONDS_IN_A_NAME.search(name):
        return of_timestamp(int(found[1]) / 1000)
    found = _IN_A_NAME.search(name)
    if not found:
        return ""
    if day_first := found["telegram"]:
        return stated(re.sub(r"^(\d+)-(\d+)-(\d+)", r"\3-\2-\1", day_first))
    return stated(found["separated"] or found["with_time"] or found["after_prefix"])


def is_named_in_utc(name: str) -> bool:
    """Tell whether the date in a name is in UTC, as a Pixel and some messengers write it."""
    name = name.lower()
    return name.startswith("pxl_") or _MILLISECONDS_IN_A_NAME.search(name) is not None


def _time(text: str) -> time | None:
    found = _TIME.match(_ZONE.sub("", text))
    if not found:
        return None
    *digits, half_of_day = found.groups()
    hour, minute, *seconds = [int(number) for number in digits if number]
    if half_of_day and hour <= 12:
        hour %= 12
        if half_of_day.lower() == "pm":
            hour += 12
    # Some phones count the hours from 1 to 24, so that 24:08 is the start of the stated day.
    if hour == 24:
        hour = 0
    try:
        return time(hour, minute, seconds[0] if seconds else 0)
    except ValueError:
        return None


def _iso(year: int, month: int, day: int, clock: time | None) -> str:
    if not _FIRST_YEAR <= year <= date.today().year + 1:
        return ""
    try:
        whole_day = date(year, month, day)
    except ValueError:
        return ""
    moment = datetime.combine(whole_day, clock) if clock else whole_day
    iso = moment.isoformat()
    return "" if iso in _UNSET_CLOCKS else iso
