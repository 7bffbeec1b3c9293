"""How the predictions for held-out records turned out, in counts that tell of no single record."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pyg_imts.records.confidence import wilson

_STEPS = 1000
_BINS, _RECORDS_A_BIN = 10, 15


@dataclass
class ClassCounts:
    """`[classes, 2, 1000]`: those outside each class and in it, by their probability of it.

    Copies, and the moments of one record, count only for the independent records that they equal.
    """

    counts: np.ndarray

    @classmethod
    def of(cls, probabilities: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Self:
        classes = np.arange(probabilities.shape[1])
        step = (probabilities * _STEPS).astype(int).clip(max=_STEPS - 1)
        cell = (2 * classes + (y[:, None] == classes)) * _STEPS + step
        counts = np.bincount(cell.ravel(), weight.repeat(len(classes)), 2 * _STEPS * len(classes))
        return cls(counts.reshape(-1, 2, _STEPS).astype(np.float32))

    def at_thresholds(self, code: int) -> pd.DataFrame:
        """What came of flagging the records whose probability of a class reached each threshold."""
        false, true = self.counts[code, :, ::-1].cumsum(1, dtype=float)[:, ::-1]
        rates = {
            "sensitivity": (true, true[0]),
            "precision": (true, true + false),
            "specificity": (false[0] - false, false[0]),
        }
        table = {}
        with np.errstate(invalid="ignore"):
            for name, (hits, trials) in rates.items():
                table[name] = hits / trials
                table[f"{name}_low"], table[f"{name}_high"] = wilson(table[name], trials)
            table["flagged"] = (true + false) / (true[0] + false[0])
        return pd.DataFrame(table, pd.Index(np.arange(_STEPS) / _STEPS, name="threshold"))

    def calibration(self, code: int) -> pd.DataFrame:
        """For equal shares of the records, their mean probability and the class's true share."""
        true, count = self.counts[code, 1].astype(float), self.counts[code].sum(0, dtype=float)
        part = (count.cumsum() - count / 2) * _bins(count.sum()) // (count.sum() or 1)
        sums = {"predicted": count * (np.arange(_STEPS) + 0.5) / _STEPS, "observed": true}
        table = pd.DataFrame(sums | {"count": count})[count > 0].groupby(part[count > 0]).sum()
        size = table.pop("count")
        table = table.div(size, axis=0)
        low, high = wilson(table["observed"].to_numpy(), size.to_numpy())
        return table.assign(low=low, high=high)


@dataclass
class TargetBands:
    """For equal shares of the records, in the order of their predictions.

    Attributes:
        predicted, lower, upper: The mean prediction, and the mean ends of its 90% interval.
        observed, low, high: The mean target, and its 5% and 95% points.
        coverage: The share that their intervals held.
    """

    predicted: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    observed: np.ndarray
    low: np.ndarray
    high: np.ndarray
    coverage: np.ndarray

    @classmethod
    def of(cls, found: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Self:
        """`found` holds each record's prediction and the ends of its interval."""
        terms, rows = np.column_stack([found, y, (found[:, 1] <= y) & (y <= found[:, 2])]), []
        for part in np.array_split(found[:, 0].argsort(), _bins(len(y))):
            *means, coverage = np.average(terms[part], 0, weight[part])
            rows.append([*means, *np.quantile(y[part], [0.05, 0.95]), coverage])
        return cls(*np.array(rows).T.copy())


def _bins(count: float) -> int:
    return int(min(max(count // _RECORDS_A_BIN, 1), _BINS))
