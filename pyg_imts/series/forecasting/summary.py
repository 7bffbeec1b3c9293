"""What a run of `forecast` read and found, in a few lines."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyg_imts.io.names import listed
from pyg_imts.series import summary
from pyg_imts.series.forecaster import Forecaster

if TYPE_CHECKING:
    from pyg_imts.io.table import Table

_NAIVE = {"last_value_mae": "the last value", "last_season_mae": "the last season"}


def of_forecast(
    frame: pd.DataFrame, forecast: pd.DataFrame, forecaster: Forecaster, table: "Table"
) -> list[str]:
    times = forecast.index.get_level_values(-1)
    steps = len(forecast) // (len(forecast.index.unique(0)) if forecast.index.nlevels > 1 else 1)
    when = f", from {times.min()} to {times.max()}" * bool(table.time_columns)
    each = " of each record" * (forecast.index.nlevels > 1)
    lines = [
        *summary.of_reading(table, summary.of_size(frame, table), table.missing_codes, "forecast"),
        *summary.of_kinds(forecaster.kinds_, "Forecast"),
        f"Forecast {steps:,} row{'s' * (steps > 1)}{each}{when} (model: {forecaster.model_}).",
    ]
    if len(empty := forecast.columns[forecast.isna().all()]):
        lines.append(f"Left empty, since they never had a reading: {listed(empty)}.")
    silent = frame.iloc[-2 * forecaster.horizon_ - 10 :].isna().all() & forecast.notna().any()
    if frame.index.nlevels == 1 and silent.any():
        lines.append(f"With no recent reading to start from: {listed(frame.columns[silent])}.")
    return lines + _of_validation(forecaster, steps)


def _of_validation(forecaster: Forecaster, steps: int) -> list[str]:
    scores = forecaster.validation_
    scores = scores[(scores["last_value_mae"] > 0)]
    step = scores.index.get_level_values("step")
    if not len(known := np.unique(step[step <= steps])):
        return []
    lines = ["On held-out rows, the mean absolute error of the median column was:"]
    for number in np.unique(known[[0, -1]]):
        own = scores[step == number]
        shares = {name: (own["mae"] / own[key]).median() for key, name in _NAIVE.items()}
        found = [f"{share:.0%} of {name}'s" for name, share in shares.items() if np.isfinite(share)]
        lines.append(
            f"  {number:,} row{'s' * int(number > 1)} ahead: {' and '.join(found)}; "
            f"the 90% intervals held {own['coverage'].mean():.0%} of the readings"
        )
    by_column = scores[step <= steps].droplevel("step")
    by_column = by_column.groupby(level=list(range(by_column.index.nlevels)), sort=False).mean()
    is_level = by_column["mae"] > 0.98 * by_column[list(_NAIVE)].min(axis=1)
    is_level &= forecaster.kinds_.reindex(is_level.index) != "amount"  # Means lose by this error.
    if is_level.any():
        lines.append(f"No better than a naive forecast: {listed(by_column.index[is_level])}.")
    return lines
