"""ST-MVL (Yi et al. 2016): four views of a cell, joined by a regression for each sensor."""

from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import convolve1d
from sklearn.linear_model import LinearRegression

from benchmarks.adapters import ImputationMethod
from benchmarks.protocols import Layout
from pyg_imts.transforms.graphs import distances

_SMOOTHED_ROWS = 24
_ROWS_AT_ONCE = 256


class StMvl(ImputationMethod):
    """No view reads the cell itself, so every training reading is an example."""

    defaults: ClassVar = {"alpha": 4.0, "beta": 0.85, "window": 7}

    def fit(self, train: pd.DataFrame, layout: Layout) -> None:
        if layout.positions is None:
            raise ValueError("ST-MVL needs the sensors' positions")
        distance = distances(torch.tensor(layout.positions.to_numpy()), geographic=True)
        self.closeness = distance.fill_diagonal_(torch.inf).numpy() ** -self.settings["alpha"]
        values, self.mean = train.to_numpy(), train.mean().mean()
        views, known = self._views(values), ~np.isnan(values)
        self.regressions = [
            LinearRegression().fit(views[rows, sensor], values[rows, sensor])
            for sensor, rows in enumerate(known.T)
        ]

    def fill(self, gappy: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
        views = self._views(gappy.to_numpy())
        columns = [each.predict(views[:, sensor]) for sensor, each in enumerate(self.regressions)]
        return gappy.fillna(pd.DataFrame(np.stack(columns, axis=1), gappy.index, gappy.columns))

    def _views(self, values: np.ndarray) -> np.ndarray:
        """`[T, N, 4]`: global in space and in time, then local in each."""
        known, zeroed = (~np.isnan(values)).astype(float), np.nan_to_num(values)
        lag = np.abs(np.arange(-_SMOOTHED_ROWS, _SMOOTHED_ROWS + 1))
        decay = np.where(lag > 0, (1 - self.settings["beta"]) ** (lag - 1.0), 0)
        with np.errstate(invalid="ignore"):
            space = zeroed @ self.closeness / (known @ self.closeness)
            time = np.divide(*(convolve1d(p, decay, 0, mode="constant") for p in (zeroed, known)))
        # Gaps too large for a local view start from the global ones.
        both = np.where(np.isnan(space), time, np.where(np.isnan(time), space, (space + time) / 2))
        both = pd.DataFrame(both).interpolate(limit_direction="both").fillna(self.mean).to_numpy()
        half = self.settings["window"] // 2
        padded = np.pad(np.where(known, values, both), ((half, half), (0, 0)), mode="reflect")
        windows = sliding_window_view(padded, 2 * half + 1, axis=0)
        local = [
            _local_views(w) for w in np.array_split(windows, len(windows) // _ROWS_AT_ONCE + 1)
        ]
        views = np.dstack([space, time, np.concatenate(local)])
        return np.where(np.isnan(views), both[..., None], views)


def _local_views(windows: np.ndarray) -> np.ndarray:
    """From `[T, N, W]`: the middle cells, as similar sensors and as similar rows suggest."""
    middle = windows.shape[2] // 2
    now, others = windows[..., middle], np.delete(windows, middle, axis=2)
    apart = np.sqrt(((others[:, :, None] - others[:, None]) ** 2).mean(-1))
    alike = (1 - np.eye(now.shape[1])) / (apart + 1e-6)
    by_sensor = (alike @ now[..., None])[..., 0] / alike.sum(-1)
    squares = (others - now[..., None]) ** 2
    alike = 1 / (np.sqrt((squares.sum(1, keepdims=True) - squares).clip(min=0)) + 1e-6)
    return np.stack([by_sensor, (alike * others).sum(-1) / alike.sum(-1)], axis=-1)


IMPUTERS = {"st-mvl": StMvl}
