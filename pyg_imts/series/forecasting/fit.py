"""Fitting a whole forecast to a user's records."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from pyg_imts.series.fit_table_model import known_edges
from pyg_imts.series.forecasting import validation
from pyg_imts.series.forecasting.blend import GuessWeights
from pyg_imts.series.forecasting.describer import Digest
from pyg_imts.series.forecasting.fit_describer import find_periods
from pyg_imts.series.forecasting.fit_predictor import PredictorFit
from pyg_imts.series.forecasting.forecast_model import ForecastModel, Sketch
from pyg_imts.series.forecasting.history import History
from pyg_imts.series.forecasting.lessons import Syllabus
from pyg_imts.series.forecasting.predictor import Predictor
from pyg_imts.series.forecasting.settings import ForecasterSettings
from pyg_imts.series.forecasting.signals import Signals
from pyg_imts.series.forecasting.spread import Misses, Spread, zeros_by_forecast
from pyg_imts.series.table_model import TableModel
from pyg_imts.tables.pace import Pace
from pyg_imts.tables.sensor_graph import SensorGraph
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.training.budget import Budget

_MIN_AUTO_ROWS, _MIN_AUTO_READINGS = 400, 3000
_CHEAP_READINGS = 20_000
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
        settings = replace(settings, name="linear", blueprint=None)

    def following(origin: np.ndarray) -> np.ndarray:
        return pace.following(rows.clocks[origin], horizon, table.timeline.timezone)

    known = known_edges(table, graph) if graph else None
    learn = PredictorFit(
        table, horizon, following, find_periods(history), settings, known, budget, rng
    )
    is_costly = settings.blueprint is not None or everything.num_readings > _CHEAP_READINGS
    folds, sketches, network = validation.folds_of(history, reach, is_costly), [], None
    density = everything.num_readings / rows.values.size
    cells = min(min(_SCORED_CELLS, _CELLS_A_SECOND * budget.seconds) / density, _HELD_CELLS)
    count = max(int(cells / (horizon * rows.values.shape[1] * max(len(folds), 1))), _FEWEST_ORIGINS)
    for fold in folds:
        taught, held = (replace(everything, rows=each) for each in (fold.taught, fold.held))
        if taught.can_teach(rng) and held.can_teach(rng):
            predictor, digest = learn(taught, held)
            origin = np.sort(rng.permutation(fold.origins)[:count])
            sketches.append(_sketch(predictor, digest, signals, origin, following(origin)))
            network, origin = predictor.network, np.sort(rng.permutation(fold.taught)[: count // 2])
            earlier = _sketch(predictor, digest, signals, origin, following(origin))
            del digest
    if not any(sketch.wanted.any() for sketch in sketches):
        raise ValueError(
            "Too little history: the readings are too few, or too far apart, to validate a "
            f"horizon of {horizon:,}"
        )
    sketch = validation.as_one_sketch(sketches)
    lead = history.leads(sketch.origin[:, None], sketch.clocks)
    answers, truth = history.around(sketch.origin, lead), readings.around(sketch.origin, lead)
    is_scored = sketch.wanted & ~np.isnan(truth)
    evidence = validation.independent_errors(history, sketch.origin, is_scored)
    blend = _fit_blend(sketch, answers, signals.is_mean, evidence, settings.is_guarded)
    model = ForecastModel(signals, pace, horizon, predictor, blend)
    model.spread = _fit_spread(model, sketch, readings, truth, evidence)
    if is_costly:  # A small table's own rows are learned too well to tell anything.
        model.spread.widen(_errors(model, earlier, readings)[1])
    scores = validation.scores_by_step(model, sketch, readings, truth)
    model.predictor = learn(everything, everything, network)[0]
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


def _fit_blend(
    sketch: Sketch, answers: np.ndarray, is_mean: np.ndarray, evidence: np.ndarray, is_guarded: bool
) -> GuessWeights:
    errors, (_, step, column) = (
        sketch.draft.guesses - answers[sketch.wanted],
        sketch.wanted.nonzero(),
    )
    seen, wait = ~np.isnan(errors[0]), sketch.draft.waits(step, len(evidence))
    if not is_guarded:
        return GuessWeights.alone(errors[:, seen], column[seen], is_mean)
    return GuessWeights.fit(errors[:, seen], wait[seen], column[seen], is_mean, evidence)


def _fit_spread(
    model: ForecastModel, sketch: Sketch, readings: History, truth: np.ndarray, evidence: np.ndarray
) -> Spread:
    signals, table = model.signals, model.signals.table
    forecasts, errors = _errors(model, sketch, readings)
    is_amount = table.kinds.mask("amount", len(table.given.labels))
    zeros = zeros_by_forecast(forecasts, truth, is_amount & signals.is_target)
    unit = model.predictor.describer.unit * signals.scale
    return Spread.fit(errors, evidence, unit, table.scaler.scale.numpy(), zeros)


def _errors(model: ForecastModel, sketch: Sketch, readings: History) -> tuple[np.ndarray, Misses]:
    """The encoded forecasts `[O, H, D]`, and how far the readings lie from them."""
    _, step, column = sketch.wanted.nonzero()
    truth = readings.around(sketch.origin, readings.leads(sketch.origin[:, None], sketch.clocks))
    scores = model.blend(sketch.draft.guesses, sketch.draft.waits(step, model.horizon), column)
    course = model.course(sketch, scores, readings)
    # Nothing foretells a counter's replacement, which would drown all its other errors.
    is_replaced = (truth < course.floor) & (course.dropped == 0)
    errors = np.where(is_replaced, np.nan, truth - course.values)[sketch.wanted]
    parts = errors, model.unrest(sketch.draft, scores, column), step, column
    return course.values, Misses._make(each[..., ~np.isnan(errors)] for each in parts)
