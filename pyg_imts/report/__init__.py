"""Plots of a table and its fill, as matplotlib figures, and a page that holds them all."""

from pyg_imts.report.page import write_check_report, write_report
from pyg_imts.report.plots import (
    plot_error_by_gap_length,
    plot_error_by_sensor,
    plot_fills,
    plot_flags,
    plot_gaps,
    plot_graph,
)
from pyg_imts.report.record_page import write_records_report
from pyg_imts.report.record_plots import (
    plot_calibration,
    plot_curves,
    plot_importances,
    plot_records,
)

__all__ = [
    "plot_calibration",
    "plot_curves",
    "plot_error_by_gap_length",
    "plot_error_by_sensor",
    "plot_fills",
    "plot_flags",
    "plot_gaps",
    "plot_graph",
    "plot_importances",
    "plot_records",
    "write_check_report",
    "write_records_report",
    "write_report",
]
