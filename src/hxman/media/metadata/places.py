"""The town, region and country of a position, from GeoNames' places of 1,000 people or more."""

import csv
import lzma
import sys
import threading
from array import array
from functools import cache
from pathlib import Path

import numpy as np

GAZETTEER = Path(__file__).with_name("places.csv.xz")
"""From geonames.org, under CC BY 4.0. scripts/make_gazetteer.py writes it."""

_KM_PER_DEGREE = 111
# Beyond this distance from every town, only the region and the country are named.
_TOWN_WITHIN_KM = 30
# Beyond this, the position is taken to be at sea or in a wilderness.
_REGION_WITHIN_KM = 100
# A town's radius is estimated from its people, at this density.
_PEOPLE_PER_SQUARE_KM = 2500
_MIN_RADIUS_KM = 1
# About 10 cm, which is finer than any camera knows.
_POSITION_DECIMALS = 6
_CORE = 0.4
"""The share of a city's radius within which it is named even from another region."""

_loading = threading.Lock()


def on_earth(latitude: float, longitude: float) -> tuple[float, float] | None:
    """Return a position, or None for the zeros and wild numbers of a device with no fix."""
    is_in_range = abs(latitude) <= 90 and abs(longitude) <= 180
    if not is_in_range or latitude == longitude == 0:
        return None
    return round(latitude, _POSITION_DECIMALS), round(longitude, _POSITION_DECIMALS)


def named(latitude: float, longitude: float) -> tuple[str, ...]:
    """Name the places around a position, smallest first. At sea there are none."""
    with _loading:
        gazetteer = _gazetteer()
    return gazetteer.named(latitude, longitude)


class _Gazetteer:
    """A place is taken for a disc that holds its people, since only its centre is known."""

    def __init__(self) -> None:
        numbers = array("f")
        names = []
        with lzma.open(GAZETTEER, "rt", encoding="utf-8", newline="") as file:
            for country, region, town, *figures in csv.reader(file):
                numbers.extend(map(float, figures))
                names.append((town, sys.intern(region), sys.intern(country)))
        table = np.reshape(numbers, (-1, 3))
        # By latitude, and then by people: of two towns at one position, the smaller counts.
        order = np.lexsort((table[:, 2], table[:, 0]))
        self._latitudes, self._longitudes, self._people = table[order].T.astype(float, order="C")
        self._names: list[tuple[str, str, str]] = [names[row] for row in order]

    def named(self, latitude: float, longitude: float) -> tuple[str, ...]:
        margin = _REGION_WITHIN_KM / _KM_PER_DEGREE
        band = slice(*self._latitudes.searchsorted([latitude - margin, latitude + margin]))
        km = _distances(latitude, longitude, self._latitudes[band], self._longitudes[band])
        if not len(km) or km.min() > _REGION_WITHIN_KM:
            return ()
        people = self._people[band]
        names = self._names[band]
        nearest = km.argmin()
        if km[nearest] > _TOWN_WITHIN_KM:
            return tuple(filter(None, names[nearest][1:]))

        radius_km = np.maximum(np.sqrt(people / (np.pi * _PEOPLE_PER_SQUARE_KM)), _MIN_RADIUS_KM)
        radii_away = km / radius_km
        covering = np.flatnonzero(radii_away < 1)
        town = radii_away.argmin() if len(covering) and nearest not in covering else nearest
        name, region, country = names[town]

        # Districts are listed as towns. Their city is by far the largest around.
        in_country = (row for row in covering if names[row][2] == country)
        cities = [row for row in in_country if names[row][1] == region or radii_away[row] < _CORE]
        if not cities:
            cities = [town]
        large = [row for row in cities if 2 * people[row] >= people[cities].max()]
        city = min(large, key=lambda row: radii_away[row])
        return tuple(dict.fromkeys(filter(None, (name, names[city][0], region, country))))


@cache
def _gazetteer() -> _Gazetteer:
    return _Gazetteer()


def _distances(
    latitude: float, longitude: float, latitudes: np.ndarray, longitudes: np.ndarray
) -> np.ndarray:
    """Return distances in km, as on a flat map, which is near enough within a region."""
    east = ((longitudes - longitude + 180) % 360 - 180) * np.cos(np.radians(latitude))
    return np.asarray(_KM_PER_DEGREE * np.hypot(latitudes - latitude, east))
