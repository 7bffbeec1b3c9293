"""t-PatchGNN's protocol on PhysioNet 2012: an ICU stay's first day forecasts its second."""

import time
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks import tables
from benchmarks.protocols import SCORED, SUFFIXES, TEST, Study
from benchmarks.registry import pick
from pyg_imts import Forecaster
from pyg_imts.datasets.physionet2012 import read_stay_lines

METHODS = dict.fromkeys(["mean", "last-value", "gaussian", "auto"])
_DAY = pd.Timedelta("24h")
_ORIGIN = _DAY - pd.Timedelta("1min")


@cache
def stays() -> pd.DataFrame:
    """All 41 variables by stay and time. As the authors do, -1 is a reading and repeats average."""
    root = tables.folder("physionet2012")
    sets = [root / f"set-{part}" for part in "abc"]
    lines = read_stay_lines([str(each) if each.is_dir() else f"{each}.tar.gz" for each in sets])
    is_id = lines["Parameter"] == "RecordID"
    lines["stay"] = lines["Value"].where(is_id).ffill().astype(int)
    lines = lines[~is_id & (lines["Parameter"] != "")].astype({"Parameter": str})
    lines["time"] = pd.to_timedelta(lines["minute"], "min")
    return lines.pivot_table("Value", ["stay", "time"], "Parameter").rename_axis(columns=None)


@dataclass
class StayForecast(Study):
    """The authors shuffle the files as their disk lists them. Here they start in order of id."""

    part: int

    def __post_init__(self) -> None:
        self.protocol = f"t-PatchGNN's, 24 hours ahead, {SCORED[self.part]}"

    def evaluate(
        self, model: str, seed: int, max_time: float | None, params: dict[str, Any]
    ) -> dict[str, Any]:
        pick(METHODS, model)
        frame = stays()
        seen, test = train_test_split(frame.index.unique(0), train_size=0.8, random_state=42)
        train, validation = train_test_split(seen, train_size=0.75, shuffle=False)
        unit = (frame.loc[seen].max() - frame.loc[seen].min()).replace(0, 1)
        taught, scored = (seen, test) if self.part == TEST else (train, validation)
        is_past = (rows := frame.loc[scored]).index.get_level_values("time") < _DAY
        past, truth, started = rows[is_past], rows[~is_past], time.perf_counter()

        if model in ("mean", "last-value"):
            last = past.groupby("stay").last().reindex(truth.index.get_level_values("stay"))
            last = last * (1 if model == "last-value" else np.nan)
            found = last.fillna(frame.loc[taught].mean())
        else:
            settings: dict[str, Any] = {
                "max_time": max_time,
                "model_params": params,
                "random_state": seed,
            }
            ours = Forecaster("24h", model, statistic="mean", **settings).fit(frame.loc[taught])
            # An empty row tells the forecaster that the first day is over.
            ends = pd.MultiIndex.from_product([scored, [_ORIGIN]], names=past.index.names)
            past = past.reindex(past.index.union(ends)).loc[scored]
            found = ours.predict(past, at=truth.index).loc[truth.index]
        seconds = round(time.perf_counter() - started, 2)
        errors = (truth - found.to_numpy()) / unit
        if not errors.count().equals(truth.count()):
            raise ValueError(f"{model} left readings without a forecast")
        mse, mae = (errors**2).mean().mean(), errors.abs().mean().mean()
        return {"seconds": seconds, "mse": 1e3 * float(mse), "mae": 1e2 * float(mae)}


TASKS = {f"p12-forecast{suffix}": partial(StayForecast, part) for part, suffix in SUFFIXES.items()}
