"""Stretches in which a column stays away from its buddies."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import minimum_filter1d

from pyg_imts.series.checking.buddies import Buddies
from pyg_imts.series.checking.flags import Flag
from pyg_imts.series.checking.runs import CellRuns, after_row

_CLOSE = 0.5
_STRETCHES, _SAMPLED_CELLS = 12, 1_000_000
_ERRORS, _OVER_USUAL, _LEAST, _LOOSER = 5.0, 1.5, 0.5, 1.5


@dataclass
class Shifts:
    """A shift is a run of readings over half the `limit` from most buddies.

    Most of its readings are that far from all buddies, past the limit on average, and off by the
    jump with which it began and ends. A real event, such as a traffic jam, builds up instead.

    Attributes:
        limit: `[buddies, columns]`, in standard deviations.
        slack: What it grows by with the buddy's distance from the mean, where a line fits less.
        unsteady: The share of a reading's offset by which that may differ from the jump.
        shortest: The number of such readings that make a shift.
        glaring: Four are enough if they are this many limits from all buddies.
        creeping: Likewise for one that did not begin with a jump.
        lasting: The readings after which it is a new level: if not causal, and if causal.
    """

    limit: np.ndarray
    slack: float = 0.25
    unsteady: float = 0.35
    shortest: int = 12
    glaring: float = 5.0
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
        limit = np.maximum(_OVER_USUAL * np.median(farthest, 0), _ERRORS * buddies.error)
        limit = np.where(is_checked & ~np.isnan(buddies.slope), limit.clip(min=_LEAST), np.nan)
        if len(limit) > 2:  # Loose buddies must not outvote close ones.
            limit[limit > _LOOSER * np.sort(limit, 0)[1]] = np.nan
        is_lone = (~np.isnan(limit)).sum(0) == 1  # That is weak evidence, and none if it is loose.
        limit = np.where(is_lone, _LOOSER * limit, limit)
        limit[is_lone & (buddies.unexplained > _CLOSE)] = np.nan
        return cls(limit.astype(np.float32))

    def __call__(
        self,
        z: np.ndarray,
        is_first: np.ndarray,
        buddies: Buddies,
        causal: bool,
        state: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The flags, and for each column its latest run's side, level, jump and three counts."""
        state = np.full((6, z.shape[1]), np.nan) if state is None else state
        expected = _expected(z, buddies)
        apart = (z[:, None] - expected) / (self.limit + self.slack * np.abs(expected))
        votes = apart == apart
        voters = votes.sum(1, np.int8)
        above, below = (apart > 0.5).sum(1, np.int8), (apart < -0.5).sum(1, np.int8)
        side = (2 * above > voters).astype(np.float32) - (2 * below > voters)
        keys = after_row(state[0], np.where(voters > 0, side, np.nan))
        runs = CellRuns(keys, np.append(False, is_first), causal)
        offset = z - np.where(votes, expected, 0).sum(1) / np.maximum(voters, 1)
        # With one buddy, only a column's own jump shows which of the two has moved.
        level = np.where((self.limit == self.limit).sum(0) > 1, offset, z)
        level, carried = runs.gather(after_row(state[1], level)), np.flatnonzero(runs.row == 0)
        step = level - runs.previous(level)
        step[carried] = state[2, runs.column[carried]]
        jump = step[runs.first][runs.number]

        at = np.flatnonzero((runs.keys != 0) & (runs.row > 0))
        row, column = runs.row[at] - 1, runs.column[at]
        beyond, offset = apart[row, :, column] * runs.keys[at, None], offset[row, column]
        is_far = ~(beyond <= 0.5).any(1) & (np.nansum(beyond, 1) > voters[row, column])
        counts = np.zeros((3, len(level)))
        counts[0], counts[1, at] = 1, is_far
        counts[2, at] = is_far & (np.abs(offset - jump[at]) < self.unsteady * np.abs(offset))
        if not causal:  # Until it ends, a flood looks the same.
            counts[2, at] *= np.where(~(beyond <= self.glaring).any(1), self.shortest / 4, 1)
        counts[:, carried] = state[3:, runs.column[carried]]
        totals = [runs.total(each) for each in counts]

        length, far, steady = (each[at] for each in totals)
        has_ended = ~np.isnan(runs.following())[runs.number[at]]
        back = step[runs.first.take(runs.number[at] + 1, mode="clip")]
        is_sudden = (steady >= self.shortest) & (2 * steady >= length)
        is_sudden &= ~has_ended | (-back * runs.keys[at] > np.abs(jump[at]) / 2)
        has_crept = (far >= self.creeping) & (2 * far >= length) & (voters[row, column] > 1)
        is_passing = is_sudden & (has_ended | causal) & (length <= self.lasting[causal])
        flags = np.zeros(len(level), np.int8)
        flags[at] = np.where(is_passing, Flag.SHIFT, (is_sudden | has_crept) * Flag.NEW_LEVEL)
        return runs.scatter(flags)[1:], runs.latest(runs.keys, level, jump, *totals)


def _expected(z: np.ndarray, buddies: Buddies) -> np.ndarray:
    """`[R, buddies, columns]`."""
    return buddies.offset + buddies.slope * z.take(buddies.other, 1)
