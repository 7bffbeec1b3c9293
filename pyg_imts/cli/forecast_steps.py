"""Forecasting from files to files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyg_imts.cli import table_steps
from pyg_imts.cli.saved_model import load_as, remember, spelled_as
from pyg_imts.io.continuation import Continuation
from pyg_imts.io.output import Outputs, all_attempted
from pyg_imts.io.table import Table
from pyg_imts.series.forecaster import Forecaster
from pyg_imts.series.forecasting.summary import of_forecast
from pyg_imts.training import distributed
from pyg_imts.training.checkpoint import keeping_checkpoints


def forecast_file(
    source: Path | Sequence[Path],
    outputs: Outputs,
    reading: dict[str, Any],
    settings: dict[str, Any],
    positions: Path | None = None,
    edges: Path | None = None,
    saved: Path | None = None,
) -> list[str]:
    """Gives the summary. Under `torchrun`, all processes but the first only train."""
    # A saved model can give fewer rows than it was fitted for.
    others = {name: each for name, each in settings.items() if name != "horizon"}
    files = table_steps.checked_files(source, outputs, others, positions, edges, saved)
    if saved is not None:
        forecaster = load_as(saved, Forecaster)
        table = table_steps.read_as_fitted(files, reading, forecaster)
        return _write(forecaster, table, outputs, settings.get("horizon"))
    table = table_steps.read_to_fit(files, reading, settings)
    graph = table_steps.read_graph(table, positions, edges)
    forecaster = Forecaster(**table_steps.resolved(settings, table), verbose=True)
    with keeping_checkpoints():
        remember(forecaster.fit(table.frame, **graph), table.precedent())
        return _write(forecaster, table, outputs, None)


def _write(forecaster: Forecaster, table: Table, outputs: Outputs, horizon: Any) -> list[str]:
    if distributed.rank():
        return []
    own = table.frame.columns
    frame = table.frame.set_axis(spelled_as(own, forecaster.kinds_.index), axis=1)
    with all_attempted() as attempt:
        if outputs.model is not None:
            with attempt():
                forecaster.save(outputs.model)  # First, so that no later error costs the training.
        results = forecaster.predict_with_intervals(frame, horizon=horizon)
        forecast, lower, upper = (each.set_axis(own, axis=1) for each in results)
        future = Continuation(table, forecast.index)
        with attempt():
            future.write(forecast, outputs.filled)
        if outputs.intervals is not None:
            with attempt():
                future.write_intervals(lower, upper, outputs.intervals)
    return of_forecast(frame, results[0], forecaster, table)
