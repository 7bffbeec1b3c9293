"""The linear forecast: one regression for all columns, and each column's departure from it."""

import math
import time
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyg_imts.parallel import map_tasks
from pyg_imts.series.forecasting.describer import LeadDescription

_PENALTIES = np.array([1e4, 3, 0.3, 0.03, 3e-3, 1e-4])
"""As shares of a term's own sum of squares. The first switches the regression off."""
_FOLDS, _STRETCHES = 4, 8
_MARGIN, _CHANCE = 0.002, 10  # What a lighter penalty must gain: of the error, and in cells.
_SMOOTHNESS = 2.0
_SOFT = 0.3  # In usual changes. Smaller errors count by their square.
_POOLED_CELLS, _FEWEST_CELLS, _MOST_DEPARTURES, _MOST_KNOTS = 60_000, 40, 1000, 4


@dataclass
class LinearForecast:
    """Adds a weighted sum of a `LeadDescription`'s terms to the last reading.

    Attributes:
        knots: `[L]`, waits in steps. The weights at any other wait lie on a line between theirs.
        weights: `[D, L, P]`.
        familiar: `[D]`, the largest `shift` that it learned from.
        limits: `[D, P]`. The doubtful terms count up to the size that it learned from, so that one
            broken sensor cannot carry off the others' forecasts.
        strange, wariness: From which multiple of `familiar` its trust falls, and how steeply.
    """

    knots: np.ndarray
    weights: np.ndarray
    familiar: np.ndarray
    limits: np.ndarray
    strange: float = 1.5
    wariness: float = 4.0

    @classmethod
    def fit(
        cls,
        cells: LeadDescription,
        column: np.ndarray,
        y: np.ndarray,
        is_mean: np.ndarray,
        reach: float,
        doubtful: int,
        deadline: float = math.inf,
    ) -> Self:
        """To the changes `y` of `cells`, which are in order of time.

        The last `doubtful` terms have a penalty of their own. Past `deadline`, all further columns
        keep the shared weights.
        """
        count = int(np.clip(1 + np.log(reach + 1), 2, _MOST_KNOTS))
        knots = np.append(np.geomspace(1, reach + 1, count), 6 * (reach + 1))
        weights = np.zeros((len(is_mean), len(knots), len(cells.terms)), np.float32)
        shares = _shares(knots, cells.wait)

        def regress(chosen: np.ndarray, like: int, passes: int) -> np.ndarray:
            x = (shares[:, None, chosen] * cells.terms[:, chosen]).reshape(-1, len(chosen))
            rest = y[chosen] - weights[like].ravel() @ x
            found = _robust_ridge(x, rest, len(knots), doubtful, 0 if is_mean[like] else passes)
            return found.reshape(weights.shape[1:])

        for alike in (is_mean, ~is_mean):
            if len(chosen := np.flatnonzero(alike[column])) >= _FEWEST_CELLS:
                chosen = chosen[:: len(chosen) // _POOLED_CELLS + 1]
                weights[alike] = regress(chosen, column[chosen[0]], 3)
        order = column.argsort(kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(column[order])) + 1)

        def depart(chosen: np.ndarray) -> None:
            is_enough = len(chosen) >= max(_FEWEST_CELLS, len(y) / _MOST_DEPARTURES)
            if is_enough and time.monotonic() < deadline:
                weights[column[chosen[0]]] += regress(chosen, column[chosen[0]], 1)

        map_tasks(depart, groups if len(groups) > 1 else [])
        familiar = np.where(is_mean, np.inf, 1).astype(
            np.float32
        )  # A record storm is no new level.
        np.maximum.at(familiar, column, cells.shift)
        limits = np.full((len(is_mean), len(cells.terms)), np.inf, np.float32)
        for chosen in filter(len, groups):
            limits[column[chosen[0]], -doubtful:] = np.abs(cells.terms[-doubtful:, chosen]).max(1)
        return cls(knots, weights, familiar, limits)

    def trust(self, cells: LeadDescription, column: np.ndarray) -> np.ndarray:
        """`[M]`, which falls where a column has moved to a new level that it will not leave."""
        return 1 / (
            1
            + self.wariness * (cells.shift / self.familiar[column] - self.strange).clip(min=0) ** 2
        )

    def __call__(self, cells: LeadDescription, column: np.ndarray) -> np.ndarray:
        """`[M]`, the change from the last reading in each column's unit."""
        place = np.interp(cells.wait, self.knots, np.arange(len(self.knots)))
        left = place.astype(np.int64).clip(max=len(self.knots) - 2)
        terms = cells.terms.T.clip(-self.limits[column], self.limits[column])
        low, high = (np.vecdot(self.weights[column, left + n], terms) for n in (0, 1))
        return low + (place - left).astype(np.float32) * (high - low)


def _shares(knots: np.ndarray, wait: np.ndarray) -> np.ndarray:
    return np.array([np.interp(wait, knots, own) for own in np.eye(len(knots))], np.float32)


def _robust_ridge(
    x: np.ndarray, y: np.ndarray, knots: int, doubtful: int, passes: int
) -> np.ndarray:
    """For `x` `[L P, M]`. Each of the `passes` brings least squares closer to absolute errors."""
    fold = np.arange(len(y)) * _STRETCHES // len(y) % _FOLDS
    steps = np.diff(np.eye(knots), axis=0)
    ties = np.eye(knots) + _SMOOTHNESS * steps.T @ steps
    weights, margin = np.zeros(len(x)), _MARGIN + _CHANCE / len(y)
    for _ in range(max(passes, 1)):
        errors = np.abs(y - weights.astype(np.float32) @ x) if passes else np.ones_like(y)
        scaled = np.vstack([x, y]) / np.sqrt(errors.clip(min=_SOFT))
        parts = (scaled[:, fold == k] for k in range(_FOLDS))
        products = np.array([part @ part.T for part in parts], float)
        total = products.sum(0)
        sizes = total.diagonal()[:-1].reshape(knots, -1).mean(0)
        sizes = sizes + 1e-3 * np.median(sizes) + 1e-9
        is_doubtful = np.arange(len(sizes)) >= len(sizes) - doubtful
        plain, other = (np.kron(ties, np.diag(sizes * m)) for m in (~is_doubtful, is_doubtful))
        loss, share = _lightest(products, _PENALTIES[0] * other, plain, math.inf, margin)
        penalty = share * plain + _lightest(products, share * plain, other, loss, margin)[1] * other
        weights = np.linalg.solve(total[:-1, :-1] + penalty, total[:-1, -1])
    return weights


def _lightest(
    products: np.ndarray, fixed: np.ndarray, penalty: np.ndarray, best: float, margin: float
) -> tuple[float, float]:
    """The loss on whole stretches left out, and the share of `penalty` that gives it.

    Cells overlap, so their number says little. `best` is the heaviest share's loss, if known.
    """
    others, chosen = products.sum(0) - products, _PENALTIES[0]
    for share in _PENALTIES[int(math.isfinite(best)) :]:
        tried = np.linalg.solve(others[:, :-1, :-1] + fixed + share * penalty, others[:, :-1, -1:])
        tried = np.concatenate([tried, -np.ones((_FOLDS, 1, 1))], 1)
        loss = (tried * (products @ tried)).sum()
        if loss < best * (1 - margin):
            best, chosen = loss, share
    return best, chosen
