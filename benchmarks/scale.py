"""Whole jobs on generated data of growing size, each in a process of its own for its memory."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from scipy.signal import lfilter

from benchmarks import results
from benchmarks.execute import in_own_process
from pyg_imts import Classifier, Imputer
from pyg_imts.estimators.files import Outputs, impute_file
from pyg_imts.io import read_table

Case = dict[str, Any]


def table(rows: int, sensors: int) -> pd.DataFrame:
    """Groups of about ten sensors that share a slow signal, with a fifth of all cells missing."""
    rng, groups = np.random.default_rng(0), max(sensors // 10, 2)
    signals = lfilter([3], [1, -0.95], rng.standard_normal((rows, groups)), axis=0)
    values = lfilter([1], [1, -0.7], rng.standard_normal((rows, sensors)), axis=0)
    values += 50 + signals[:, rng.integers(groups, size=sensors)]
    values[rng.random(values.shape) < 0.2] = np.nan
    times = pd.date_range("2017", periods=rows, freq="5min", name="time")
    return pd.DataFrame(values, times, [f"s{number}" for number in range(sensors)], copy=False)


def _timed(call: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def _case(name: str, seconds: float, note: str = "") -> Case:
    return {"case": name, "seconds": seconds, "note": note} | results.setup()


def fill(model: str, rows: int, sensors: int) -> Case:
    frame, imputer = table(rows, sensors), Imputer(model)
    seconds, _ = _timed(lambda: imputer.fit_transform(frame))
    ratio = (imputer.validation_["mae"] / imputer.validation_["interpolation_mae"]).median()
    name = f"Imputer({model!r}), {rows:,} rows of {sensors:,}"
    return _case(name, seconds, f"{ratio:.0%} of interpolation's error")


def stream(rows: int, sensors: int) -> Case:
    frame = table(rows, sensors)
    settings = {"steps": 20, "lags": 3}  # A row costs the same however long the model trained.
    running = Imputer(causal=True, model_params=settings).fit(frame).stream()
    series = [row for _, row in frame.iloc[:200].iterrows()]
    seconds, _ = _timed(lambda: [running.update(row) for row in series])
    return _case(f"Stream.update, a row of {sensors}", seconds / len(series))


def classify(count: int, steps: int, sensors: int) -> Case:
    rng, y = np.random.default_rng(0), np.arange(count) % 2
    x = rng.standard_normal((count, steps, sensors)).cumsum(1)
    x[..., 0] += y[:, None] * np.linspace(0, 2 * steps**0.5, steps)
    x[rng.random(x.shape) < 0.85] = np.nan
    fitting, classifier = _timed(lambda: Classifier().fit(x, y))
    note = f"predicting them takes {_timed(lambda: classifier.predict(x))[0]:.1f} s"
    return _case(f"Classifier.fit, {count:,} records of {steps} by {sensors}", fitting, note)


def files(rows: int, sensors: int, suffix: str) -> Case:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / f"in{suffix}"
        in_own_process(_write, rows, sensors, 1, source)
        reading, read = _timed(lambda: read_table(source))
        filled = read.frame.fillna(50 + 1 / 3)
        writing, _ = _timed(lambda: read.write(filled, source))
    name = f"Reading and writing {suffix}, {rows:,} rows of {sensors}"
    return _case(name, reading + writing, f"reading takes {reading:.1f} s")


def _write(rows: int, sensors: int, repeats: int, path: Path) -> None:
    """With `repeats`, a text file holds the same readings again and again, at later times."""
    frame = table(rows, sensors).round(1 if repeats == 1 else 15)
    if path.suffix == ".parquet":
        return frame.to_parquet(path)
    lines = frame.to_csv(header=False, index=False).splitlines()
    with path.open("w") as file:
        print("time", *frame, sep=",", file=file)
        for row, stamp in enumerate(pd.date_range("2017", periods=rows * repeats, freq="5min")):
            print(stamp, lines[row % rows], sep=",", file=file)


def under_a_cap(rows: int, sensors: int, spare_mib: int) -> Case:
    """The process may ask for only `spare_mib` more than it holds once the libraries are loaded."""
    with tempfile.TemporaryDirectory() as folder:
        source, model, out = (Path(folder) / name for name in ("in.csv", "model", "out.csv"))
        in_own_process(_prepare, rows, sensors, source, model)
        pa.array([0])  # Arrow reserves a vast range of addresses at first use.
        cap = psutil.Process().memory_info().data + (spare_mib << 20)
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
        seconds, _ = _timed(lambda: impute_file(source, Outputs(out), {}, {}, saved=model))
        note = f"a file of {source.stat().st_size >> 20:,} MiB, with {spare_mib:,} MiB to spare"
    return _case(f"Filling in chunks, {rows:,} rows of {sensors}", seconds, note)


def _prepare(rows: int, sensors: int, source: Path, model: Path) -> None:
    _write(2000, sensors, rows // 2000, source)
    Imputer("gaussian").fit(table(2000, sensors)).save(model)


def command_help() -> Case:
    line = [sys.executable, "-m", "pyg_imts", "--help"]
    seconds = min(_timed(lambda: subprocess.run(line, capture_output=True))[0] for _ in range(3))
    return _case("pyg-imts --help", seconds) | {"peak_mib": None}


CASES: list[tuple[Any, ...]] = [
    (command_help,),
    (fill, "gaussian", 10_000, 200),
    (fill, "gaussian", 100_000, 200),
    (fill, "gaussian", 10_000, 2000),
    (fill, "auto", 52_116, 325),
    (fill, "auto", 1000, 5000),
    (stream, 1000, 325),
    (files, 52_116, 325, ".csv"),
    (files, 52_116, 325, ".parquet"),
    (under_a_cap, 440_000, 200, 1100),
    (classify, 200, 50, 8),
    (classify, 20_000, 50, 8),
]


def jobs(cases: list[tuple[Any, ...]] = CASES) -> Iterator[Case]:
    return (in_own_process(*case) for case in cases)
