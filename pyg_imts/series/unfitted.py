"""What a table's readings and the user's settings decide before any model is fitted."""

import datetime
import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch

from pyg_imts.data import Scaler
from pyg_imts.data.columns import Columns, select
from pyg_imts.parallel import single_threaded
from pyg_imts.series.checking import Checker, Flag
from pyg_imts.series.checking.fit_checker import fit_comparisons, for_kinds
from pyg_imts.series.checking.fit_flat import fit_flat_runs
from pyg_imts.series.checking.flat import FlatRuns
from pyg_imts.series.finishing import fit_kinds, fit_rules, mean_columns
from pyg_imts.series.plausibility import Fences, PlausibleRange
from pyg_imts.series.table_model import TableModel
from pyg_imts.series.virtual import VirtualSensors
from pyg_imts.tables.kinds import Kinds
from pyg_imts.tables.kinds.container import is_auto
from pyg_imts.tables.sensor_graph import SensorGraph
from pyg_imts.tables.stacked import StackedTable
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.tables.timeline import Timeline

_MIN_OCCUPANCY = 0.5
_VIRTUAL_FALLBACK = 24.0  # Should such a sensor start to report, its own readings count nearby.


@single_threaded()
def unfitted_table_model(
    table: StackedTable, causal: bool, options: Mapping[str, Any], graph: SensorGraph | None
) -> tuple[TableModel, TimedRows]:
    """A model that lacks only its grid model, and the rows to learn from, less faulty readings.

    `options` are the imputer's parameters.
    """
    given, timeline = Columns(table.frame.columns.tolist()), Timeline.fit(table)
    rows = TimedRows.of(table, given, timeline)
    if np.isnan(rows.values).all():
        raise ValueError("The table has no readings at all")
    is_trusted = trusted_columns(given.labels, options.get("trusted", ()))
    kinds, flat, rows = _without_flat_runs(table, rows, timeline, options, is_trusted)
    columns = Columns(kinds.encoded_labels(given.labels))
    source, is_free = kinds.sources(len(given.labels)), kinds.without_limits(len(given.labels))
    values = kinds.encode(rows.values)
    fences = Fences.fit(values)
    fences.low[is_free], fences.high[is_free] = -np.inf, np.inf
    rows = _without(rows, fences.outside(values)[:, : len(given.labels)])
    comparisons = None if is_trusted.all() else fit_comparisons(rows, kinds, timeline, causal)
    checker = Checker(timeline, causal, is_trusted, flat, comparisons)
    rows = _without(rows, checker.suspects(rows))
    values = kinds.encode(rows.values)
    limits = PlausibleRange.fit(values, columns.labels, options["bounds"])
    limits.lift(is_free)
    covariates = select(given.labels, options["covariates"], "covariates")[source]
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    virtual = VirtualSensors.fit(values, *owners(given, kinds), graph)
    limits.never_negative[virtual.columns] = ~((virtual.weights > 0) & ~limits.never_negative).any(
        1
    )
    fallback = np.where(varies, 0, np.inf)
    fallback[virtual.columns] = _VIRTUAL_FALLBACK
    shared = Columns([columns.labels[column] for column in np.flatnonzero(varies)])
    model = TableModel(
        columns=columns,
        modelled=np.flatnonzero(varies),
        timeline=timeline,
        causal=causal,
        fences=fences,
        scaler=fit_scaler(values),
        limits=limits,
        virtual=virtual,
        fallback=fallback,
        max_gap=_in_steps(options["max_gap"], timeline),
        kinds=kinds,
        covariates=np.flatnonzero(covariates),
        shares_nodes=len(shared.labels) >= _MIN_OCCUPANCY * math.prod(shared.shape),
        rules=fit_rules(rows, given.labels, timeline, kinds, options),
        is_mean=mean_columns(options["statistic"], kinds, len(given.labels)),
        vocabulary=table.vocabulary,
        checker=checker,
    )
    return model, rows


def trusted_columns(labels: list[Hashable], names: Any) -> np.ndarray:
    is_switch = isinstance(names, bool | np.bool_)
    return np.full(len(labels), names) if is_switch else select(labels, names, "trusted")


def _without(rows: TimedRows, cells: np.ndarray) -> TimedRows:
    return rows._replace(values=np.where(cells, np.nan, rows.values))


def _without_flat_runs(
    table: StackedTable,
    rows: TimedRows,
    timeline: Timeline,
    options: Mapping[str, Any],
    is_trusted: np.ndarray,
) -> tuple[Kinds, FlatRuns, TimedRows]:
    """The kinds say which runs are real, and yet a dead sensor's zeros must not make it rain."""
    labels, named = table.frame.columns.tolist(), options["amounts"]
    kinds, learned = fit_kinds(table, rows, timeline, options), fit_flat_runs(rows)
    is_named = select(labels, () if is_auto(named) else named, "amounts")
    flags = for_kinds(learned, kinds, is_named, is_named)(rows, False)[0] * ~is_trusted
    if (flags == Flag.DEAD).any():
        kinds = fit_kinds(table, _without(rows, flags > 0), timeline, options)
    flat = for_kinds(learned, kinds, kinds.names(len(labels)) == "amount", is_named)
    if flags.any():
        rows = _without(rows, (flat(rows, False)[0] > 0) & ~is_trusted)
    return kinds, flat, rows


def owners(given: Columns, kinds: Kinds) -> tuple[np.ndarray, np.ndarray]:
    """Each encoded column's sensor and variable. One that a kind adds is a further variable."""
    source = kinds.sources(len(given.labels))
    turn = pd.Series(source).groupby(source).cumcount().to_numpy()
    return given.node[source], given.cells[source] % given.shape[1] + given.shape[1] * turn


def fit_scaler(values: np.ndarray) -> Scaler:
    x = torch.from_numpy(values)
    scaler = Scaler.fit(x, ~x.isnan())
    if not scaler.scale.isfinite().all():
        raise ValueError("The table holds numbers too large to square in double precision")
    scaler.mean[x.isnan().all(0)] = torch.nan
    return scaler


def _in_steps(max_gap: Any, timeline: Timeline) -> float | None:
    if max_gap is None:
        return None
    if isinstance(max_gap, str | datetime.timedelta | np.timedelta64):
        if isinstance(max_gap, str) and not any(map(str.isalpha, max_gap)) and ":" not in max_gap:
            raise ValueError(f"Expected 'max_gap' with a unit, such as '6h', got {max_gap!r}")
        if timeline.kind == "numbers":
            raise ValueError(f"'max_gap' of {max_gap} needs dates; give a number of steps instead")
        try:
            max_gap = pd.Timedelta(max_gap).total_seconds() / timeline.step
        except ValueError:
            raise ValueError(
                f"Expected 'max_gap' as a duration such as '6h', got {max_gap!r}"
            ) from None
    if not max_gap >= 0:
        raise ValueError("Expected 'max_gap' of zero or more")
    return float(max_gap)
