"""The slots of the archive's phrasings, such as {year} and {place_local}.

A slot is filled from one file, which the asker has in mind. It gives the ways to say that trait of
the file, each with a test that every right answer passes.
"""

import calendar
from datetime import date, timedelta

from benchmarks.quality.relevance.typing_slips import MIN_LETTERS, unfinished, with_typo
from benchmarks.quality.relevance.workspace import written

# Winter is left out: people disagree on which year's it is.
_SEASONS = {"spring": (3, 4, 5), "summer": (6, 7, 8), "autumn": (9, 10, 11)}
_CHINESE_SEASONS = {"spring": "春天", "summer": "夏天", "autumn": "秋天"}
_CHINESE_MONTHS = [*"一二三四五六七八九十", "十一", "十二"]
_NUMBERS = {2: "two", 3: "three", 4: "four", 5: "five"}
_CHINESE_NUMBERS = {2: "两", 3: "三", 4: "四", 5: "五"}
_MONTH_NAMES = list(calendar.month_name)


class Slots:
    """Fills slots from the files of one archive."""

    def __init__(self, family, today, chance):
        self._events = {event["name"]: event for event in family["events"] if "name" in event}
        self._today = today
        self._chance = chance

    def of(self, file):
        """Return each slot that a file can fill, with a list of (text, test)."""
        slots = {}
        for trait in (
            self._event,
            self._year,
            self._day,
            self._recency,
            self._place,
            self._people,
            self._scenes,
            self._camera,
            self._file,
        ):
            for slot, text, test in trait(file):
                slots.setdefault(slot, []).append((str(text), test))
        return slots

    def _event(self, file):
        if not file.event:
            return
        event = self._events[file.event]

        def test(other):
            return other.event == file.event

        if not file.event.isascii():
            yield "event_zh", file.event.replace(" ", ""), test
            for part in file.event.split():
                yield "event_zh_part", part, test
            if "other_script" in event:
                yield "event_other_script", event["other_script"], test
            return
        name = file.event.lower()
        yield "event", name, test
        yield "event_typo", with_typo(name, self._chance), test
        if len(name.split()[-1]) > MIN_LETTERS:
            yield "event_prefix", unfinished(name), test
        for said in event.get("said", ()):
            yield "event_said", said, test
        if "other_number" in event:
            yield "event_other_number", event["other_number"], test

    def _year(self, file):
        if not file.year:
            return
        year = file.year

        def is_same(other):
            return other.year == year

        def is_dated_within(first, last):
            return lambda other: bool(other.year) and first <= other.year <= last

        if not file.taken:
            yield "year_of_scan", year, is_same
            return
        yield "year", year, is_same
        yield "years_from", year, is_dated_within(year, year + 1)
        yield "years_to", year + 1, is_dated_within(year, year + 1)
        yield "year_after", year + 1, is_dated_within(0, year)
        yield "year_since", year, is_dated_within(year, self._today.year)
        ago = self._today.year - year
        if ago in _NUMBERS:
            yield "years_ago", ago, is_same
            yield "years_ago_word", _NUMBERS[ago], is_same
            yield "years_ago_zh", _CHINESE_NUMBERS[ago], is_same
        if ago < 3:
            yield ("this_year", "last_year", "year_before_last")[ago], "", is_same

    def _day(self, file):
        taken = file.taken
        if not taken:
            return
        name = _MONTH_NAMES[taken.month]

        def in_month(other):
            # A person with a month's name is as good an answer.
            return name in other.people or (other.taken and other.taken.month == taken.month)

        def on_day(other):
            return other.taken and other.taken.day == taken.day

        yield "month", name.lower(), in_month
        yield "mon", name[:3].lower(), in_month
        yield "m", taken.month, in_month
        yield "mm", f"{taken.month:02}", in_month
        yield "month_zh", _CHINESE_MONTHS[taken.month - 1], in_month
        yield "day", taken.day, on_day
        yield "dd", f"{taken.day:02}", on_day
        yield "day_th", _ordinal(taken.day), on_day
        if taken.day > 12:  # Then it cannot be taken for the month.
            yield "late_day", taken.day, on_day
        for season, months in _SEASONS.items():
            if taken.month in months:
                test = _in_months(months)
                yield "season", season, test
                yield "season_zh", _CHINESE_SEASONS[season], test
        for holiday, days in written("archive")["holidays"].items():
            if [taken.month, taken.day] == days[0]:
                yield holiday, "", _on_days(days)

    def _recency(self, file):
        """Where people disagree on what a phrase covers, a right answer may lie in either span."""
        today = self._today
        monday = today - timedelta(today.weekday())
        end_of_last_month = today.replace(day=1) - timedelta(1)
        summer = today.year if today.month > 8 else today.year - 1
        spans = {
            "yesterday": (today - timedelta(1), today - timedelta(1)),
            "last_week": (monday - timedelta(7), today),
            "last_month": (end_of_last_month.replace(day=1), end_of_last_month),
            "last_30_days": (today - timedelta(30), today),
            "last_summer": (date(summer, 6, 1), date(summer, 8, 31)),
        }
        for slot, (first, last) in spans.items():
            if _between(first, last)(file):
                yield slot, "", _between(first, last)
        on_this_day = _on_days([[today.month, today.day]])
        if on_this_day(file):
            yield "on_this_day", "", on_this_day

    def _place(self, file):
        places = written("archive")["places"]
        for slot in "place", "place_usual", "place_local", "place_zh":
            for name in places.get(file.place, {}).get(slot, ()):
                there = {key for key, place in places.items() if name in place.get(slot, ())}

                def test(other, there=there):
                    return other.place in there

                yield slot, name, test
                if slot == "place" and max(map(len, name.split())) >= MIN_LETTERS:
                    yield "place_typo", with_typo(name, self._chance), test

    def _people(self, file):
        for person in file.people:
            slot = "person" if person.isascii() else "person_zh"
            if person in _MONTH_NAMES:
                slot = "person_like_a_month"

            def test(other, person=person):
                return person in other.people

            yield slot, person, test
            yield f"second_{slot}", person, test

    def _scenes(self, file):
        for scene in sorted(file.shows):
            described = written("archive")["scenes"][scene]

            def test(other, scene=scene):
                return scene in other.shows

            for slot in "scene", "scenes", "scene_phrase", "scene_zh", "thing", "thing_zh":
                if slot in described:
                    yield slot, described[slot], test

    def _camera(self, file):
        cameras = written("archive")["cameras"]
        for name in cameras.get(file.camera, {}).get("said", ()):
            yield (
                "camera",
                name,
                lambda other, name=name: other.camera and name in cameras[other.camera]["said"],
            )

    def _file(self, file):
        stem, _, _ = file.name.rpartition(".")
        yield f"{file.kind}_name", file.name, file.__eq__
        yield f"{file.kind}_stem", stem, file.__eq__
        if file.about:
            yield file.kind, "", lambda other: other.kind == file.kind
            yield f"{file.kind}_about", file.about, file.__eq__
        if file.kind == "video":
            yield "video_about_zh", written("archive")["chinese"][file.about], file.__eq__


def _ordinal(day):
    endings = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
    return f"{day}{endings.get(day, 'th')}"


def _between(first, last):
    return lambda file: bool(file.taken) and first <= file.taken <= last


def _in_months(months):
    return lambda file: bool(file.taken) and file.taken.month in months


def _on_days(days):
    return lambda file: bool(file.taken) and [file.taken.month, file.taken.day] in days
