"""Stretches in which a column stays away from its buddies."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import minimum_filter1d

from pyg_imts.series.checking.buddies import Buddies
from pyg_imts.series.checking.flags import Flag
from pyg_imts.series.checking.runs import Runs, after_row

_STRETCHES, _SAMPLED_CELLS = 12, 1_000_000
_ERRORS, _OVER_USUAL, _LEAST, _LOOSER = 5.0, 1.5, 0.5, 1.5


@dataclass
class Shifts:
    """A shift is a run of readings over half the `limit` from most buddies, and mostly over all.

    Attributes:
        limit: `[buddies, columns]`, in standard deviations.
        slack: What it grows by with the buddy's distance from the mean, where a line fits less.
        shortest: The readings past the limit that make a shift.
        creeping: Likewise for one that did not begin with a jump.
        lasting: The readings after which it is a new level: if not causal, and if causal.
    """

    limit: np.ndarray
    slack: float = 0.25
    shortest: int = 12
    creeping: int = 96
    lasting: tuple[int, int] = (720, 48)

    @classmethod
    def fit(cls, z: np.ndarray, buddies: Buddies, is_checked: np.ndarray) -> Self:
        """The limits lie beyond how far the pairs part, for so long, in most stretches of `z`."""
        most, farthest = max(_SAMPLED_CELLS // z.shape[1] // _STRETCHES, 4 * cls.shortest), []
        for stretch in np.array_split(z, min(_STRETCHES, len(z) // (2 * cls.shortest) + 1)):
            apart = np.abs(stretch[:most, None] - _expected(stretch[:most], buddies))
            held = minimum_filter1d(np.nan_to_num(apart, nan=np.inf), cls.shortest, axis=0)
            farthest.append(np.max(held, 0, where=~np.isnan(apart), initial=0))
        limit = np.maximum(_OVER_USUAL * np.quantile(farthest, 0.6, 0), _ERRORS * buddies.error)
        limit = np.where(is_checked & ~np.isnan(buddies.slope), limit.clip(min=_LEAST), np.nan)
        if len(limit) > 2:  # Loose buddies must not outvote close ones.
            limit[limit > _LOOSER * np.sort(limit, 0)[1]] = np.nan
        limit[:, (~np.isnan(limit)).sum(0) == 1] *= _LOOSER  # One buddy is weak evidence.
        return cls(limit.astype(np.float32))

    def __call__(
        self,
        z: np.ndarray,
        is_first: np.ndarray,
        buddies: Buddies,
        causal: bool,
        state: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The flags, and for each column its latest run's side, reading and three counts."""
        state = np.full((5, z.shape[1]), np.nan) if state is None else state
        expected = _expected(z, buddies)
        apart = (z[:, None] - expected) / (self.limit + self.slack * np.abs(expected))
        voters = (apart == apart).sum(1, np.int8)

        def side(level: float) -> np.ndarray:
            above, below = (apart > level).sum(1, np.int8), (apart < -level).sum(1, np.int8)
            return (2 * above > voters).astype(np.float32) - (2 * below > voters)

        keys = after_row(state[0], np.where(voters > 0, side(0.5), np.nan))
        runs = Runs(keys, np.append(False, is_first), causal)
        value, is_far = runs.gather(after_row(state[1], z)), side(1.0) != 0
        step = (value - runs.previous(value)) * runs.keys
        is_sudden = runs.starts & (
            step > 0.6 * np.fmin.reduce(self.limit, initial=np.inf)[runs.column]
        )
        counts = np.array([np.ones_like(step), runs.gather(after_row(state[3], is_far)), is_sudden])
        carried = np.flatnonzero(runs.row == 0)
        counts[:, carried] = state[2:, runs.column[carried]]
        length, far, sudden = map(runs.total, counts)

        # Sensors do part for a while, and with one buddy only a jump shows which has moved.
        has_crept = (far >= self.creeping) & (runs.gather(after_row(state[0], voters)) > 1)
        is_blamed = (sudden > 0) | has_crept
        is_shift = (runs.keys != 0) & (far >= self.shortest) & (2 * far >= length) & is_blamed
        has_ended = causal | ~np.isnan(runs.following())[runs.number]
        is_passing = (sudden > 0) & has_ended & (length <= self.lasting[causal])
        flags = (is_shift * np.where(is_passing, Flag.SHIFT, Flag.NEW_LEVEL)).astype(np.int8)
        return runs.scatter(flags)[1:], runs.latest(runs.keys, value, length, far, sudden)


def _expected(z: np.ndarray, buddies: Buddies) -> np.ndarray:
    """`[R, buddies, columns]`."""
    return buddies.offset + buddies.slope * z.take(buddies.other, 1)
