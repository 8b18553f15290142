"""Chooses the rows to validate on, from their positions alone, so that batches play no part."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

# Keeps the products below within 64 bits. Strata up to this size get their share exactly.
_LONGEST_PERIOD = 1 << 30


class HoldOut:
    """The same share of each stratum, such as a class, whose sizes are given. Each keeps a member.

    A stratum is cut into as many even stretches as it has members to give, and one is drawn from
    each. A fixed step would not do, because rows often come in cycles.
    """

    def __init__(self, sizes: Sequence[int], share: float) -> None:
        given = [min(round(share * size), size - 1) for size in sizes]
        self.counts = given
        self.is_empty = not any(given)
        shares = [Fraction(*pair).limit_denominator(_LONGEST_PERIOD) for pair in zip(given, sizes)]
        self._drawn = np.array([share.numerator for share in shares])
        self._period = np.array([share.denominator for share in shares])

    def marks(self, strata: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Whether each is held out. `members` counts from 0 within each stratum."""
        drawn, period = self._drawn[strata], self._period[strata]
        place = members % period
        stretch = place * drawn // period
        begin, end = (-(-edge * period // np.maximum(drawn, 1)) for edge in (stretch, stretch + 1))
        draw = scrambled((members - place + begin) * len(self._drawn) + strata)
        return (drawn > 0) & (place == begin + draw % (end - begin))


def strata_of(batch: dict[str, Any], strata: int) -> np.ndarray:
    """Each row's class if there are several strata, and otherwise 0."""
    return batch["label"] if strata > 1 else np.zeros(len(batch["label"]), np.int16)


def scrambled(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's output for each key, less a bit so that it is not negative."""
    bits = (keys.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(1)).astype(np.int64)


class MemberCounter:
    """Numbers the members of each stratum as they go by."""

    def __init__(self, strata: int) -> None:
        self._seen = np.zeros(strata, dtype=np.int64)

    def number(self, strata: np.ndarray) -> np.ndarray:
        counts = np.bincount(strata, minlength=len(self._seen))
        offsets = self._seen - (np.cumsum(counts) - counts)
        self._seen += counts
        ranks = np.empty(len(strata), dtype=np.int64)
        ranks[np.argsort(strata, kind="stable")] = np.arange(len(strata))
        return ranks + offsets[strata]
