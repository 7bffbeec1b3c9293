"""From which rows a user wants forecasts, and at which times."""

from typing import Any

import numpy as np
import pandas as pd

from pyg_imts.data.times import parse_times
from pyg_imts.series.forecasting.forecast_model import ForecastModel, Times
from pyg_imts.series.forecasting.settings import horizon_rows
from pyg_imts.tables.stacked import StackedTable
from pyg_imts.tables.timed_rows import TimedRows


def last_origins(model: ForecastModel, table: StackedTable, rows: TimedRows) -> np.ndarray:
    """Each record's last row, not counting those after it that only bring covariates."""
    given = model.signals.table.given
    is_known, record = model.signals.is_known[: len(given.labels)], table.owner[table.order]
    read = np.flatnonzero(~np.isnan(rows.values[:, ~is_known]).all(1))
    for empty in np.setdiff1d(np.arange(len(table)), record[read])[:1]:
        name = f"record {table.name(empty)}" if len(table) > 1 else "the table"
        raise ValueError(f"Too little history: {name} has no reading to forecast from")
    candidates = read if is_known.any() else np.arange(len(record))
    return candidates[np.diff(record[candidates], append=len(table)) > 0]


def times_asked(
    model: ForecastModel,
    table: StackedTable,
    rows: TimedRows,
    origin: np.ndarray,
    at: Any,
    horizon: Any,
) -> tuple[Times, pd.Index]:
    """The next rows of each record, or only a shorter `horizon`, or the times `at` among those."""
    times, step = model.next_times(rows.clocks[origin]), model.signals.table.timeline.step
    if horizon is not None:
        if at is not None:
            raise ValueError("Give either 'at' or 'horizon'")
        if (
            count := horizon_rows(horizon, model.pace, table.as_times(np.zeros(0)))
        ) > model.horizon:
            raise ValueError(
                f"The model was fitted for a horizon of {model.horizon:,} rows, not {count:,}"
            )
        is_kept = np.arange(len(times.owner)) % model.horizon < count
        times = Times._make(each[is_kept] for each in times)
    if at is None:
        index = table.as_times(times.clocks[:, 0])
    else:
        ends = times.clocks[model.horizon - 1 :: model.horizon, 0]
        owner, index = _by_record(at, table)
        index = _as_own(index, table)
        times = Times(owner, model.signals.table.timeline.clocks(index))
        is_early = times.clocks[:, 0] <= rows.clocks[origin, 0][owner]
        for row in np.flatnonzero(is_early | (times.clocks[:, 0] > ends[owner] + step / 2))[:1]:
            start, end = table.as_times(np.array([rows.clocks[origin, 0], ends])[:, owner[row]])
            whose = f"record {table.name(owner[row])}" if len(table) > 1 else "the table"
            raise ValueError(
                f"'at' asks for {index[row]}, and the horizon of {whose} runs from after {start} "
                f"to {end}"
            )
    if model.signals.is_known.any():
        _check_covariates(model, table, rows, times)
    return times, index


def rolling_origins(
    model: ForecastModel, table: StackedTable, rows: TimedRows, start: Any, stride: int
) -> np.ndarray:
    """Every `stride`-th row from `start` on that has a whole horizon of its record after it."""
    if not (isinstance(stride, int | np.integer) and stride >= 1):
        raise ValueError(f"Expected 'stride' as a whole number of at least 1, got {stride!r}")
    record, time = rows.is_first.cumsum() - 1, rows.clocks[:, 0]
    room = time[np.roll(rows.is_first, -1)][record] - time
    is_open = room >= (model.horizon - 0.5) * model.pace.step
    is_read = pd.Series(~np.isnan(rows.values).all(1)).groupby(record).cummax().to_numpy()
    if start is not None:
        is_open &= (
            time >= model.signals.table.timeline.clocks(_as_own(pd.Index([start]), table))[0, 0]
        )
    origin = np.flatnonzero(is_open & is_read)
    if not len(origin):
        raise ValueError(
            f"Too little history: no row {'from that start ' * (start is not None)}has "
            f"{model.horizon:,} more after it to compare forecasts with"
        )
    return origin[
        (np.arange(len(origin)) - record[origin].searchsorted(record[origin])) % stride == 0
    ]


def _as_own(index: pd.Index, table: StackedTable) -> pd.Index:
    """Dates without a zone are in the table's."""
    if index.hasnans or (times := parse_times(index)) is None:
        raise ValueError(f"Cannot read the times {index[:3].tolist()}")
    zone = getattr(table.as_times(np.zeros(0)), "tz", None)
    if isinstance(times, pd.DatetimeIndex) and (times.tz is None) != (zone is None):
        if zone is None:
            raise ValueError("The times asked for have a time zone, and the table's have none")
        times = times.tz_localize(zone)
    return times


def _by_record(at: Any, table: StackedTable) -> tuple[np.ndarray, pd.Index]:
    """Each time's record, in ascending order, and the times."""
    if isinstance(at, pd.DataFrame):
        raise ValueError("Expected 'at' as times, or as a MultiIndex of records and times")
    if isinstance(at, pd.MultiIndex):
        ids = table.ids if table.carried_ids is None else table.carried_ids
        owner = ids.get_indexer(at.get_level_values(0))
        for row in np.flatnonzero(owner < 0)[:1]:
            raise ValueError(f"'at' names the record {at[row][0]!r}, which the table lacks")
        index = at.get_level_values(-1)
    else:
        at = at if pd.api.types.is_list_like(at) else [at]
        is_nested = len(at) > 0 and pd.api.types.is_list_like(next(iter(at)))
        lists = [pd.Index(each) for each in at] if is_nested else [pd.Index(at)] * len(table)
        if len(lists) != len(table):
            raise ValueError(f"'at' has {len(lists)} lists of times for {len(table)} records")
        owner = np.arange(len(lists)).repeat([len(each) for each in lists])
        first, *others = [each for each in lists if len(each)] or lists
        index = first.append(others)
    if not len(index):
        raise ValueError("'at' holds no times")
    order = owner.argsort(kind="stable")
    return owner[order], index[order]


def _check_covariates(
    model: ForecastModel, table: StackedTable, rows: TimedRows, times: Times
) -> None:
    """A model that learned to rely on them would be sure of a forecast without them."""
    fitted = model.signals.table
    columns = fitted.covariates[fitted.covariates < len(fitted.given.labels)]
    columns = columns[~np.isnan(model.signals.mean[columns])]
    read = np.where(np.isnan(rows.values[:, columns]), -np.inf, rows.clocks[:, :1])
    latest = np.maximum.reduceat(read, np.flatnonzero(rows.is_first))[times.owner]
    slack = (model.predictor.describer.usual_waits[columns] * 2 - 1.5) * fitted.timeline.step
    for row, column in np.argwhere(latest < times.clocks[:, :1] - slack)[-1:]:
        whose = f" of record {table.name(times.owner[row])}" * (len(table) > 1)
        raise ValueError(
            f"The covariate {fitted.given.labels[columns[column]]!r}{whose} must be known up to "
            f"{table.as_times(times.clocks[[row], 0])[0]}; add rows that hold only the covariates"
        )
