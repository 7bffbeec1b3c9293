"""Faults planted in real tables: how many are found, and what they cost the fills."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import tables
from benchmarks.protocols import Study, hide
from pyg_imts import Imputer
from pyg_imts.transforms import BlockMissing

_SPIKE_SIZE, _SHIFT_SIZE = 6, 3
_SHARES = {"dead": 0.0075, "stuck": 0.0075, "spike": 0.005, "shift": 0.01}
_LENGTHS = {"dead": (12, 96), "stuck": (12, 48), "spike": (1, 1), "shift": (24, 168)}
_FAULTS = ("dead", "stuck", "spike")
_OWN_RUN = 12
_HAMPEL_GRID = (7, 15, 31), (3, 5, 8, 12), (4, 6, 12)
_LEFT_OUT_EVERY, _LEFT_OUT_ROUNDS, _WILD = 52, 6, 20


def varying(frame: pd.DataFrame) -> pd.Series:
    """The columns that take faults: not rain, sunshine or others that mostly hold one value."""
    commonest = frame.apply(lambda column: column.value_counts(normalize=True).max())
    is_direction = frame.columns.get_level_values(-1) == "wind_dir"
    return (commonest < 0.1) & (frame.count() > len(frame) / 3) & ~is_direction


def run_lengths(frame: pd.DataFrame) -> pd.DataFrame:
    """For each reading, how many equal ones it stands among."""

    def of(column: pd.Series) -> pd.Series:
        readings = column.dropna()
        return readings.groupby((readings.diff() != 0).cumsum()).transform("size")

    return frame.apply(of).reindex(frame.index)


def own_faults(frame: pd.DataFrame) -> pd.DataFrame:
    """Long flat stretches are faults that nobody planted, unless the column rests there."""
    is_rest = (frame.eq(0) | frame.eq(frame.max())) & ~varying(frame)
    return (run_lengths(frame) >= _OWN_RUN) & ~is_rest


def left_out_errors(frame: pd.DataFrame) -> pd.DataFrame:
    """Those of the Gaussian imputer, on readings that are hidden far apart."""
    imputer = Imputer("gaussian", trusted=True).fit(frame)
    slot = np.random.default_rng(0).integers(_LEFT_OUT_EVERY, size=frame.shape)
    rounds = (slot == number for number in range(_LEFT_OUT_ROUNDS))
    errors = pd.concat((imputer.transform(frame.mask(each)) - frame).where(each) for each in rounds)
    return errors.where(errors.abs() < _WILD * (frame.quantile(0.99) - frame.quantile(0.01)))


def plant(
    frame: pd.DataFrame, kinds: tuple[str, ...], spike: pd.Series, rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    """The spoiled table, and the kind of fault in each cell. No two faults touch."""
    values, planted = frame.to_numpy(copy=True), np.full(frame.shape, "", dtype=object)
    columns, is_taken = np.flatnonzero(varying(frame)), run_lengths(frame).to_numpy() >= _OWN_RUN
    for kind in kinds:
        wanted = _SHARES[kind] * frame.count().sum()
        while wanted > 0:
            length, column = rng.integers(*_LENGTHS[kind], endpoint=True), rng.choice(columns)
            start = rng.integers(2, len(frame) - length - 2)
            rows, around = slice(start, start + length), slice(start - 2, start + length + 2)
            is_read, sign = ~np.isnan(values[rows, column]), rng.choice([-1, 1])
            if is_taken[around, column].any() or is_read.mean() < 0.8:
                continue
            new = {
                "dead": 0,
                "stuck": values[start - 1, column],
                "spike": values[rows, column] + sign * spike.iloc[column],
                "shift": values[rows, column] + sign * _SHIFT_SIZE * frame.iloc[:, column].std(),
            }[kind]
            if np.isnan(new).all():
                continue
            values[rows, column] = np.where(is_read, new, np.nan)
            planted[rows, column], is_taken[rows, column] = np.where(is_read, kind, ""), True
            wanted -= is_read.sum()
    return pd.DataFrame(values, frame.index, frame.columns), planted


def hampel(frame: pd.DataFrame, is_fault: np.ndarray) -> np.ndarray:
    """A Hampel filter with a rule for flat runs, at the settings with the best F1 on this table."""
    lengths, found = run_lengths(frame).where(varying(frame), 0, axis=1).to_numpy(), []
    for window in _HAMPEL_GRID[0]:
        windows = np.lib.stride_tricks.sliding_window_view(
            np.pad(frame.ffill().bfill(), [(window // 2,) * 2, (0, 0)], "edge"), window, 0
        )
        median = np.median(windows, -1)
        spread = 1.4826 * np.median(np.abs(windows - median[..., None]), -1)
        for sigmas, run in itertools.product(*_HAMPEL_GRID[1:]):
            is_spike = (np.abs(frame.to_numpy() - median) > sigmas * spread) & (spread > 0)
            found.append(is_spike | (lengths >= run))
    scored = frame.notna().to_numpy()
    return max(found, key=lambda flags: _f1(flags[scored], is_fault[scored]))


def _f1(found: np.ndarray, is_fault: np.ndarray) -> float:
    return float(2 * (found & is_fault).sum() / (found.sum() + is_fault.sum()))


@dataclass
class PlantedFaults(Study):
    read: Callable[[], pd.DataFrame]
    protocol = "2% of the readings faulty, in sample"

    def evaluate(
        self, model: str, seed: int, max_time: float | None, params: dict[str, Any]
    ) -> dict[str, Any]:
        frame, rng = self.read(), np.random.default_rng(seed)
        errors = left_out_errors(frame)
        spike = _SPIKE_SIZE * errors.pow(2).mean() ** 0.5
        spoiled, planted = plant(frame, _FAULTS, spike, rng)
        is_own = own_faults(frame)
        scored, started = (frame.notna() & ~is_own).to_numpy(), time.perf_counter()
        found = hampel(spoiled, (planted != "") | is_own.to_numpy()) if model == "hampel" else None
        found = _flagged(spoiled, params) if found is None else found
        result = {"seconds": round(time.perf_counter() - started, 2)}
        result |= {kind: found[planted == kind].mean() for kind in _FAULTS}
        result["false"] = found[scored & (planted == "")].mean()
        result["f1"] = _f1(found[scored], planted[scored] != "")
        if model == "hampel":
            return result
        for name, kind, size in (
            ("small", "spike", _SPIKE_SIZE * errors.abs().mean()),
            ("shift", "shift", spike),
        ):
            other, where = plant(frame, (kind,), size, rng)
            result[name] = _flagged(other, params)[where == kind].mean()
        gaps = hide(frame, BlockMissing(seed=seed)).isna()

        def error(table: pd.DataFrame) -> float:
            imputer = Imputer(model, max_time=max_time, random_state=seed, **params)
            misses = (imputer.fit_transform(table.mask(gaps)) - frame).abs() / frame.std()
            return float(np.nanmean(misses.where(gaps & ~is_own & varying(frame))))

        return result | {"fills": error(spoiled) / error(frame)}


def _flagged(frame: pd.DataFrame, params: dict[str, Any]) -> np.ndarray:
    return Imputer(**params).fit_checks(frame).flag(frame).notna().to_numpy()


def _part(read: Callable[[], pd.DataFrame], rows: slice) -> PlantedFaults:
    return PlantedFaults(lambda: read().iloc[rows])


_Parts = dict[str, tuple[Callable[[], pd.DataFrame], slice]]
_TABLES: _Parts = {
    "aqi36": (lambda: tables.beijing()[0], slice(4400, None)),
    "etth1": (partial(tables.ett, "ETTh1"), slice(None)),
    "uci-air": (tables.uci_air, slice(None)),
    "metr-la-week": (tables.metr_la_week, slice(None)),
    "nyc-weather": (tables.nyc_weather, slice(4400, None)),
    "flux": (tables.tharandt, slice(9000, None)),
    "pems-bay-16": (tables.pems_bay_16, slice(30_000, 40_000)),
    "daily-temperature": (partial(tables.imputegap, "temperature", "D"), slice(5000)),
}
_DEV_TABLES: _Parts = {
    "aqi36": (lambda: tables.beijing()[0], slice(4000)),
    "etth2": (partial(tables.ett, "ETTh2"), slice(8000)),
    "pems-bay-16": (tables.pems_bay_16, slice(8000)),
    "nyc-weather": (tables.nyc_weather, slice(4400)),
    "flux": (tables.tharandt, slice(9000)),
}
TASKS = {f"planted-{name}": partial(_part, *table) for name, table in _TABLES.items()}
TASKS |= {f"planted-{name}-dev": partial(_part, *table) for name, table in _DEV_TABLES.items()}
METHODS = {"hampel": "A Hampel filter with a rule for flat runs"}
