"""Keeping single training examples out of a model, so that sharing it does not share them.

Where a method would keep examples, it keeps the means of small groups of similar ones. This is
microaggregation: Domingo-Ferrer and Mateo-Sanz, "Practical data-oriented microaggregation for
statistical disclosure control", IEEE TKDE 2002. It is not differential privacy.
"""

import numpy as np

from hxman.util.arrays import Bools, Floats, Ints, spans, unit

GROUP_SIZE = 3
"""Whatever a model stores rests on at least this many different pictures."""

# These cosines are measured from the examples' centre: all raw embeddings point much the same way.
# Examples that are more alike than this go to different groups. The mean of a burst of photos, or
# of one caption that was used many times, would hide nothing.
_MOST_ALIKE_IN_A_GROUP = 0.6
# A vector with a higher cosine to an example is nearly that example.
_NEARLY_THE_SAME = 0.9
# About as near as the mean of a group usually is to its nearest member.
_BLURRED_COSINE = 0.8
_ROWS_AT_ONCE = 1024


def groups_of(points: Floats, picture_of: Ints) -> list[Ints]:
    """Form disjoint groups of similar rows, whose means are safe to store.

    `picture_of` says which picture each row belongs to, and a group has one row of a picture at
    most. A few rows end in no group. If no group can be made, all the rows form one.
    """
    centred = (points - points.mean(axis=0)).astype(np.float32)
    directions = unit(centred)
    cosines = directions @ directions.T
    is_free = np.ones(len(points), bool)
    groups = []
    # Outliers choose first, while the few rows that resemble them are still free.
    for first in np.argsort(-np.linalg.norm(centred, axis=1), stable=True):
        if is_free[first]:
            group = _group_around(first, cosines, picture_of, is_free)
            is_free[group] = False
            if len(group) == GROUP_SIZE:
                groups.append(group)
    if groups:
        is_revealing = _is_near_a_point(means_of(centred, groups), centred)
        groups = [group for group, reveals in zip(groups, is_revealing, strict=True) if not reveals]
    if not groups:
        return [np.arange(len(points))]
    return groups


def means_of(points: Floats, groups: list[Ints]) -> Floats:
    """Compute the mean of each group's points."""
    return np.array([points[group].mean(axis=0) for group in groups])


def blurred(projection: Floats, points: Floats) -> Floats:
    """Change a projection so that no column points almost exactly at just a few of the points.

    A linear map is a weighted sum of the examples that it was fitted to. Among a dozen examples,
    one can make up nearly all of a column, and its share is then reduced. Other columns stay.
    """
    directions = unit(points - points.mean(axis=0))
    distinct = np.unique(directions, axis=0)
    columns = projection.T.copy()
    for column in columns:
        cosines = distinct @ unit(column)
        if 0 < np.count_nonzero(np.abs(cosines) > _NEARLY_THE_SAME) < GROUP_SIZE:
            example = distinct[np.abs(cosines).argmax()]
            share = column @ example
            rest = column - share * example
            allowed = np.linalg.norm(rest) * _BLURRED_COSINE / np.sqrt(1 - _BLURRED_COSINE**2)
            column[:] = rest + np.sign(share) * allowed * example
    return columns.T


def _group_around(first: int, cosines: Floats, picture_of: Ints, is_free: Bools) -> Ints:
    """Gather a group for one row. It is short if too few pictures are left."""
    members = [first]
    is_candidate = is_free & (picture_of != picture_of[first])
    while len(members) < GROUP_SIZE and is_candidate.any():
        to_members = cosines[members]
        is_different = is_candidate & (to_members.max(axis=0) < _MOST_ALIKE_IN_A_GROUP)
        if is_different.any():
            chosen = np.where(is_different, to_members.sum(axis=0), -np.inf).argmax()
        else:
            chosen = np.where(is_candidate, to_members.max(axis=0), np.inf).argmin()
        members.append(int(chosen))
        is_candidate &= picture_of != picture_of[chosen]
    return np.array(members)


def _is_near_a_point(means: Floats, centred: Floats) -> Bools:
    """Whether each mean is as close to some point as `_NEARLY_THE_SAME` allows, or closer."""
    squared_lengths = np.square(centred).sum(axis=1)
    least_allowed = (1 - _NEARLY_THE_SAME**2) * squared_lengths
    is_near = np.empty(len(means), bool)
    for span in spans(len(means), _ROWS_AT_ONCE):
        some = means[span]
        squared_distances = (
            np.square(some).sum(axis=1, keepdims=True) + squared_lengths - 2 * some @ centred.T
        )
        is_near[span] = (squared_distances <= least_allowed).any(axis=1)
    return is_near
