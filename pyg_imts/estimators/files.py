"""Imputing from file to file, and from line to line."""

import signal
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from pyg_imts import io
from pyg_imts.estimators.imputer import Imputer
from pyg_imts.estimators.loading import load_as


def impute_file(
    source: Path,
    output: Path,
    reading: dict[str, Any],
    settings: dict[str, Any],
    positions: Path | None,
    intervals: Path | None,
    save: Path | None,
    saved: Path | None,
) -> None:
    """Fill `source` into `output`, with progress and a summary on standard error."""
    if saved is not None and (settings or positions):
        given = [*settings, *(["positions"] if positions else [])]
        raise ValueError(f"A loaded model keeps its own settings; leave out {', '.join(given)}")
    _check_outputs(source, output, intervals, save, [positions, saved])
    table = io.read_table(source, **reading)
    frame = table.frame
    if saved is None:
        coordinates = None if positions is None else io.read_positions(positions)
        imputer = Imputer(**settings, verbose=True).fit(frame, positions=coordinates)
    else:
        imputer = load_as(saved, Imputer)
    filled = imputer.transform(frame)
    ends = None if intervals is None else imputer.intervals(frame)

    table.write(filled, output)
    if intervals is not None and ends is not None:
        table.write_intervals(*ends, intervals)
    if save is not None:
        imputer.save(save)
    print(_summary(frame, filled, imputer), file=sys.stderr)
    if table.text_columns:
        print(f"Text, so not filled: {', '.join(map(repr, table.text_columns))}.", file=sys.stderr)


def _check_outputs(
    source: Path, output: Path, intervals: Path | None, save: Path | None, inputs: list[Path | None]
) -> None:
    """Fail before training, and before one file replaces another that would be lost."""
    taken = {path.resolve() for path in (source, *inputs) if path is not None}
    for path, is_table in ((output, True), (intervals, True), (save, False)):
        if path is not None:
            io.check_output(path, is_table)
            if path.resolve() in taken:
                raise ValueError(f"{path} is named twice; each output needs a file of its own")
            taken.add(path.resolve())


def _summary(frame: pd.DataFrame, filled: pd.DataFrame, imputer: Imputer) -> str:
    gaps, left = (int(table.isna().to_numpy().sum()) for table in (frame, filled))
    summary = (
        f"Filled {gaps - left:,} of {gaps:,} gaps in {len(frame):,} rows and "
        f"{frame.shape[1]:,} columns (model: {imputer.model_})."
    )
    errors = imputer.validation_.query("interpolation_mae > 0")
    if errors.empty:
        return summary
    baseline = "last_value_mae" if "last_value_mae" in errors else "interpolation_mae"
    ratio = (errors["mae"] / errors[baseline]).median()
    name = baseline.removesuffix("_mae").replace("_", " ")
    return f"{summary}\nOn hidden readings, the median column's error is {ratio:.0%} of {name}'s."


def stream_lines(
    model: Path, lines: Iterable[str], out: TextIO, reading: dict[str, Any], state: Path | None
) -> None:
    stream = load_as(model, Imputer).stream(state if state is not None and state.exists() else None)
    if state is not None:
        io.check_output(state, table=False)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the state is saved.
    try:
        for line in io.fill_lines(lines, stream.update, **reading):
            print(line, end="", file=out, flush=True)
    finally:
        if state is not None:
            stream.save(state)
