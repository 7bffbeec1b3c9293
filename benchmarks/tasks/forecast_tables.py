"""Forecasting real tables through gaps, twelve rows ahead, from the last fifth of their rows."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from benchmarks import tables
from benchmarks.protocols import SCORED, SUFFIXES, TEST, Study, hide
from benchmarks.registry import pick
from pyg_imts import Forecaster
from pyg_imts.tables.regular import insert_absent_rows
from pyg_imts.transforms import BlockMissing

HORIZON, COVERAGE = 12, 0.9
TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    "metr-la-week": tables.metr_la_week,
    "pems-bay-16": tables.pems_bay_16,
    "etth1": partial(tables.ett, "ETTh1"),
    "aqi36": lambda: tables.beijing()[0],
    "uci-air": tables.uci_air,
    "nyc-weather": tables.nyc_weather,
}
_MOST_ORIGINS, _TRAINED = 1000, 0.8
_PENALTIES, _JOINT_TERMS = (1e0, 1e1, 1e2, 1e3, 1e4, 1e5), 2000


@dataclass
class Problem:
    """Standardised rows, carried forward over their gaps, for the simple methods."""

    carried: np.ndarray
    readings: np.ndarray
    """With NaN in the gaps."""
    origins: np.ndarray
    split: int
    day: int


def last_value(problem: Problem) -> np.ndarray:
    return problem.carried[problem.origins, None].repeat(HORIZON, 1)


def last_season(problem: Problem) -> np.ndarray:
    return problem.carried[_targets(problem.origins) - problem.day]


def ridge(problem: Problem) -> np.ndarray:
    """On two days of rows: of each column alone or of all, with the penalty that validates best."""
    lags, width = 2 * problem.day, problem.carried.shape[1]
    windows = np.lib.stride_tricks.sliding_window_view(problem.carried, lags, 0)
    taught = np.arange(lags - 1, problem.split - HORIZON)
    taught = taught[:: len(taught) // 10_000 + 1]
    early, late = np.split(taught, [int(_TRAINED * len(taught))])

    def forecast(rows: np.ndarray, origins: np.ndarray, alpha: float, joint: bool) -> np.ndarray:
        parts = []
        for group in [np.arange(width)] if joint else np.arange(width)[:, None]:
            x, new = (windows[(r - lags + 1)[:, None], group] for r in (rows, origins))
            y = problem.carried[:, group][_targets(rows)]
            model = Ridge(alpha).fit(x.reshape(len(x), -1), y.reshape(len(y), -1))
            parts.append(model.predict(new.reshape(len(new), -1)).reshape(len(new), HORIZON, -1))
        return np.concatenate(parts, 2)

    def error(choice: tuple[float, bool]) -> float:
        found = forecast(early[:-HORIZON], late, *choice)
        return float(np.nanmean(np.abs(found - problem.readings[_targets(late)])))

    shapes = (False, True) if lags * width <= _JOINT_TERMS else (False,)
    best = min(((alpha, joint) for alpha in _PENALTIES for joint in shapes), key=error)
    return forecast(taught, problem.origins, *best)


SIMPLE = {"last-value": last_value, "last-season": last_season, "ridge": ridge}
METHODS = dict.fromkeys([*SIMPLE, "auto", "gaussian", "dynimts"])


@dataclass
class TableForecast(Study):
    """The `-dev` twin leaves out the last fifth, and scores the last fifth of what remains."""

    name: str
    part: int

    def __post_init__(self) -> None:
        self.protocol = f"12 rows ahead, 25% points and outages hidden, {SCORED[self.part]}"

    def evaluate(
        self, model: str, seed: int, max_time: float | None, params: dict[str, Any]
    ) -> dict[str, Any]:
        pick(METHODS, model)
        frame = insert_absent_rows(TABLES[self.name]())
        gappy = hide(frame, BlockMissing(0.0015, 0.25, seed=0))
        stop = len(frame) if self.part == TEST else int(_TRAINED * len(frame))
        frame, gappy, split = frame.iloc[:stop], gappy.iloc[:stop], int(_TRAINED * stop)
        stride = (stop - split) // _MOST_ORIGINS * 2 + 1  # Few strides that are odd divide a day.
        stride += 2 * (stride % 3 == 0)
        origins = np.arange(split - 1, stop - HORIZON, stride)
        mean, unit = gappy.iloc[:split].mean().to_numpy(), gappy.iloc[:split].std().to_numpy()
        truth, started, scores = frame.to_numpy()[_targets(origins)], time.perf_counter(), {}

        if model in SIMPLE:
            scaled, day = (gappy - mean) / unit, pd.Timedelta("1D") // frame.index.diff()[1]
            carried = scaled.ffill().fillna(0).to_numpy()
            found = SIMPLE[model](Problem(carried, scaled.to_numpy(), origins, split, day))
            found = found * unit + mean
        else:
            # Directions are scored as plain numbers for every method.
            settings: dict[str, Any] = {
                "max_time": max_time,
                "model_params": params,
                "random_state": seed,
            }
            ours = Forecaster(HORIZON, model, angles=(), **settings).fit(gappy.iloc[:split])
            results = ours.backtest(gappy, frame.index[split - 1], stride, COVERAGE)
            found, lower, upper = (each.to_numpy().reshape(truth.shape) for each in results)
            inside = np.where(np.isnan(truth), np.nan, (lower <= truth) & (truth <= upper))
            scores = {"first": np.nanmean(inside[:, 0]), "last": np.nanmean(inside[:, -1])}
        seconds = round(time.perf_counter() - started, 2)
        coverage = {f"coverage_{step}": float(share) for step, share in scores.items()}
        return {
            "seconds": seconds,
            "mae": float(np.nanmean(np.abs(found - truth) / unit)),
            **coverage,
        }


def _targets(origins: np.ndarray) -> np.ndarray:
    return origins[:, None] + np.arange(1, HORIZON + 1)


TASKS = {
    f"{name}-forecast{suffix}": partial(TableForecast, name, part)
    for name in TABLES
    for part, suffix in SUFFIXES.items()
}
