"""All that a model has worked out about some rows, from which fills and intervals follow."""

from typing import NamedTuple, Self

import numpy as np

from pyg_imts.data.gaps import Reading
from pyg_imts.gaussian.scales import Marginals
from pyg_imts.tables.kinds import Cells
from pyg_imts.tables.timed_rows import TimedRows

_LEAST_SLOPE, _LEAST_SPREAD = 0.25, 1e-4
_APART = 4.0


class Outlook(NamedTuple):
    """`[R, columns]` each: what the prior with many time scales expects, in the columns' units."""

    center: np.ndarray
    """The median or, where fills are means, the mean."""
    below: np.ndarray
    above: np.ndarray
    """The size of one standard deviation on each side."""
    usual: np.ndarray
    """The center without any reading."""
    unexplained: np.ndarray
    """The spread, as a share of what it would be then."""

    @classmethod
    def of(cls, cells: Marginals, is_mean: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> Self:
        """`cells` are standardised by `mean` and `scale`."""
        # The solver takes several rows at a time, so later ones stir the last digits of earlier.
        rounded = cells.center.round(7), *cells[1:-1]  # Single precision keeps those near zero.
        center, spread, level, unexplained = (part.astype(np.float32) for part in rounded)
        cells, step = (
            Marginals(center, spread, level, unexplained, cells.warp),
            spread.astype(float),
        )
        median, low, high, usual = cells.warp.inverse(
            np.array([center, center - step, center + step, level])
        )
        # Where readings pile up, the warp is flat.
        least = _LEAST_SLOPE * cells.spread + _LEAST_SPREAD
        below, above = np.maximum(median - low, least), np.maximum(high - median, least)
        if is_mean.any():
            median[:, is_mean] = cells.mean(is_mean)
        return cls(
            mean + scale * median,
            scale * below,
            scale * above,
            mean + scale * usual,
            cells.unexplained,
        )


class Surroundings(NamedTuple):
    """`[R, columns]` each: what the readings on either side say about a cell."""

    baseline: np.ndarray
    """Interpolation, or the last reading if causal. NaN without any reading."""
    since: np.ndarray
    until: np.ndarray
    """In usual steps. Infinite without such a reading, and `until` always if causal."""

    def depth(self, farthest: float) -> np.ndarray:
        """About the steps to the nearer reading, and less between two."""
        since, until = (np.minimum(np.maximum(each, 0.1), min(farthest, 1e9)) for each in self[1:])
        return since * until / (since + until)


class Beyond(NamedTuple):
    """For rows cut from a longer record: the nearest readings outside, and the record's span."""

    earlier: Reading
    later: Reading
    start: float
    end: float
    landmarks: tuple[TimedRows, TimedRows]
    """A few encoded rows on each side, which stand for the rest of the record."""


class Fill(NamedTuple):
    rows: TimedRows
    """The input, encoded and less the readings that were set aside."""
    around: Surroundings
    estimate: np.ndarray
    """`[R, columns]`, the model's alone."""
    cells: Cells
    """What `finish` needs, in the user's columns."""
    outlook: Outlook | None
    beyond: Beyond | None = None
    flags: np.ndarray = np.zeros((0, 0), np.int8)
    """`[R, the user's columns]`."""

    def tamed(self, scale: np.ndarray) -> Self:
        """With the prior's fills near some other estimate, in units of `scale`.

        Its warp is exponential in the tails, where one odd reading can move a related column's
        fill by thousands of standard deviations.
        """
        assert self.outlook is not None
        others = np.array([self.estimate, self.around.baseline, self.outlook.usual])
        low, high = np.fmin.reduce(others) - _APART * scale, np.fmax.reduce(others) + _APART * scale
        center = np.minimum(np.maximum(self.outlook.center, low), high)
        return self._replace(outlook=self.outlook._replace(center=center))


def keep_readings(rows: TimedRows, fills: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(rows.values), fills, rows.values)
