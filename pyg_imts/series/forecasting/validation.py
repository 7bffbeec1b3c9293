"""Validation by rolling origin: which rows are held out, and how their forecasts fared."""

from typing import NamedTuple

import numpy as np

from pyg_imts.series.forecasting.forecast_model import ForecastModel, Sketch
from pyg_imts.series.forecasting.history import History
from pyg_imts.series.forecasting.predictor import Draft

COVERAGE = 0.9
_ONE_CUT, _SEVERAL_CUTS = (0.8,), (0.5, 0.65, 0.8, 0.9)
_MANY_RECORDS, _LONG_RECORD = 10, 8  # The second is in horizons.
_FEWEST_ROWS = 16


class Fold(NamedTuple):
    taught: np.ndarray
    """The rows that a model learns from."""
    held: np.ndarray
    """Those that it has not seen."""
    origins: np.ndarray
    """From which it forecasts them."""


def check_history(history: History, horizon: int, reach: float) -> None:
    """Each lead must occur once to be learned, and once more to be validated."""
    is_read = ~np.isnan(history.values).all(1)
    room = (history.spans + 1 - reach).clip(min=0).sum()
    if is_read.sum() < _FEWEST_ROWS or room < reach:
        found = f"{is_read.sum():,} rows with readings"
        if len(history.spans) > 1:
            found += f", in records of at most {history.spans.max() + 1:,.0f} steps"
        raise ValueError(
            f"Too little history to learn a horizon of {horizon:,}: that takes "
            f"{max(_FEWEST_ROWS, 2 * horizon):,} rows in a series, and the table has {found}; "
            "give more rows or a shorter horizon"
        )


def folds_of(history: History, reach: float, is_costly: bool) -> list[Fold]:
    """The end of each record is held out or, of many records that are short, the last records.

    Unless a fit `is_costly`, several origins roll forward, each with a fit of its own.
    """
    rows, spans = np.arange(len(history.time)), history.spans
    is_long = history.timeline.kind == "dates" and np.median(spans) >= _LONG_RECORD * reach
    by_record = len(spans) >= _MANY_RECORDS and not is_long
    # By readings, since a table may begin or end with years in which little was read.
    total = np.append(0, (~np.isnan(history.values)).sum(1).cumsum())
    if by_record:
        share, latest = total[history.first] / total[-1], np.zeros(len(rows), bool)
    else:
        start, stop = total[history.first], total[history.last + 1]
        share = (total[:-1] - start) / (stop - start).clip(min=1)
        latest = history.time > history.time[history.last] - reach
    cuts, folds = _ONE_CUT if is_costly else _SEVERAL_CUTS, []
    for cut, following in zip(cuts, (*cuts[1:], np.inf), strict=True):
        is_held = (share >= cut) | (latest & (cut == cuts[0]))
        is_next = is_held & (share < following)
        origins = rows[:-1][is_next[1:] & (rows < history.last)[:-1]]
        if len(origins) and not is_held.all():
            folds.append(Fold(rows[~is_held], rows[is_held], origins))
    return folds


def as_one_sketch(sketches: list[Sketch]) -> Sketch:
    *places, drafts = zip(*sketches, strict=True)
    draft = Draft(*(np.concatenate(each, 1) for each in zip(*drafts, strict=True)))
    return Sketch._make([*map(np.concatenate, places), draft])


def scores_by_step(
    model: ForecastModel, sketch: Sketch, readings: History, truth: np.ndarray
) -> dict[str, np.ndarray]:
    """Each `[H, columns]`, in the columns' own units. `truth` `[O, H, D]` is encoded."""
    signals, kinds, shape = model.signals, model.signals.table.kinds, truth.shape
    rows = sketch.origin.repeat(shape[1]), sketch.clocks.reshape(-1, 2)
    truth = truth.reshape(-1, shape[2])
    tables = [each.reshape(truth.shape) for each in model.encoded(sketch, readings, [COVERAGE])]
    forecast, lower, upper = signals.finish(tables, readings, *rows)
    errors, actual = kinds.errors(forecast, truth), kinds.decode(truth)
    is_scored = ~np.isnan(errors)
    counts = is_scored.reshape(*shape[:2], -1).sum(0)

    def mean(values: np.ndarray) -> np.ndarray:
        total = np.where(is_scored, values, 0).reshape(*shape[:2], -1).sum(0)
        return np.where(counts > 0, total / counts.clip(min=1), np.nan)

    names = kinds.names(forecast.shape[1])
    turned = forecast + (actual - forecast + 180) % 360 - 180
    actual = np.where(names == "angle", turned, actual)
    scores = {"mae": mean(errors)}
    for name, guess in zip(("last_value", "last_season"), sketch.draft.guesses[2:], strict=True):
        naive = model.course(sketch, guess, readings).values.reshape(truth.shape)
        scores[f"{name}_mae"] = mean(kinds.errors(kinds.decode(naive), truth))
    if not len(model.predictor.describer.periods):
        scores["last_season_mae"][:] = np.nan
    scores["bias"] = np.where(names == "category", np.nan, mean(forecast - actual))
    scores["coverage"] = mean((lower <= actual) & (actual <= upper))
    return scores | {"readings": counts}
