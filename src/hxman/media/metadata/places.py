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

_KM_A_DEGREE = 111
_TOWN_WITHIN_KM, _REGION_WITHIN_KM = 30, 100
_PEOPLE_A_SQUARE_KM, _LEAST_RADIUS_KM = 2500, 1
_CORE = 0.4
"""The share of a city's radius within which it is named even from another region."""

_loading = threading.Lock()


def on_earth(latitude: float, longitude: float) -> tuple[float, float] | None:
    """Devices with no fix write zeros, or numbers out of range."""
    is_real = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)
    return (round(latitude, 6), round(longitude, 6)) if is_real else None


def named(latitude: float, longitude: float) -> tuple[str, ...]:
    """From the smallest to the largest. Far from any town there is no town, and at sea nothing."""
    with _loading:
        gazetteer = _gazetteer()
    return gazetteer.named(latitude, longitude)


class _Gazetteer:
    """A place is taken for a disc that holds its people, since only its centre is known."""

    def __init__(self) -> None:
        numbers, names = array("f"), []
        with lzma.open(GAZETTEER, "rt", encoding="utf-8", newline="") as file:
            for country, region, town, *figures in csv.reader(file):
                numbers.extend(map(float, figures))
                names.append((town, sys.intern(region), sys.intern(country)))
        table = np.reshape(numbers, (-1, 3))
        order = np.lexsort(
            (table[:, 2], table[:, 0])
        )  # Of two at one position, the smaller counts.
        self._latitudes, self._longitudes, self._people = table[order].T.astype(float, order="C")
        self._names: list[tuple[str, str, str]] = [names[row] for row in order]

    def named(self, latitude: float, longitude: float) -> tuple[str, ...]:
        margin = _REGION_WITHIN_KM / _KM_A_DEGREE
        band = slice(*self._latitudes.searchsorted([latitude - margin, latitude + margin]))
        km = _distances(latitude, longitude, self._latitudes[band], self._longitudes[band])
        if not len(km) or km.min() > _REGION_WITHIN_KM:
            return ()
        people, names, nearest = self._people[band], self._names[band], km.argmin()
        if km[nearest] > _TOWN_WITHIN_KM:
            return tuple(filter(None, names[nearest][1:]))
        radii = km / np.maximum(np.sqrt(people / (np.pi * _PEOPLE_A_SQUARE_KM)), _LEAST_RADIUS_KM)
        around = np.flatnonzero(radii < 1)
        town = radii.argmin() if len(around) and nearest not in around else nearest
        # Districts are listed as towns. Their city is by far the largest around.
        name, region, country = names[town]
        in_country = (row for row in around if names[row][2] == country)
        cities = [row for row in in_country if names[row][1] == region or radii[row] < _CORE]
        cities = cities or [town]
        large = [row for row in cities if 2 * people[row] >= people[cities].max()]
        city = min(large, key=lambda row: radii[row])
        return tuple(dict.fromkeys(filter(None, (name, names[city][0], region, country))))


@cache
def _gazetteer() -> _Gazetteer:
    return _Gazetteer()


def _distances(
    latitude: float, longitude: float, latitudes: np.ndarray, longitudes: np.ndarray
) -> np.ndarray:
    """In km, as on a flat map, which is near enough within a region."""
    east = ((longitudes - longitude + 180) % 360 - 180) * np.cos(np.radians(latitude))
    return np.asarray(_KM_A_DEGREE * np.hypot(latitudes - latitude, east))
