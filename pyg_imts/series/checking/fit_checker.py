"""Fitting the checks to a table that may itself hold faults."""

from dataclasses import replace

import numpy as np

from pyg_imts.data.windows import sample_rows
from pyg_imts.series.checking.buddies import Buddies
from pyg_imts.series.checking.checker import Comparisons
from pyg_imts.series.checking.flat import FlatRuns
from pyg_imts.series.checking.grid import BridgedGrid
from pyg_imts.series.checking.left_out import LeftOut
from pyg_imts.series.checking.shifts import Shifts
from pyg_imts.series.checking.spikes import Spikes
from pyg_imts.tables.kinds import Kinds
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.tables.timeline import Timeline

_FIT_CELLS, _MIN_FIT_ROWS = 300_000, 1024
_FEWEST_ROWS, _LONGEST_DRIZZLE = 20, 24
_OVER_USUAL_BIAS = 4.0
_AT_REST = 0.25


def for_kinds(
    flat: FlatRuns, kinds: Kinds, is_amount: np.ndarray, is_named: np.ndarray
) -> FlatRuns:
    """States are held, meters stand idle, dry spells last, and a calm has no direction.

    The zeros of an amount that `is_named` by the user may last for any time.
    """
    names = kinds.names(len(flat.limit))
    is_counter, is_category = names == "counter", names == "category"
    rests = replace(flat.rests, **{name: each.copy() for name, each in vars(flat.rests).items()})
    rests.value[(rests.value == 0) & (is_named | (names == "angle"))] = np.nan
    is_new = (is_amount | (names == "angle")) & ~(rests.value == 0).any(0)
    rests.value[-1, is_new], rests.limit[-1, is_new] = 0, np.inf
    rests.value[:, is_counter] = np.nan
    limit = np.where(is_amount, np.maximum(flat.limit, _LONGEST_DRIZZLE), flat.limit)
    return replace(
        flat,
        limit=np.where(is_counter | is_category, np.inf, limit),
        is_held=flat.is_held | is_counter | is_category,
        leap=np.where(is_category | (names == "angle"), np.inf, flat.leap),
        shortest=np.where(is_counter, 1, flat.shortest),
        rests=rests,
    )


def fit_comparisons(
    rows: TimedRows, kinds: Kinds, timeline: Timeline, causal: bool
) -> Comparisons | None:
    """`rows` hold no flat runs and no wild readings.

    Amounts, and columns that often rest on their floor, burst by nature. They only inform others.
    """
    values, width = rows.values, rows.values.shape[1]
    is_usable = ~kinds.without_limits(width)[:width] & ((~np.isnan(values)).sum(0) >= _FEWEST_ROWS)
    columns = np.flatnonzero(is_usable & (np.fmax.reduce(values) > np.fmin.reduce(values)))
    if not len(columns):
        return None
    values, is_checked = values[:, columns], kinds.names(width)[columns] != "amount"
    is_checked &= np.mean(values == np.nanmin(values, 0), 0, where=~np.isnan(values)) < _AT_REST
    mean, scale = np.nanmean(values, 0), np.nanstd(values, 0)
    z = ((values - mean) / scale).astype(np.float32)
    data = BridgedGrid.of(rows, z, timeline, causal)[0].series()
    data = sample_rows(data, max(_FIT_CELLS // len(columns), _MIN_FIT_ROWS))
    grid, left_out = BridgedGrid.of_series(data), LeftOut.fit(data, causal, timeline.steps_a_day)
    buddies = Buddies.fit(z, left_out.gaussian.neighbors[:, 1:].T.numpy())
    spikes = Spikes.fit(left_out, grid, is_checked, timeline.steps_a_day)
    shifts = Shifts.fit(z, buddies, is_checked)
    parts = Comparisons(columns, mean, scale, buddies, spikes, shifts, np.ones(len(columns)))
    usual = np.quantile(parts.bias(left_out(grid), grid), 0.9, 0)
    return replace(parts, usual_bias=np.where(is_checked, _OVER_USUAL_BIAS * usual + 1e-3, np.inf))
