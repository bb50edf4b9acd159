"""Writes the days of the feasts that follow the moon or the sun, so a search needs no calendar.

uv run --with borax --with python-dateutil scripts/make_feasts.py
"""

import csv

from borax.calendars.lunardate import LunarDate, TermUtils
from dateutil.easter import easter

from hxman.search.parsing.occasions import FEASTS

# Borax knows these years.
YEARS = range(1900, 2101)
# By the month and the day of the Chinese calendar.
LUNAR = {
    "spring festival": (1, 1),
    "dragon boat festival": (5, 5),
    "qixi": (7, 7),
    "mid-autumn festival": (8, 15),
    "double ninth festival": (9, 9),
}

with FEASTS.open("w", encoding="utf-8", newline="") as file:
    table = csv.writer(file, lineterminator="\n")
    table.writerow(["year", "easter", "qingming", *LUNAR])
    for year in YEARS:
        days = [easter(year), TermUtils.nth_term_day(year, term_name="清明")]
        days += [LunarDate(year, month, day).to_solar_date() for month, day in LUNAR.values()]
        table.writerow([year, *(f"{day:%m-%d}" for day in days)])
