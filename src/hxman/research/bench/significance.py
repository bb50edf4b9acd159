"""Whether one method is ahead of another by more than the choice of queries explains."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy import stats

from hxman.research.bench.scoring import DIRECTIONS
from hxman.research.bench.summary import SummaryRow
from hxman.util.arrays import Floats


class PairedTest(NamedTuple):
    """A two-sided paired t-test of two methods' average precisions, query by query."""

    database_codes: str
    bits: int
    direction: str
    ahead: str
    behind: str
    difference: float
    queries: int
    p: float
    p_holm: float
    """The p-value after Holm's correction for all the pairs of methods in its column."""


def paired_tests(rows: Sequence[SummaryRow]) -> list[PairedTest]:
    """Test every two rows that have the same length and the same kind of database code."""
    scored = [row for row in rows if row.runs]
    columns = sorted({(row.database_codes, row.bits) for row in scored if row.bits})
    tests = []
    for (kind, bits), direction in product(columns, DIRECTIONS):
        precisions = {
            row.method: row.values(direction, "average_precisions").mean(axis=0)
            for row in scored
            if row.database_codes == kind and row.bits in (0, bits)
        }
        best_first = sorted(precisions, key=lambda name: -np.nanmean(precisions[name]))
        column = []
        for ahead, behind in combinations(best_first, 2):
            leads = precisions[ahead] - precisions[behind]
            leads = leads[~np.isnan(leads)]  # Some queries have nothing to find.
            p = _p_value(leads)
            lead = float(leads.mean())
            column.append(PairedTest(kind, bits, direction, ahead, behind, lead, len(leads), p, p))
        corrected = holm([test.p for test in column])
        tests += [test._replace(p_holm=p) for test, p in zip(column, corrected, strict=True)]
    return tests


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values for their number, by Holm's method."""
    order = np.argsort(p_values)
    scaled = np.sort(p_values) * np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(scaled).clip(max=1)
    return [float(p) for p in corrected]


def _p_value(leads: Floats) -> float:
    """SciPy's own test warns, and gives NaN, for equal methods or a single query."""
    if len(leads) < 2 or not leads.any():
        return 1.0
    error = leads.std(ddof=1) / np.sqrt(len(leads))
    if not error:
        return 0.0
    return float(2 * stats.t.sf(abs(leads.mean()) / error, len(leads) - 1))
