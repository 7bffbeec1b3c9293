"""Which cells a method may see, and which are scored. Masks do not depend on a run's seed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pandas as pd

from benchmarks import tables
from pyg_imts.data import SensorData
from pyg_imts.datasets import AirQuality
from pyg_imts.transforms import BlockMissing, PointMissing

_VIRTUAL = ["001015", "001032"]


@dataclass
class Task:
    protocol: str
    train: pd.DataFrame
    gappy: pd.DataFrame
    truth: pd.DataFrame
    """The scored cells of `gappy`; NaN elsewhere."""
    unit: pd.Series | float = 1.0
    """What each column's errors are divided by."""
    positions: pd.DataFrame | None = None


def _hide(frame: pd.DataFrame, transform: PointMissing | BlockMissing) -> pd.DataFrame:
    data = transform(SensorData.from_frame(frame))
    return frame.mask(data.to_frame(data.target_mask).to_numpy())


def aqi36(in_sample: bool = False) -> Task:
    ground, gappy, _ = tables.aqi36()
    is_test = ground.index.month.isin(AirQuality.test_months)
    truth = ground.where(gappy.isna() & is_test[:, None])
    if in_sample:
        return Task("in sample, test months", gappy, gappy, truth)
    return Task("out of sample, test months", ground[~is_test], gappy, truth)


def aqi36_virtual(seen: bool) -> Task:
    ground, gappy, positions = tables.aqi36()
    is_test = ground.index.month.isin(AirQuality.test_months)
    truth = ground[_VIRTUAL][is_test].reindex_like(ground)
    train = ground[~is_test].copy()
    gappy[_VIRTUAL] = float("nan")
    if not seen:
        train[_VIRTUAL] = float("nan")
    protocol = "two stations " + ("hidden at test only" if seen else "never seen")
    return Task(protocol, train, gappy, truth, positions=positions)


def exchange_split(rate: float) -> Task:
    frame = tables.exchange()
    gappy = _hide(frame, PointMissing(rate, seed=0))
    test_from = int(0.9 * len(frame))
    truth = frame.where(gappy.isna()).iloc[test_from:].reindex_like(frame)
    return Task(f"{rate:.0%} points, last tenth scored", gappy.iloc[:test_from], gappy, truth)


def whole_table(name: str, pattern: str) -> Task:
    read, mixed_units = tables.TABLES[name]
    frame = read()
    gappy = _hide(
        frame, PointMissing(0.25, seed=0) if pattern == "points" else BlockMissing(seed=0)
    )
    unit = frame.std() if mixed_units else 1.0
    return Task(f"{pattern}, in sample", gappy, gappy, frame.where(gappy.isna()), unit)


TASKS: dict[str, Callable[[], Task]] = {
    "aqi36": aqi36,
    "aqi36-in-sample": partial(aqi36, in_sample=True),
    "aqi36-virtual": partial(aqi36_virtual, seen=False),
    "aqi36-virtual-seen": partial(aqi36_virtual, seen=True),
    "exchange-20": partial(exchange_split, 0.2),
    "exchange-80": partial(exchange_split, 0.8),
    **{
        f"{name}-{pattern}": partial(whole_table, name, pattern)
        for name in tables.TABLES
        for pattern in ("points", "blocks")
    },
}
