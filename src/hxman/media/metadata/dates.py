"""Dates as cameras, editors and messengers write them, to ISO 8601. Time zones are dropped."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from email.utils import parsedate

_FIRST_YEAR = 1826
_UNSET_CLOCKS = ("1904-01-01T00:00:00", "1970-01-01T00:00:00")
_YEAR_FIRST = re.compile(r"(\d{4})\D{1,2}(\d\d?)\D{1,2}(\d\d?)(?!\d)|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)\D(\d\d?)\D(\d{4})")
_ZONE = re.compile(r"(?<=:\d\d)[-+]\d\d.*")
_TIME = re.compile(
    r"(?:[^\d+]{0,4}?)(?:(\d\d)(\d\d)(\d\d)|(\d\d?)[^\d+]{1,2}(\d\d?)(?:[^\d+Z]{1,2}(\d\d?))?)"
    r"(?:\.\d+)?\s?([ap]m\b)?",
    re.IGNORECASE,
)
_DAY = r"(?:19|20)\d{6}"
_CAMERA = "(?:img|pxl|vid|pano|burst|dsc|pic|photo|image|screenshot|scan|wp|win|dji|图片)"
# Eight digits alone may as well be an article's number.
_IN_A_NAME = re.compile(
    rf"(?<!\d)((?:19|20)\d\d([-_.])\d\d\2\d\d(?!\d).*)"
    rf"|(?<![a-z\d])({_DAY}[-_ t]\d{{6}}(?:\d{{3}})?)(?![a-z\d])"
    rf"|{_CAMERA}[-_ ]?({_DAY}(?:\d{{6}}|\d{{9}})?(?!\d).*)"
    r"|@(\d\d-\d\d-\d{4}_.*)"
)
_MILLISECONDS_IN_A_NAME = re.compile(r"(?:mmexport|wx_camera_|fb_img_|img_)(1\d{12})(?!\d)")


def stated(text: str) -> str:
    """Nothing, unless it holds a whole day that can be read in one way only."""
    text = text.strip()
    if found := _YEAR_FIRST.match(text):
        year, month, day = (int(number) for number in found.groups() if number)
        return _iso(year, month, day, _time(text[found.end() :]))
    if found := _YEAR_LAST.match(text):
        month, day = sorted(map(int, found.groups()[:2]))
        is_clear = day > 12 or day == month
        return _iso(int(found[3]), month, day, _time(text[found.end() :])) if is_clear else ""
    with suppress(ValueError, OverflowError):
        if spelled := parsedate(text):
            return _iso(*spelled[:3], time(*spelled[3:6]))
    return ""


def of_timestamp(seconds: float) -> str:
    with suppress(ValueError, OverflowError, OSError):
        moment = datetime.fromtimestamp(int(seconds), UTC)
        return _iso(moment.year, moment.month, moment.day, moment.time())
    return ""


def in_name(name: str) -> str:
    name = name.lower()
    if found := _MILLISECONDS_IN_A_NAME.search(name):
        return of_timestamp(int(found[1]) / 1000)
    if not (found := _IN_A_NAME.search(name)):
        return ""
    if telegram := found[5]:
        return stated(re.sub(r"^(\d+)-(\d+)-(\d+)", r"\3-\2-\1", telegram))
    return stated(found[1] or found[3] or found[4])


def _time(text: str) -> time | None:
    if not (found := _TIME.match(_ZONE.sub("", text))):
        return None
    *numbers, half = found.groups()
    hour, minute, second, *_ = (*(int(number) for number in numbers if number), 0)
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half.lower() == "pm")
    with suppress(ValueError):
        # Some phones count the hours from 1 to 24, so that 24:08 is the start of the stated day.
        return time(0 if hour == 24 else hour, minute, second)
    return None


def _iso(year: int, month: int, day: int, clock: time | None) -> str:
    if not _FIRST_YEAR <= year <= date.today().year + 1:
        return ""
    with suppress(ValueError):
        whole_day = date(year, month, day)
        iso = (datetime.combine(whole_day, clock) if clock else whole_day).isoformat()
        return "" if iso in _UNSET_CLOCKS else iso
    return ""
