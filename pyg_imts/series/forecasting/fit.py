"""Fitting a whole forecast to a user's records."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from pyg_imts.parallel import single_threaded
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
from pyg_imts.series.forecasting.spread import Spread, zeros_by_forecast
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


@single_threaded()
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
    columns = {name: getattr(signals, name) for name in ("is_target", "is_known", "is_mean")}
    syllabus = partial(Syllabus, history, reach=reach, **columns)
    everything = syllabus(np.arange(len(rows.values)))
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
        taught, held = syllabus(fold.taught), syllabus(fold.held)
        if taught.can_teach(rng) and held.can_teach(rng):
            predictor, digest = learn(taught, held)
            origin = np.sort(rng.permutation(fold.origins)[:count])
            sketches.append(_sketch(predictor, digest, signals, origin, following(origin)))
            network = predictor.network
            del digest
    if not any(sketch.wanted.any() for sketch in sketches):
        raise ValueError(
            "Too little history: the readings are too few, or too far apart, to validate a "
            f"horizon of {horizon:,} rows"
        )
    model, scores = _calibrated(
        partial(ForecastModel, signals, pace, horizon, predictor),
        validation.as_one_sketch(sketches),
        history,
        readings,
        settings.is_guarded,
    )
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


def _calibrated(
    with_blend: partial[ForecastModel],
    sketch: Sketch,
    history: History,
    readings: History,
    is_guarded: bool,
) -> tuple[ForecastModel, dict[str, np.ndarray]]:
    signals, (_, step, column) = with_blend.args[0], np.nonzero(sketch.wanted)
    lead = history.leads(sketch.origin[:, None], sketch.clocks)
    scores, truth = history.around(sketch.origin, lead), readings.around(sketch.origin, lead)
    evidence = validation.independent_errors(
        history, sketch.origin, sketch.wanted & ~np.isnan(truth)
    )

    errors = sketch.draft.guesses - scores[sketch.wanted]
    seen, wait = ~np.isnan(errors[0]), sketch.draft.waits(step, len(evidence))
    if is_guarded:
        blend = GuessWeights.fit(
            errors[:, seen], wait[seen], column[seen], signals.is_mean, evidence
        )
    else:
        blend = GuessWeights.alone(errors[:, seen], column[seen], signals.is_mean)
    model, blended = with_blend(blend), blend(sketch.draft.guesses, wait, column)

    course = model.course(sketch, blended, readings)
    # Nothing foretells a counter's replacement, which would drown all its other errors.
    truth[(truth < course.floor) & (course.dropped == 0)] = np.nan
    errors = (truth - course.values)[sketch.wanted]
    seen, unit = ~np.isnan(errors), model.predictor.describer.unit * signals.scale
    unrest = model.unrest(sketch.draft, blended, column)[:, seen]
    is_amount = signals.table.kinds.mask("amount", len(signals.table.given.labels))
    zeros = zeros_by_forecast(course.values, truth, is_amount & signals.is_target)
    sizes = unit, signals.table.scaler.scale.numpy(), zeros
    model.spread = Spread.fit(errors[seen], unrest, step[seen], column[seen], evidence, *sizes)
    return model, validation.scores_by_step(model, sketch, readings, truth)
