"""The linear forecast: one regression for all columns, and each column's departure from it."""

import math
import time
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyg_imts.parallel import map_tasks
from pyg_imts.series.forecasting.describer import Description

_PENALTIES = np.array([1e4, 3, 0.3, 0.03, 3e-3, 1e-4])
"""As shares of a term's own sum of squares. The first switches the regression off."""
_FOLDS, _STRETCHES = 4, 8
_MARGIN = 0.002  # Of the error, that each lighter penalty must gain.
_SMOOTHNESS = 2.0
_SOFT = 0.3  # In usual changes. Smaller errors count by their square.
_POOLED_CELLS, _FEWEST_CELLS, _MOST_KNOTS = 60_000, 40, 4


@dataclass
class LinearForecast:
    """Adds a weighted sum of a `Description`'s terms to the last reading.

    Attributes:
        knots: `[L]`, waits in steps. The weights at any other wait lie on a line between theirs.
        weights: `[D, L, P]`.
    """

    knots: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(
        cls,
        cells: Description,
        column: np.ndarray,
        y: np.ndarray,
        is_mean: np.ndarray,
        reach: float,
        deadline: float = math.inf,
    ) -> Self:
        """To the changes `y` of `cells`, which are in order of time.

        Past `deadline`, columns get no weights of their own.
        """
        count = int(np.clip(1 + np.log(reach + 1), 2, _MOST_KNOTS))
        knots = np.append(np.geomspace(1, reach + 1, count), 6 * (reach + 1))
        weights = np.zeros((len(is_mean), len(knots), len(cells.terms)), np.float32)
        shares = _shares(knots, cells.wait)

        def regress(chosen: np.ndarray, like: int, passes: int) -> np.ndarray:
            x = (shares[:, None, chosen] * cells.terms[:, chosen]).reshape(-1, len(chosen))
            rest = y[chosen] - weights[like].ravel() @ x
            found = _robust_ridge(x, rest, len(knots), 0 if is_mean[like] else passes)
            return found.reshape(weights.shape[1:])

        for alike in (is_mean, ~is_mean):
            if len(chosen := np.flatnonzero(alike[column])) >= _FEWEST_CELLS:
                chosen = chosen[:: len(chosen) // _POOLED_CELLS + 1]
                weights[alike] = regress(chosen, column[chosen[0]], 3)
        order = column.argsort(kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(column[order])) + 1)

        def depart(chosen: np.ndarray) -> None:
            if len(chosen) >= _FEWEST_CELLS and time.monotonic() < deadline:
                weights[column[chosen[0]]] += regress(chosen, column[chosen[0]], 1)

        map_tasks(depart, groups if len(groups) > 1 else [])
        return cls(knots, weights)

    def __call__(self, cells: Description, column: np.ndarray) -> np.ndarray:
        """`[M]`, the change from the last reading in each column's unit."""
        place = np.interp(cells.wait, self.knots, np.arange(len(self.knots)))
        left = place.astype(np.int64).clip(max=len(self.knots) - 2)
        low, high = (np.vecdot(self.weights[column, left + n], cells.terms.T) for n in (0, 1))
        return low + (place - left).astype(np.float32) * (high - low)


def _shares(knots: np.ndarray, wait: np.ndarray) -> np.ndarray:
    return np.array([np.interp(wait, knots, own) for own in np.eye(len(knots))], np.float32)


def _robust_ridge(x: np.ndarray, y: np.ndarray, knots: int, passes: int) -> np.ndarray:
    """For `x` `[L P, M]`. Each of the `passes` brings least squares closer to absolute errors.

    The penalty is the one that best predicts whole stretches left out, since cells overlap.
    """
    fold = np.arange(len(y)) * _STRETCHES // len(y) % _FOLDS
    steps = np.diff(np.eye(knots), axis=0)
    ties = np.eye(knots) + _SMOOTHNESS * steps.T @ steps
    weights = np.zeros(len(x))
    for _ in range(max(passes, 1)):
        errors = np.abs(y - weights.astype(np.float32) @ x) if passes else np.ones_like(y)
        scaled = np.vstack([x, y]) / np.sqrt(errors.clip(min=_SOFT))
        parts = (scaled[:, fold == k] for k in range(_FOLDS))
        products = np.array([part @ part.T for part in parts], float)
        total = products.sum(0)
        sizes = total.diagonal()[:-1].reshape(knots, -1).mean(0)
        penalty = np.kron(ties, np.diag(sizes + 1e-3 * np.median(sizes) + 1e-9))
        best = math.inf
        for share in _PENALTIES:
            others = total - products
            tried = np.linalg.solve(others[:, :-1, :-1] + share * penalty, others[:, :-1, -1:])
            tried = np.concatenate([tried, -np.ones((_FOLDS, 1, 1))], 1)
            loss = (tried * (products @ tried)).sum()
            if loss < best * (1 - _MARGIN):
                best, chosen = loss, share
            elif loss > best:
                break
        weights = np.linalg.solve(total[:-1, :-1] + chosen * penalty, total[:-1, -1])
    return weights
