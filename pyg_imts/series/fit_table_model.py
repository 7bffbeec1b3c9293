"""Fitting a whole model to a user's records."""

import math
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from pyg_imts.gaussian.scales import fit_scales
from pyg_imts.parallel import run_tasks, single_threaded
from pyg_imts.series import uncertainty
from pyg_imts.series.corrected_grid import SecondOpinion
from pyg_imts.series.fit_grid_model import GridFit
from pyg_imts.series.graphs import KnownEdges
from pyg_imts.series.hiding import Hidden, hold_out, rehearsals, scored_rows
from pyg_imts.series.settings import ImputerSettings
from pyg_imts.series.table_model import TableModel
from pyg_imts.series.uncertainty import Calibration
from pyg_imts.series.unfitted import fit_scaler, owners
from pyg_imts.series.validation import Trial, choose_fallback, validation_tables
from pyg_imts.series.weighing import adds_up, follows_hole, weigh
from pyg_imts.tables.sensor_graph import SensorGraph
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.training import distributed
from pyg_imts.training.budget import Budget

_MIN_ROWS = 20
_PRIOR_SHARE, _VALIDATION_SHARE = 0.15, 0.3  # Of a time limit.
_TIMED_ROWS, _ROUND_OVER_PRIOR = 256, 1.5
_MIN_AUTO_ROWS, _MIN_AUTO_READINGS = 200, 1000


class FittedImputer(NamedTuple):
    """All that a fit leaves behind."""

    model_name: str
    """The model in use: a simpler one than was asked for, if the table was short."""
    table_model: TableModel
    calibration: Calibration | None
    validation: dict[str, np.ndarray]
    edge_index: np.ndarray
    edge_weight: np.ndarray
    """The learned graph, between positions in `table_model.columns.sensors`."""
    gap_validation: dict[str, np.ndarray] | None = None
    has_names: bool = True
    """The table came with column names."""

    def uncertainty(self) -> Calibration:
        if self.calibration is None:
            raise ValueError("The table given to fit had too few readings to measure uncertainty")
        return self.calibration


def fit_table_model(
    model: TableModel,
    rows: TimedRows,
    settings: ImputerSettings,
    graph: SensorGraph | None,
    budget: Budget,
    rng: np.random.Generator,
) -> FittedImputer:
    modelled, scored = model.modelled, scored_rows(*rows.values.shape)
    sources = model.kinds.sources(len(model.given.labels))
    tried, own = rows.cut(scored), modelled[modelled < rows.values.shape[1]]
    tried.is_first[1:] |= np.diff(scored) > 1
    held = hold_out(np.isnan(tried.values[:, own]), follows_hole(tried, model.timeline), rng)
    rounds = [_in_columns(held, own, tried)]
    rows = rows._replace(values=model.kinds.encode(rows.values))
    gaps, hidden = np.isnan(rows.values), np.zeros(rows.values.shape, dtype=bool)
    hidden[scored] = rounds[0].cells[:, sources]

    used = _affordable(settings, ~gaps[:, modelled]) if hidden.any() else None
    edge_index, edge_weight = np.zeros((2, 0), dtype=np.int64), np.zeros(0, dtype=np.float32)
    if used is None:
        model.fallback[modelled] = np.inf
    else:
        with single_threaded():
            model.scaler = fit_scaler(np.where(hidden, np.nan, rows.values))
        long_gaps = rehearsals(np.isnan(tried.values[:, own]), rng)
        prior_rng = np.random.default_rng(rng.integers(2**32))

        def fit_prior() -> None:
            if used.is_guarded:
                visible = rows._replace(values=np.where(hidden, np.nan, rows.values))
                series, deadline = model.for_prior(visible)[0], budget.deadline(_PRIOR_SHARE)
                model.prior = fit_scales(series, prior_rng, deadline, adds_up(model))

        series, position = model.to_series(rows)
        cells = torch.zeros_like(series.mask)
        cells[position] = torch.from_numpy(model.nodes.to_grid(hidden[:, modelled]) == 1)
        own_gaps = model.nodes.to_grid(gaps[:, modelled]).reshape(len(gaps), -1) == 1
        edges, steps = known_edges(model, graph) if graph else None, model.timeline.steps_a_day
        grid = GridFit(series.hide(cells), own_gaps, used, edges, steps, budget, rng)
        if math.isfinite(budget.seconds):  # It is shared out by the prior's speed.
            fit_prior()
            long_gaps = long_gaps[: _reserve_validation(model, rows, scored, long_gaps, budget)]
            gaussian = grid.gaussian()
        else:
            gaussian = run_tasks(grid.gaussian, fit_prior)[0]
        rounds += [_in_columns(each, own, tried) for each in long_gaps]
        opinion = SecondOpinion(model.prior, modelled, model.nodes.cells) if model.prior else None
        model.grid_model, adj_t = grid.model(gaussian, opinion)
        sensor = np.zeros(model.nodes.shape[0], dtype=np.int64)
        sensor[model.nodes.node] = model.columns.node[modelled]
        edge_index, edge_weight = sensor[adj_t.indices().flip(0).numpy()], adj_t.values().numpy()

    trial = Trial.run(model, tried, rounds, len(scored) == len(gaps))
    with single_threaded():
        trial = weigh(model, trial, rows)
        if settings.is_guarded:
            model.fallback = choose_fallback(model, trial)
        calibration = None
        if hidden.sum() >= uncertainty.MIN_CELLS or model.prior is not None:
            span = max(float(rows.spacings.sum()) / model.timeline.step, 1.0)
            calibration = Calibration.fit(model, trial.fill, trial.truth, trial.gap_size, span)
        by_column, by_gap = validation_tables(model, trial, calibration)
    name = used.name if used else "interpolation"
    return FittedImputer(name, model, calibration, by_column, edge_index, edge_weight, by_gap)


def _reserve_validation(
    model: TableModel, rows: TimedRows, scored: np.ndarray, wanted: list[Hidden], budget: Budget
) -> int:
    """Take the time for validation out of `budget`. Gives how many `wanted` rounds that allows."""
    start, some = time.monotonic(), rows.cut(slice(_TIMED_ROWS))
    model.outlook(some)
    a_round = _ROUND_OVER_PRIOR * (time.monotonic() - start) * len(scored) / len(some.values)
    # Each process has a clock of its own, and all must go on alike.
    model.prior, a_round = distributed.from_first((model.prior, a_round))
    spare = _VALIDATION_SHARE * budget.seconds
    count = int(np.clip(spare / (a_round + 1e-9) - 1, 0, len(wanted)))
    budget.seconds -= min((count + 1) * a_round, spare)
    return count


def _in_columns(hidden: Hidden, columns: np.ndarray, rows: TimedRows) -> Hidden:
    whole = np.zeros((2, *rows.values.shape), dtype=bool)
    whole[..., columns] = hidden
    return Hidden(*whole)


def known_edges(model: TableModel, graph: SensorGraph) -> KnownEdges:
    sensor, variable = owners(model.given, model.kinds)
    return KnownEdges.of(graph, model.nodes, sensor[model.modelled], variable[model.modelled])


def _affordable(settings: ImputerSettings, readings: np.ndarray) -> ImputerSettings | None:
    """Simpler settings for a short table, and none if it allows only interpolation."""
    num_rows = readings.any(1).sum()
    if num_rows < _MIN_ROWS:
        return None
    is_short = num_rows < _MIN_AUTO_ROWS or readings.sum() < _MIN_AUTO_READINGS
    is_too_short = is_short and settings.is_guarded
    return (
        replace(settings, name="gaussian", blueprint=None, prior=True) if is_too_short else settings
    )
