"""One function a plot. None touches pyplot's global state."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pyg_imts.data.times import as_time_index
from pyg_imts.series.imputer import Imputer
from pyg_imts.tables.vocabulary import Words

WIDTH = 9
_MAX_LABELS, _MAX_LABEL_LENGTH = 40, 28
_MAX_PIXELS, _MAX_GRAPH = 800, 400
_SHOWN_COLUMNS, _SHOWN_ROWS, _MARGIN_ROWS, _DRAWN_AS_PIXELS = 6, 200, 40, 500
INK, FILL, BASELINE = "#1f2933", "#d9480f", "#868e96"
_FLAGS = {
    "spike": ("o", "#7048e8"),
    "stuck": ("s", "#1c7ed6"),
    "dead": ("x", "#c2255c"),
    "shift": ("^", "#2b8a3e"),
}


def name_of(label: Hashable) -> str:
    text = " ".join(map(str, label)) if isinstance(label, tuple) else str(label)
    return re.sub(r"[\x00-\x1f]", " ", text)


def plot_gaps(frame: pd.DataFrame) -> Figure:
    """The share of missing cells, by column and stretch of rows."""
    frame = _in_order(frame)
    starts = np.unique(np.linspace(0, len(frame), _MAX_PIXELS, endpoint=False).astype(int))
    counts = np.add.reduceat(frame.isna().to_numpy(), starts, dtype=np.float32)
    figure, axes = new_figure(height_for(frame.shape[1]))
    share = counts.T / np.diff(starts, append=len(frame))
    extent = (0, len(frame), frame.shape[1] - 0.5, -0.5)
    image = axes.imshow(
        share, "Oranges", vmin=0, vmax=1, aspect="auto", extent=extent, interpolation="nearest"
    )
    figure.colorbar(image, label="Missing", format=PercentFormatter(1), pad=0.01)
    ticks = np.unique(np.linspace(0, len(frame) - 1, 5).astype(int))
    times = frame.index[ticks]
    is_long = isinstance(times, pd.DatetimeIndex) and times[-1] - times[0] > pd.Timedelta("10D")
    axes.set_xticks(
        ticks + 0.5, times.strftime("%Y-%m-%d") if is_long else times.astype(str), size=8
    )
    name_ticks(axes.yaxis, frame.columns)
    return figure


def plot_fills(
    frame: pd.DataFrame,
    filled: pd.DataFrame,
    intervals: tuple[pd.DataFrame, pd.DataFrame] | None = None,
    columns: Sequence[Hashable] | None = None,
    units: Mapping[Hashable, str] | None = None,
    flags: pd.DataFrame | None = None,
    whole: bool = False,
) -> Figure:
    """Readings, fills, intervals and flags, where a column has both of the first two, or `whole`.

    By default the columns are the six with the most fills.
    """
    is_fill = filled.notna() & (frame.isna() if flags is None else frame.isna() | flags.notna())
    columns = columns or is_fill.sum().nlargest(_SHOWN_COLUMNS).index.tolist()
    tables = {"readings": frame, "fills": filled, "flags": flags}
    tables |= dict(zip(("lower", "upper"), intervals or (), strict=False))
    return _panels(tables, columns, units, None if whole else is_fill)


def plot_flags(
    frame: pd.DataFrame,
    flags: pd.DataFrame,
    columns: Sequence[Hashable] | None = None,
    units: Mapping[Hashable, str] | None = None,
    whole: bool = False,
) -> Figure:
    """Flags among the readings, where a column has many, or `whole`.

    By default the columns are the six with the most flags.
    """
    counts = flags.count().nlargest(_SHOWN_COLUMNS)
    columns = columns or counts.index[: max((counts > 0).sum(), 1)].tolist()
    tables = {"readings": frame, "flags": flags}
    return _panels(tables, columns, units, None if whole else flags.notna())


def _panels(
    tables: Mapping[str, pd.DataFrame | None],
    columns: Sequence[Hashable],
    units: Mapping[Hashable, str] | None,
    of_interest: pd.DataFrame | None,
) -> Figure:
    """One for each column: all of it, or a stretch in which about a third is `of_interest`."""
    figure = Figure((WIDTH, 0.4 + 1.7 * len(columns)), layout="constrained")
    for axes, label in zip(
        figure.subplots(len(columns), squeeze=False)[:, 0], columns, strict=True
    ):
        parts = {name: each[label] for name, each in tables.items() if each is not None}
        column = _in_order(pd.DataFrame(parts))
        if of_interest is not None:
            marks = _in_order(of_interest[label].to_frame()).iloc[:, 0]
            share = marks.rolling(min(_SHOWN_ROWS, len(marks))).mean().to_numpy()
            stop = np.nanargmin(np.abs(share - 0.3) + (share == 0)) + 1
            stop += _MARGIN_ROWS * marks.iloc[stop - 1]  # So that what follows a fault shows too.
            column = column.iloc[max(stop - _SHOWN_ROWS - _MARGIN_ROWS, 0) : stop]
        _draw(axes, column)
        axes.set_title(shortened(label), loc="left", size=10, parse_math=False)
        axes.set_ylabel(shortened((units or {}).get(label, "")), size=8, parse_math=False)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    keys = {
        name: mark
        for axes in figure.axes
        for mark, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(keys.values(), keys, loc="outside upper right", ncols=7, frameon=False)
    return figure


def _draw(axes: Axes, column: pd.DataFrame) -> None:
    time = column.index
    time = time.total_seconds() if isinstance(time, pd.TimedeltaIndex) else time
    names = column.columns.drop("flags", errors="ignore")
    shown = dict(zip(names, _plotted(axes, [column[name] for name in names]), strict=True))
    readings, is_long = shown["readings"], len(column) > _DRAWN_AS_PIXELS
    style: dict[str, Any] = {"rasterized": is_long, "ms": 2 if is_long else 4}
    lines = style | {"ms": style["ms"] / 2, "lw": style["ms"] / 5}
    axes.plot(time, readings, ".-", color=INK, label="Readings", **lines)
    if "fills" in shown:
        fills = shown["fills"].where(shown["fills"] != readings)
        axes.plot(time, fills, ".", color=FILL, label="Fills", **style)
    if "lower" in shown:
        band = time, shown["lower"], shown["upper"]
        axes.fill_between(*band, color=FILL, alpha=0.2, lw=0, label="Interval", rasterized=is_long)
    for kind, (marker, color) in _FLAGS.items() if "flags" in column else ():
        if (is_kind := (column["flags"] == kind).to_numpy()).any():
            marks = time[is_kind], readings[is_kind], marker
            axes.plot(*marks, ms=5, mfc="none", c=color, label=kind.title(), rasterized=is_long)
    if isinstance(time, pd.DatetimeIndex):
        locator = axes.xaxis.get_major_locator()
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, time.tz))


def plot_error_by_sensor(imputer: Imputer) -> Figure:
    """Each column's error on hidden readings, as a share of interpolation's."""
    errors = imputer.validation_
    errors = errors[errors["interpolation_mae"] > 0]
    ratio = (errors["mae"] / errors["interpolation_mae"]).sort_values()
    figure, axes = new_figure(height_for(len(ratio)))
    if len(ratio) > _MAX_LABELS:
        axes.fill_betweenx(range(len(ratio)), ratio, color=FILL, step="mid", lw=0)
    else:
        axes.barh(range(len(ratio)), ratio, color=FILL)
    axes.axvline(1, color=BASELINE)
    axes.set(
        xlabel="Error, as a share of interpolation's", ylim=(len(ratio) - 0.4, -0.6), xlim=(0, None)
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    name_ticks(axes.yaxis, ratio.index)
    return figure


def plot_error_by_gap_length(imputer: Imputer) -> Figure:
    """The error on hidden readings by the length of their gap, beside the simple fills'."""
    errors, (figure, axes) = imputer.gap_validation_, new_figure(3.2)
    lines = {"mae": ("Model", FILL, "o-"), "interpolation_mae": ("Interpolation", BASELINE, "s-")}
    for column, (name, color, style) in (
        lines | {"last_value_mae": ("Last value", INK, "^:")}
    ).items():
        if column in errors:
            axes.plot(errors[column].to_numpy(), style, color=color, ms=4, label=name)
    axes.set_xticks(
        range(len(errors)), [f"{steps:.0f}{'+' * (steps > 1)}" for steps in errors.index]
    )
    axes.set(
        xlabel="Length of the gap, in steps", ylabel="Error, in standard deviations", ylim=(0, None)
    )
    if len(errors):
        axes.legend(frameon=False)
    return figure


def plot_graph(estimator: Any) -> Figure:
    """How much each sensor, in a row, relies on each other. Of many, the first 400."""
    graph = estimator.graph_.iloc[:_MAX_GRAPH, :_MAX_GRAPH]
    figure, axes = new_figure(height_for(len(graph)) + 1.5)
    image = axes.imshow(graph, "Blues", vmin=0, interpolation="nearest")
    figure.colorbar(image, label="Weight", pad=0.01, shrink=0.7)
    for axis in (axes.xaxis, axes.yaxis):
        name_ticks(axis, graph.index)
    axes.tick_params("x", rotation=90)
    axes.set(xlabel="Source", ylabel="Target")
    return figure


def _plotted(axes: Axes, columns: list[pd.Series]) -> list[pd.Series]:
    """Text as heights, which the axis names."""
    if all(column.dtype.kind in "fiu" for column in columns):
        return columns
    words = Words.fit(pd.concat(columns), may_be_compass=True)
    axes.set_yticks(words.numbers, map(shortened, words.levels), parse_math=False)
    return [pd.Series(words.encode(column), column.index) for column in columns]


def _in_order(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.index.nlevels > 1:  # One record after another.
        return frame.sort_index(kind="stable").reset_index(drop=True)
    return frame.set_axis(as_time_index(frame.index)).sort_index(kind="stable")


def new_figure(height: float) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH, height), layout="compressed")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def height_for(labels: int) -> float:
    return 1.3 + 0.17 * min(labels, _MAX_LABELS)


def shortened(label: Hashable) -> str:
    name = name_of(label)
    return name if len(name) <= _MAX_LABEL_LENGTH else name[: _MAX_LABEL_LENGTH - 1] + "…"


def name_ticks(axis: Any, labels: pd.Index) -> None:
    ticks = range(0, len(labels), max(-(-len(labels) // _MAX_LABELS), 1))
    axis.set_ticks(ticks, [shortened(labels[tick]) for tick in ticks], size=8, parse_math=False)
