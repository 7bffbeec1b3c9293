"""Imputing from files to files."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from pyg_imts.cli import table_steps
from pyg_imts.cli.saved_model import load_as, remember, spelled_as
from pyg_imts.io.output import Outputs, all_attempted
from pyg_imts.io.table import Table
from pyg_imts.series import summary
from pyg_imts.series.imputer import Imputer
from pyg_imts.training import distributed
from pyg_imts.training.checkpoint import keeping_checkpoints


class FilledTables(NamedTuple):
    readings: pd.DataFrame
    filled: pd.DataFrame
    intervals: tuple[pd.DataFrame, pd.DataFrame] | None
    flags: pd.DataFrame | None


class ImputeResult(NamedTuple):
    summary: list[str]
    imputer: Imputer
    table: Table | None = None
    tables: FilledTables | None = None
    """Unless the file went by in chunks."""


def impute_file(
    source: Path | Sequence[Path],
    outputs: Outputs,
    reading: dict[str, Any],
    settings: dict[str, Any],
    positions: Path | None = None,
    saved: Path | None = None,
    edges: Path | None = None,
    repair: bool = False,
) -> ImputeResult | None:
    """Fill `source` into `outputs`. Under `torchrun`, all processes but the first only train."""
    files = table_steps.checked_files(source, outputs, settings, positions, edges, saved)
    if saved is not None:
        if distributed.rank():
            return None
        return _with_saved(
            load_as(saved, Imputer).set_params(repair=repair), files, outputs, reading
        )

    table = table_steps.read_to_fit(files, reading, settings)
    graph = table_steps.read_graph(table, positions, edges)
    imputer = Imputer(**table_steps.resolved(settings, table), repair=repair, verbose=True)
    with keeping_checkpoints():
        imputer.fit(table.frame, **graph)
        remember(imputer, table.precedent())
        return None if distributed.rank() else _fill(imputer, table, outputs)


def _with_saved(
    imputer: Imputer,
    files: list[Path],
    outputs: Outputs,
    reading: dict[str, Any],
) -> ImputeResult:
    from pyg_imts.cli.chunked_fill import try_in_chunks

    if (
        len(files) == 1
        and not reading.keys() & table_steps.GRID
        and (lines := try_in_chunks(imputer, files[0], outputs, reading))
    ):
        if outputs.model is not None:
            _save(imputer, outputs.model)
        return ImputeResult(lines, imputer)
    return _fill(imputer, table_steps.read_as_fitted(files, reading, imputer), outputs)


def _save(imputer: Imputer, path: Path) -> None:
    """--repair holds for one run, and no later one must lose readings to it."""
    copy.copy(imputer).set_params(repair=False).save(path)


def _fill(imputer: Imputer, table: Table, outputs: Outputs) -> ImputeResult:
    own = table.frame.columns
    frame = table.frame.set_axis(spelled_as(own, imputer.validation_.index), axis=1)
    with all_attempted() as attempt:
        if outputs.model is not None:
            with attempt():  # First, so that no later error can cost the training.
                _save(imputer, outputs.model)
        if outputs.intervals or (outputs.report and imputer.fitted_.calibration):
            filled, lower, upper = imputer.transform_with_intervals(frame)
            ends = lower, upper
        else:
            filled, ends = imputer.transform(frame), None
        flags = imputer.flag(frame) if imputer.has_checks_ else None
        if flags is not None and imputer.repair:
            is_replaced = flags.notna() & (filled != frame)
            table = table.replacing(is_replaced.set_axis(own, axis=1))
        for path, write, results in [
            (outputs.filled, table.write, [filled]),
            (outputs.intervals, table.write_intervals, ends or []),
            (outputs.mask, table.write_mask, [filled]),
        ]:
            if path is not None:
                with attempt():
                    write(*(each.set_axis(own, axis=1) for each in results), path)  # type: ignore[operator]
    lines = summary.of_fill(frame, filled, imputer, table, flags)
    return ImputeResult(lines, imputer, table, FilledTables(frame, filled, ends, flags))
