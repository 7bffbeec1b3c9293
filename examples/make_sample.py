"""Write a month of made-up hourly temperatures with gaps: `python make_sample.py OUT.csv`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def main(path: Path) -> None:
    rng = np.random.default_rng(0)
    times = pd.date_range("2024-06-01", periods=30 * 24, freq="h", name="time")
    weather = 10 * pd.Series(rng.standard_normal(len(times)), times).ewm(span=24).mean()
    sun = 4 * np.sin(2 * np.pi * (times.hour - 9) / 24)
    table = pd.DataFrame(
        {
            place: 18
            + weather.shift(delay).bfill()
            + exposure * sun
            + rng.normal(0, 0.2, len(times))
            for place, delay, exposure in [
                ("roof", 0, 1.3),
                ("yard", 0, 1.0),
                ("park", 1, 0.8),
                ("river", 2, 0.5),
                ("hill", 1, 1.1),
            ]
        }
    )
    gaps = rng.random(table.shape) < 0.1
    for column, start in enumerate(rng.integers(len(times), size=table.shape[1])):
        gaps[start : start + 30, column] = True
    path.parent.mkdir(parents=True, exist_ok=True)
    table.mask(gaps).round(1).to_csv(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
