"""The report on a fitted Classifier or Regressor."""

from collections.abc import Sequence
from typing import Any

from pyg_imts.io.atomic import StrPath
from pyg_imts.records import summary
from pyg_imts.records.classifier import Classifier
from pyg_imts.records.regressor import Regressor
from pyg_imts.report import record_plots as plots
from pyg_imts.report.page import write_page
from pyg_imts.report.plots import plot_graph


def write_records_report(
    estimator: Classifier | Regressor,
    X: Any,
    y: Any,
    path: StrPath,
    title: str = "Model of records",
    preamble: Sequence[str] = (),
    time_unit: str | None = None,
) -> None:
    """The scores are those of the fit's held-out records. The rest is of the records `X`.

    The lines of the `preamble` open the summary. `time_unit` is that of `plot_records`.
    """
    lines, figures, thresholds = summary.of_fit(estimator), {}, []
    is_classifier = isinstance(estimator, Classifier)
    if estimator.validation_.notna().any(axis=None):
        figures["calibration"] = plots.plot_calibration(estimator)
        if isinstance(estimator, Classifier):
            figures["curves"] = plots.plot_curves(estimator)
            if len(estimator.classes_) == 2:
                thresholds = summary.telling_thresholds(estimator).reset_index().to_dict("records")
    figures["importances"] = plots.plot_importances(importances := estimator.importances(X, y))
    sensors = [name for name in importances.index if name in estimator.graph_.columns.tolist()]
    figures["records"] = plots.plot_records(estimator, X, y, sensors[:3], time_unit)
    if estimator.graph_.any(axis=None):
        figures["graph"] = plot_graph(estimator)
    parts = estimator.validation_.T.assign(length=estimator.length_validation_).T
    write_page(
        path,
        "records.html",
        figures,
        title=title,
        summary=[*preamble, *lines],
        is_classifier=is_classifier,
        is_online=estimator.online,
        thresholds=thresholds,
        parts=parts.to_dict("index"),
    )
