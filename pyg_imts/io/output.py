"""Write a table in the format that the file's extension names."""

import csv
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pyg_imts.io.atomic import StrPath, atomic_write, check_writable
from pyg_imts.io.grid import Dialect, Grid, reject_cells


@dataclass(frozen=True)
class Sheet:
    """A grid, with what the formats that have types need to know about it."""

    grid: Grid
    header: int | None
    names: list[str]
    lines: pd.Index  # the rows of data
    typed: dict[int, pd.Series]  # the columns of numbers or times, on those rows
    decimal: str | None


def check_output(path: StrPath, table: bool = True) -> None:
    """Raise now if `path` cannot be written or, for a table, has an unknown extension."""
    if table and Path(path).suffix.lower() not in _WRITERS:
        raise ValueError(f"cannot write {path}: its extension must be one of {', '.join(_WRITERS)}")
    check_writable(path)


def write_sheet(sheet: Sheet, path: StrPath) -> None:
    check_output(path)
    with atomic_write(path) as temporary:
        _WRITERS[temporary.suffix.lower()](sheet, temporary)


def _text_rows(grid: Grid) -> Iterator[list[str]]:
    for start in range(0, len(grid.cells), 4000):
        batch = slice(start, start + 4000)
        rows = grid.cells.iloc[batch].to_numpy().tolist()
        # A blank line that stood for a gap in a lone column has gained a field.
        for row, width in zip(rows, grid.widths.iloc[batch], strict=True):
            yield row[: width or bool(row[0])]


def _write_text(sheet: Sheet, path: Path) -> None:
    dialect = sheet.grid.dialect or Dialect()
    separator, suffix = dialect.separator, path.suffix.lower()
    if suffix == ".tsv":
        separator = "\t"
    elif suffix == ".csv" and dialect.is_tsv:
        separator = ";" if sheet.decimal == "," else ","
    with path.open("w", encoding=dialect.encoding, newline="") as file:
        writer = csv.writer(
            file,
            delimiter=separator,
            lineterminator=dialect.newline,
            quoting=csv.QUOTE_ALL if dialect.quote_all else csv.QUOTE_MINIMAL,
        )
        writer.writerows(_text_rows(sheet.grid))


def _write_workbook(sheet: Sheet, path: Path) -> None:
    # Imported here because it takes longer to load than most tables take to read.
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    grid = sheet.grid
    if len(grid.cells) > 1_048_576 or grid.cells.shape[1] > 16_384:
        raise ValueError("the table is too large for .xlsx; write .csv or .parquet")
    columns = []
    for i, text in grid.cells.items():
        unfit = text.str.contains(ILLEGAL_CHARACTERS_RE.pattern) | (text.str.len() > 32_767)
        reject_cells(text.rename(sheet.names[i]), unfit, "cannot be stored in .xlsx; write .csv")
        column = text.astype(object)
        if i in grid.typed and grid.schema is None:
            column[:] = grid.typed[i]
        elif i in sheet.typed and not isinstance(sheet.typed[i].dtype, pd.DatetimeTZDtype):
            column.update(sheet.typed[i].astype(object))
        columns.append(column.tolist())

    book = Workbook(write_only=True)
    worksheet = book.create_sheet("Sheet1")

    def as_cell(value: Any) -> Any:
        if not isinstance(value, str) or not value:
            return None if value == "" else value
        cell = WriteOnlyCell(worksheet, value)
        cell.data_type = "s"  # or text that starts with "=" would become a formula
        return cell

    for row in zip(*columns, strict=True):
        worksheet.append([as_cell(value) for value in row])
    book.save(path)


def _write_parquet(sheet: Sheet, path: Path) -> None:
    grid, arrays = sheet.grid, {}
    for i, name in enumerate(sheet.names):
        text = grid.cells.loc[sheet.lines, i]
        if grid.schema and i in grid.typed:
            arrays[name] = grid.typed[i].take(sheet.lines.to_numpy())
        elif i in sheet.typed:
            single = grid.schema and grid.schema.types[i] == pa.float32()
            arrays[name] = pa.array(sheet.typed[i], pa.float32() if single else None)
        elif (text != "").any() or name != f"column_{i + 1}":
            arrays[name] = pa.array(text)
    table = pa.table(arrays)
    if grid.schema and (layout := grid.schema.pandas_metadata):
        # Keep pandas' index, but not the integer types of columns that now hold fills.
        kept = {grid.schema.names[i] for i in grid.typed}
        layout["columns"] = [entry for entry in layout["columns"] if entry["field_name"] in kept]
        table = table.replace_schema_metadata({"pandas": json.dumps(layout)})
    pq.write_table(table, path)


_WRITERS = {
    ".csv": _write_text,
    ".tsv": _write_text,
    ".txt": _write_text,
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
}
