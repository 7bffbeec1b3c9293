"""The inputs of the whole jobs, which no default was chosen on."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def table(rows: int, sensors: int) -> pd.DataFrame:
    """Groups of about ten sensors that share a slow signal, with a fifth of all cells missing."""
    rng, groups = np.random.default_rng(0), max(sensors // 10, 2)
    signals = lfilter([3], [1, -0.95], rng.standard_normal((rows, groups)), axis=0)
    values = lfilter([1], [1, -0.7], rng.standard_normal((rows, sensors)), axis=0)
    values += 50 + signals[:, rng.integers(groups, size=sensors)]
    values[rng.random(values.shape) < 0.2] = np.nan
    times = pd.date_range("2017", periods=rows, freq="5min", name="time")
    return pd.DataFrame(values, times, [f"s{number}" for number in range(sensors)], copy=False)


def labelled(count: int, steps: int, sensors: int) -> tuple[np.ndarray, np.ndarray]:
    rng, y = np.random.default_rng(0), np.arange(count) % 2
    x = rng.standard_normal((count, steps, sensors)).cumsum(1)
    x[..., 0] += y[:, None] * np.linspace(0, 2 * steps**0.5, steps)
    x[rng.random(x.shape) < 0.85] = np.nan
    return x, y


def write_table(rows: int, sensors: int, repeats: int, path: Path) -> None:
    """With `repeats`, a text file holds the same readings again and again, at later times."""
    frame = table(rows, sensors).round(1 if repeats == 1 else 15)
    if path.suffix == ".parquet":
        return frame.to_parquet(path)
    lines = frame.to_csv(header=False, index=False).splitlines()
    with path.open("w") as file:
        print("time", *frame, sep=",", file=file)
        for row, stamp in enumerate(pd.date_range("2017", periods=rows * repeats, freq="5min")):
            print(stamp, lines[row % rows], sep=",", file=file)
