"""Fitting a whole forecast to a user's records."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from pyg_imts.series.fit_table_model import known_edges
from pyg_imts.series.forecasting import validation
from pyg_imts.series.forecasting.answered import Answered
from pyg_imts.series.forecasting.describer import Digest
from pyg_imts.series.forecasting.fit_describer import find_periods
from pyg_imts.series.forecasting.fit_predictor import PredictorFit
from pyg_imts.series.forecasting.forecast_model import ForecastModel, Sketch
from pyg_imts.series.forecasting.history import History
from pyg_imts.series.forecasting.lessons import Syllabus
from pyg_imts.series.forecasting.predictor import Predictor
from pyg_imts.series.forecasting.settings import ForecasterSettings
from pyg_imts.series.forecasting.signals import Signals
from pyg_imts.series.table_model import TableModel
from pyg_imts.tables.pace import Pace
from pyg_imts.tables.sensor_graph import SensorGraph
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.training.budget import Budget

_MIN_AUTO_ROWS, _MIN_AUTO_READINGS = 400, 3000
_CHEAP_ROWS, _CHEAP_READINGS = 800, 20_000
_SCORED_CELLS, _HELD_CELLS, _FEWEST_ORIGINS = 300_000, 3_000_000, 8
_CELLS_A_SECOND = 15_000  # That validation may score under a time limit.


class FittedForecaster(NamedTuple):
    """All that a fit leaves behind."""

    model_name: str
    """The model in use: a simpler one than was asked for, if the table was short."""
    model: ForecastModel
    validation: dict[str, np.ndarray]
    """Each `[H, columns]`."""

    @property
    def table_model(self) -> TableModel:
        return self.model.signals.table


def fit_forecast(
    table: TableModel,
    rows: TimedRows,
    pace: Pace,
    horizon: int,
    settings: ForecasterSettings,
    graph: SensorGraph | None,
    budget: Budget,
    rng: np.random.Generator,
) -> FittedForecaster:
    """Learn from the earlier of the usable `rows`, validate on the later, then learn from all."""
    signals, readings = Signals.fit(table, rows), History(rows, table.timeline)
    history, reach = signals.history(rows), pace.reach(horizon) / table.timeline.step
    validation.check_history(readings, horizon, min(reach, horizon))
    roles = signals.is_target, signals.is_known, signals.is_mean
    everything = Syllabus(history, np.arange(len(rows.values)), reach, *roles)
    if not everything.num_readings:
        raise ValueError("There is nothing to forecast: only covariates have readings")
    is_short = len(rows.values) < _MIN_AUTO_ROWS or everything.num_readings < _MIN_AUTO_READINGS
    if (is_short and settings.is_guarded) or not len(table.modelled):
        settings = replace(settings, name="gaussian", blueprint=None)

    def following(origin: np.ndarray) -> np.ndarray:
        return pace.following(rows.clocks[origin], horizon, table.timeline.timezone)

    known = known_edges(table, graph) if graph else None
    learn = PredictorFit(
        table, horizon, following, find_periods(history), settings, known, budget, rng
    )
    is_large = len(rows.values) > _CHEAP_ROWS or everything.num_readings > _CHEAP_READINGS
    is_costly = is_large or settings.blueprint is not None
    folds, sketches, earlier = validation.folds_of(history, reach, is_costly), [], None
    density = everything.num_readings / rows.values.size
    cells = min(min(_SCORED_CELLS, _CELLS_A_SECOND * budget.seconds) / density, _HELD_CELLS)
    count = max(int(cells / (horizon * rows.values.shape[1] * max(len(folds), 1))), _FEWEST_ORIGINS)
    for fold in folds:
        taught, held = (replace(everything, rows=each) for each in (fold.taught, fold.held))
        if taught.can_teach(rng) and held.can_teach(rng):
            predictor, digest = learn(taught, held)
            origin = np.sort(rng.permutation(fold.origins)[:count])
            sketches.append(_sketch(predictor, digest, signals, origin, following(origin)))
            if is_costly:  # A small table's own rows are learned too well to tell anything.
                origin = np.sort(rng.permutation(fold.taught)[: count // 2])
                earlier = _sketch(predictor, digest, signals, origin, following(origin))
            del digest
    if not any(sketch.wanted.any() for sketch in sketches):
        raise ValueError(
            "Too little history: the readings are too few, or too far apart, to validate a "
            f"horizon of {horizon:,}"
        )
    held_out = Answered.of(validation.as_one_sketch(sketches), history, readings)
    blend = held_out.weights(signals.is_mean, settings.is_guarded)
    model = ForecastModel(signals, pace, horizon, predictor, blend)
    model.spread = held_out.spread(model)
    if earlier is not None:
        model.spread.widen(Answered.of(earlier, history, readings).misses(model)[1])
    scores = validation.scores_by_step(model, held_out.sketch, readings, held_out.truth)
    model.predictor = learn(everything, everything, predictor.network)[0]
    return FittedForecaster(settings.name, model, scores)


@torch.no_grad()
def _sketch(
    predictor: Predictor, digest: Digest, signals: Signals, origin: np.ndarray, clocks: np.ndarray
) -> Sketch:
    """The cells that have a reading, and all of a counter's, since those are added up."""
    history = digest.history
    is_read = ~np.isnan(history.around(origin, history.leads(origin[:, None], clocks)))
    wanted = (is_read | signals.is_counter) & signals.is_target
    return Sketch(origin, clocks, wanted, predictor.draft(digest, origin, clocks, wanted))
