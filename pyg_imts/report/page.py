"""The report: one HTML page that needs no other file and runs no script."""

import io
import warnings
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from pyg_imts.io.atomic import StrPath, atomic_write
from pyg_imts.io.table import Table
from pyg_imts.report import plots
from pyg_imts.series import summary
from pyg_imts.series.checking import KINDS
from pyg_imts.series.checking.summary import flag_counts
from pyg_imts.series.imputer import Imputer

_AT_ONCE, _DPI = 6, 150
_SCORES = ["mae", "interpolation_mae", "bias", "coverage"]  # Older models lack the last two.


def write_report(
    imputer: Imputer,
    frame: pd.DataFrame,
    path: StrPath,
    title: str = "Filled table",
    filled: pd.DataFrame | None = None,
    intervals: tuple[pd.DataFrame, pd.DataFrame] | None = None,
    table: Table | None = None,
    flags: pd.DataFrame | None = None,
    every_column: bool = False,
) -> None:
    """Describe how a fitted `imputer` fills `frame`. Pass its results if they are at hand.

    The `table` that `frame` is from adds its units, and how it was read. With `every_column`, the
    page also plots each column from its first row to its last.
    """
    units = _units(frame, table)
    is_validated = imputer.fitted_.calibration is not None
    if is_validated and intervals is None:
        own, lower, upper = imputer.transform_with_intervals(frame)
        filled, intervals = own if filled is None else filled, (lower, upper)
    filled = imputer.transform(frame) if filled is None else filled
    flags = imputer.flag(frame) if flags is None and imputer.has_checks_ else flags
    plot = partial(plots.plot_fills, frame, filled, intervals, units=units, flags=flags)
    figures = {"gaps": plots.plot_gaps(frame), "fills": plot()}
    if flags is not None and flags.count().any():
        figures["flags"] = plots.plot_flags(frame, flags, units=units)
    if is_validated:
        figures["sensors"] = plots.plot_error_by_sensor(imputer)
    if is_validated and len(imputer.gap_validation_):
        figures["lengths"] = plots.plot_error_by_gap_length(imputer)
    if imputer.graph_.any(axis=None):
        figures["graph"] = plots.plot_graph(imputer)
    columns = imputer.validation_.reindex(frame.columns, columns=_SCORES).assign(
        **_described(frame, units),
        flagged=0 if flags is None else flags.count(),
        fills=(filled.notna() & frame.isna()).sum(),
        empty=filled.isna().sum(),
    )
    write_page(
        path,
        "page.html",
        figures,
        title=title,
        summary=summary.of_fill(frame, filled, imputer, table, flags),
        has_units=any(units.values()),
        columns=columns.to_dict("records"),
        wholes=_wholes(plot, frame.columns) if every_column else [],
    )


def write_check_report(
    frame: pd.DataFrame,
    flags: pd.DataFrame,
    path: StrPath,
    title: str = "Checked table",
    table: Table | None = None,
    every_column: bool = False,
) -> None:
    """Show the `flags` of `frame` among its readings. The rest is as in `write_report`."""
    units = _units(frame, table)
    plot = partial(plots.plot_flags, frame, flags, units=units)
    figures = {"gaps": plots.plot_gaps(frame)} | ({"flags": plot()} if flags.count().any() else {})
    write_page(
        path,
        "check.html",
        figures,
        title=title,
        summary=summary.of_check(frame, flags, table),
        columns=flag_counts(flags).assign(**_described(frame, units)).to_dict("records"),
        kinds=KINDS,
        wholes=_wholes(plot, frame.columns) if every_column else [],
    )


def _units(frame: pd.DataFrame, table: Table | None) -> dict[Hashable, str]:
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"Expected one pandas DataFrame, got {type(frame).__name__}")
    known, own = (table.units, table.frame) if table else ({}, frame)
    return {label: known.get(name, "") for label, name in zip(frame, own, strict=True)}


def _described(frame: pd.DataFrame, units: dict[Hashable, str]) -> dict[str, Any]:
    labels = [plots.name_of(label) for label in frame.columns]
    return {"label": labels, "unit": [*units.values()], "readings": frame.count()}


def _wholes(plot: Callable[..., Figure], labels: pd.Index) -> list[Markup]:
    """A few columns at a time, so that no figure grows with the table's width."""
    groups = (labels[start : start + _AT_ONCE] for start in range(0, len(labels), _AT_ONCE))
    return [_inline(plot(columns=group.tolist(), whole=True)) for group in groups]


def write_page(path: StrPath, template: str, figures: dict[str, Figure], **content: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    inline = {name: _inline(figure) for name, figure in figures.items()}
    page = templates.get_template(template).render(figures=inline, **content)
    with atomic_write(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _inline(figure: Figure) -> Markup:
    """As SVG, in which matplotlib escapes all text and the browser picks the glyphs."""
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(svg, format="svg", dpi=_DPI, metadata=blank)
    return Markup(svg.getvalue()[svg.getvalue().index("<svg") :])
