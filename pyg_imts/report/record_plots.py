"""Plots of a fitted Classifier or Regressor. Its scores are those on held-out records."""

from collections.abc import Hashable, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pyg_imts.records.cases import RecordCase, cases_of
from pyg_imts.records.classifier import Classifier
from pyg_imts.records.regressor import Regressor
from pyg_imts.records.summary import telling_thresholds
from pyg_imts.records.tallies import TargetBands
from pyg_imts.report.plots import (
    _BASELINE,
    _FILL,
    _INK,
    _WIDTH,
    _figure,
    _height,
    _name_ticks,
    _short,
)

_MAX_CLASSES, _MAX_VARIABLES = 10, 25
_SHOWN_SENSORS, _SHOWN_EFFECTS = 3, 5
_LOWERS = "#1c7ed6"


def plot_curves(classifier: Classifier) -> Figure:
    """The ROC and precision-recall curves: of the positive class, or of ten of several."""
    figure, (roc, recall) = _pair()
    classes, lines = _classes(classifier), []
    for label, color in classes:
        table = classifier.thresholds(label)
        false, true = (np.append(rate, 0) for rate in (1 - table.specificity, table.sensitivity))
        lines += roc.plot(false, true, color=color)
        recall.plot(table.sensitivity, table.precision, color=color, drawstyle="steps-post")
    if len(classes) == 1:
        recall.axhline(table.precision.iloc[0], color=_BASELINE, lw=0.8, ls="--")
        for threshold, row in telling_thresholds(classifier).iterrows():
            for axes, point in (
                (roc, (1 - row.specificity, row.sensitivity)),
                (recall, (row.sensitivity, row.precision)),
            ):
                axes.plot(*point, "o", color=_INK, ms=4)
                shift = (5, -10) if axes is roc else (4, 4)
                axes.annotate(f"{threshold:g}", point, shift, textcoords="offset points", size=8)
    else:
        _legend(figure, lines, classes)
    roc.plot([0, 1], [0, 1], color=_BASELINE, lw=0.8, ls="--")
    roc.set(xlabel="False alarms (1 - specificity)", ylabel="Sensitivity")
    recall.set(xlabel="Sensitivity", ylabel="Precision")
    for axes in (roc, recall):
        _as_shares(axes, 1)
    return figure


def plot_calibration(estimator: Classifier | Regressor) -> Figure:
    """What was predicted for equal shares of the records, against what happened to them."""
    if isinstance(estimator, Regressor):
        return _plot_bands(cast(TargetBands, estimator.fitted_.tally))
    figure, (axes, spread) = _pair()
    classes, lines, top = _classes(estimator), [], 0.0
    for label, color in classes:
        table, flagged = estimator.calibration(label), estimator.thresholds(label)["flagged"]
        lines += axes.plot(table.predicted, table.observed, "o-", color=color, ms=4, lw=1)
        if len(classes) == 1:
            axes.vlines(table.predicted, table.low, table.high, color=color, alpha=0.5)
        spread.plot(flagged, color=color)
        top = max(top, table.high.max(), table.predicted.max())
    if len(classes) > 1:
        _legend(figure, lines, classes)
    axes.plot([0, 1], [0, 1], color=_BASELINE, lw=0.8, ls="--")
    axes.set(xlabel="Predicted probability", ylabel="Observed share")
    spread.set(xlabel="Threshold", ylabel="Share that reaches it")
    _as_shares(axes, min(1.1 * top, 1))
    _as_shares(spread, 1)
    return figure


def plot_importances(importances: pd.Series) -> Figure:
    """The largest 25 of an estimator's `importances`."""
    shown = importances.nlargest(_MAX_VARIABLES)
    figure, axes = _figure(_height(len(shown)))
    axes.barh(range(len(shown)), shown, color=_FILL)
    axes.set(xlabel="Rise in the loss, if taken from another record", ylim=(len(shown) - 0.4, -0.6))
    _name_ticks(axes.yaxis, shown.index)
    return figure


def plot_records(
    estimator: Classifier | Regressor,
    X: Any,
    y: Any = None,
    sensors: Sequence[Hashable] | None = None,
    time_unit: str | None = None,
) -> Figure:
    """Four records side by side: what drove each result, its course if online, and readings.

    By default the `sensors` are the three that moved these results most. Times that are
    numbers of a `time_unit`, such as `"s"`, are shown in hours.
    """
    cases = cases_of(estimator, X, y)
    if sensors is None:
        moved = pd.concat([case.effects for case in cases], axis=1).abs().sum(axis=1)
        sensors = moved.iloc[: len(estimator.graph_)].nlargest(_SHOWN_SENSORS).index.tolist()
    rows = 1 + bool(estimator.online) + len(sensors)
    figure = Figure((_WIDTH, 0.9 + 1.35 * rows), layout="constrained")
    grid = figure.subplots(rows, len(cases), squeeze=False)
    for case, (effects, *courses) in zip(cases, grid.T, strict=True):
        _draw_effects(effects, case)
        courses[-1].set_xlabel(_elapsed(case, time_unit, case.readings.index).name, size=8)
        for axes in courses[1:]:
            axes.sharex(courses[0])
        if case.curve is not None:
            _draw_curve(courses.pop(0), case, time_unit)
        for axes, sensor in zip(courses, sensors, strict=True):
            values = pd.to_numeric(case.readings.get(sensor, pd.Series(dtype=float))).dropna()
            if len(values):
                axes.plot(
                    _elapsed(case, time_unit, values.index), values, ".-", color=_INK, lw=0.8, ms=3
                )
    results = ["Prediction" if cases[0].subject is None else "Probability"] * bool(estimator.online)
    for (first, *others), name in zip(grid[1:], [*results, *sensors], strict=True):
        first.set_ylabel(_short(name), size=8, parse_math=False)
        for axes in others:
            axes.sharey(first)
        first.autoscale(axis="y")
    for axes in grid[0, 1:]:
        axes.sharex(grid[0, 0])
    grid[0, 0].autoscale(axis="x")
    for axes in grid.flat:
        axes.tick_params(labelsize=7)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_effects(axes: Axes, case: RecordCase) -> None:
    shown = case.effects.iloc[np.argsort(-case.effects.abs().to_numpy())[:_SHOWN_EFFECTS]]
    axes.barh(range(len(shown)), shown, color=np.where(shown > 0, _FILL, _LOWERS))
    axes.axvline(0, color=_BASELINE, lw=0.8)
    axes.set_yticks(
        range(len(shown)), [_short(name)[:12] for name in shown.index], parse_math=False
    )
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(3))
    label = case.labels.iloc[-1]
    if case.subject is None:
        outcome = f"Predicted {case.result:.4g}, was {float(label):.4g}"
    else:
        outcome = (
            f"Probability of {_short(case.subject)}: {case.result:.1%}\nLabel: {_short(label)}"
        )
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_title(f"Record {_short(case.name)}\n{outcome}", loc="left", size=8, parse_math=False)


def _draw_curve(axes: Axes, case: RecordCase, time_unit: str | None) -> None:
    """Labels that change are a line beside a regressor's curve, and a shade behind a risk."""
    assert case.curve is not None
    axes.plot(
        _elapsed(case, time_unit, case.curve.index), case.curve, color=_FILL, drawstyle="steps-post"
    )
    time = _elapsed(case, time_unit, case.labels.index)
    if case.subject is None:
        axes.plot(time, case.labels.astype(float), color=_BASELINE, lw=0.8)
        return
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if case.labels.nunique() > 1:
        is_so = [label == case.subject for label in case.labels]
        shade = {"color": _FILL, "alpha": 0.15, "lw": 0, "transform": axes.get_xaxis_transform()}
        axes.fill_between(time, 0, 1, where=is_so, **shade)  # type: ignore[arg-type]


def _elapsed(case: RecordCase, time_unit: str | None, times: pd.Index) -> pd.Index:
    if time_unit:
        return (pd.to_timedelta(times, time_unit) / pd.Timedelta("1h")).rename("Hours")
    if times.dtype.kind not in "mM":
        return times.rename("Time")
    return ((times - case.readings.index[0]) / pd.Timedelta("1h")).rename("Hours")


def _plot_bands(bands: TargetBands) -> Figure:
    figure, (axes, coverage) = _pair()
    at = bands.predicted
    axes.fill_between(at, bands.lower, bands.upper, color=_FILL, alpha=0.15, label="90% interval")
    axes.vlines(at, bands.low, bands.high, color=_INK, lw=1, label="Middle 90% of the values")
    axes.plot(at, bands.observed, "o", color=_INK, ms=4, label="Their mean")
    axes.plot(at, at, color=_FILL, lw=1, label="Prediction")
    axes.set(xlabel="Predicted", ylabel="Observed")
    axes.legend(frameon=False, fontsize=8)
    coverage.plot(at, bands.coverage, "o-", color=_FILL, ms=4)
    coverage.axhline(0.9, color=_BASELINE, lw=0.8, ls="--")
    coverage.set(xlabel="Predicted", ylabel="Held by their 90% intervals", ylim=(0, 1.02))
    coverage.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _classes(classifier: Classifier) -> list[tuple[Any, str]]:
    """Those to draw, each with its colour."""
    if len(classifier.classes_) == 2:
        return [(classifier.positive_, _FILL)]
    return [(c, f"C{n}") for n, c in enumerate(classifier.classes_.tolist()[:_MAX_CLASSES])]


def _legend(figure: Figure, lines: list[Any], classes: list[tuple[Any, str]]) -> None:
    names = [_short(label) for label, _ in classes]
    legend = figure.legend(lines, names, loc="outside upper center", ncols=5, frameon=False)
    for text in legend.get_texts():
        text.set(parse_math=False, size=8)


def _pair() -> tuple[Figure, Any]:
    figure = Figure((_WIDTH, 4), layout="constrained")
    for axes in (pair := figure.subplots(1, 2)):
        axes.spines[["top", "right"]].set_visible(False)
    return figure, pair


def _as_shares(axes: Axes, top: float) -> None:
    axes.set(xlim=(-0.01 * top, 1.02 * top), ylim=(-0.01 * top, 1.02 * top))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
