"""Filling a file chunk by chunk, with the result that it would have in memory."""

from collections import Counter, deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyg_imts.cli.saved_model import precedent_of, spelled_as
from pyg_imts.io.chunks import NotChunkableError, is_large, read_chunks
from pyg_imts.io.formats.parquet import TypeChangedError
from pyg_imts.io.options import ReadOptions
from pyg_imts.io.output import Outputs, sheet_writer
from pyg_imts.io.table import Table
from pyg_imts.series import summary
from pyg_imts.series.blocks import fill_record
from pyg_imts.series.checking import KINDS, NAMES
from pyg_imts.series.checking.summary import flag_counts
from pyg_imts.series.imputer import Imputer
from pyg_imts.tables.stacked import StackedTable
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.tables.vocabulary import Vocabulary


def try_in_chunks(
    imputer: Imputer, source: Path, outputs: Outputs, reading: dict[str, Any]
) -> list[str] | None:
    """As `fill_in_chunks`, unless the file is small or the job needs all of it at once."""
    are_files = all(path.suffix.lower() not in ("", ".xlsx") for path in filter(None, outputs[:3]))
    needs_whole = outputs.report or reading.keys() & {"sensor", "record", "sheet"}
    if are_files and not needs_whole and is_large(source):
        with suppress(NotChunkableError, TypeChangedError):
            return fill_in_chunks(imputer, source, outputs, reading)
    return None


def fill_in_chunks(
    imputer: Imputer, source: Path, outputs: Outputs, reading: dict[str, Any]
) -> list[str]:
    """Write the tables among `outputs`, and give a summary."""
    options, codes = ReadOptions.of(**reading, precedent=precedent_of(imputer)), Counter[str]()
    model, known = imputer.fitted_.table_model, imputer.validation_.index
    model = model.repairing() if imputer.repair else model
    calibration = imputer.fitted_.uncertainty() if outputs.intervals else None
    waiting: deque[Table] = deque()
    passes_left = 1 if model.causal else 2

    def chunks() -> Iterator[TimedRows]:
        nonlocal passes_left
        passes_left -= 1
        for number, table in enumerate(read_chunks(source, options)):
            frame = table.frame.set_axis(spelled_as(table.frame.columns, known), axis=1)
            rows = TimedRows.of(
                StackedTable(frame, words=model.vocabulary), model.given, model.timeline
            )
            rows.is_first[0] = number == 0
            if number == 0:
                model.check_step(rows.spacings)
            if not passes_left:
                waiting.append(table)
                codes.update(table.missing_codes)
            yield rows

    ready, counts = np.zeros((4 if calibration else 2, 0, len(known))), np.zeros(4, dtype=np.int64)
    faults = pd.DataFrame(0, known, KINDS)
    with imputer._on_device(model.networks), ExitStack() as stack:
        write = [path and stack.enter_context(sheet_writer(path)) for path in outputs[:3]]
        for fill, kept in fill_record(model, chunks):
            ends = calibration.intervals(model, fill, 0.9) if calibration else []
            parts = model.replaced(fill), model.fills(fill), *ends
            ready = np.hstack([ready, [each[kept] for each in parts]])
            faults += flag_counts(pd.DataFrame(NAMES[fill.flags[kept]], None, known, object))
            while waiting and len(waiting[0].frame) <= ready.shape[1]:
                table = waiting.popleft()
                answers, ready = np.split(ready, [len(table.frame)], axis=1)
                columns = spelled_as(table.frame.columns, known)
                answers = answers[..., model.given.locate(columns)]
                counts += _write(table, columns, answers, model.vocabulary, write)
    rows, readings, gaps, left = counts.tolist()
    size = f"Read {rows:,} rows of {len(columns):,} columns, in chunks."
    lines = summary.of_reading(table, size, codes) + summary.of_kinds(imputer.kinds_)
    lines += summary.of_faults(faults, readings, imputer) if imputer.has_checks_ else []
    return [*lines, summary.of_gaps(gaps, left, imputer), *summary.of_validation(imputer)]


def _write(
    table: Table, columns: pd.Index, answers: np.ndarray, vocabulary: Vocabulary, write: list[Any]
) -> tuple[int, int, int, int]:
    """Gives the numbers of rows, readings, gaps and gaps left.

    `columns` are as the model has them. The first of the `answers` marks the readings to replace.
    """
    frame, gaps = table.frame.set_axis(columns, axis=1), table.frame.isna().to_numpy()
    readings = vocabulary.encode(frame).to_numpy()
    is_replaced = (answers[0] > 0) & (answers[1] != readings)
    answers = np.where(gaps | is_replaced, answers[1:], readings)
    if is_replaced.any():
        table = table.replacing(pd.DataFrame(is_replaced, frame.index, table.frame.columns))
    filled, *ends = tables = [pd.DataFrame(each, frame.index, columns) for each in answers]
    for each in tables:
        for label, words in vocabulary.decode(each, frame).items():
            each[label] = words
        each.columns = table.frame.columns
    write[0](*table.filled(filled))
    if write[1]:
        write[1](*table.intervals(*ends))
    if write[2]:
        write[2](*table.mask(filled))
    return len(frame), (~gaps).sum(), gaps.sum(), np.isnan(answers[0][gaps]).sum()
