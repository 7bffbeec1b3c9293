"""95% intervals for scores on held-out records.

They are in closed form, because a bootstrap claims certainty when a few records are all right.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

_Z = 1.96


@dataclass
class Sample:
    """The `weight` of each example, and its `unit`. Those of one unit may err together."""

    weight: np.ndarray
    unit: np.ndarray

    def mean(self, terms: np.ndarray) -> np.ndarray:
        return np.average(terms, 0, self.weight)

    def size(self, terms: np.ndarray) -> float:
        """How many independent examples would give the mean of `terms` as precisely."""
        departures = (terms - self.mean(terms)).reshape(len(terms), -1)
        shares = self.weight / self.weight.sum()
        variance = sum(np.square(np.bincount(self.unit, shares * d)).sum() for d in departures.T)
        if not variance:
            return float(len(np.unique(self.unit)))
        return float(min(shares @ np.square(departures).sum(1) / variance, len(terms)))

    def interval(self, terms: np.ndarray) -> np.ndarray:
        """For the mean of `terms`, which are never negative."""
        mean, freedom = self.mean(terms), max(self.size(terms) - 1, 1)
        reach = stdtrit(freedom, 0.975) * np.sqrt(self.mean((terms - mean) ** 2) / freedom)
        return np.array([max(mean - reach, 0), mean + reach])


def wilson(share: np.ndarray | float, count: np.ndarray | float) -> np.ndarray:
    """For a `share` of `count` trials."""
    middle = count * share + _Z**2 / 2
    reach = _Z * np.sqrt(count * np.maximum(share * (1 - share), 0) + _Z**2 / 4)
    return (np.array([middle - reach, middle + reach]) / (count + _Z**2)).clip(0, 1)


def auroc_interval(auroc: float, inside: float, outside: float) -> np.ndarray:
    """The true areas that could have given `auroc`, by Hanley and McNeil's variance.

    It takes the mean size of the two classes. Near chance it is doubled: there a cross-validated
    model learns from each record the very accidents by which it then judges the others.
    """
    true, pairs = np.append(np.linspace(0, 1, 2001), auroc), inside * outside
    shared = max((inside + outside) / 2 - 1, 0) * ((1 - true) / (2 - true) + true / (1 + true))
    spread = true * (1 - true) * (1 + shared)
    clarity = 12 * pairs * (true - 0.5) ** 2 / (inside + outside + 1)
    is_likely = (true - auroc) ** 2 * pairs <= _Z**2 * spread * (1 + 1 / (1 + clarity / _Z**2))
    return np.full(2, np.nan) if np.isnan(auroc) else np.quantile(true[is_likely], [0, 1])
