"""Read a table of sensor positions."""

import re

import numpy as np
import pandas as pd

from pyg_imts.io.atomic import StrPath
from pyg_imts.io.grid import Grid, read_grid, reject_cells
from pyg_imts.io.header import COUNTER, SENSOR_ID, split_header
from pyg_imts.io.numbers import NUMBER, NumberFormat, find_decimal


def read_positions(path: StrPath) -> pd.DataFrame:
    """Read one row a sensor: its id, which becomes the index, and its numeric coordinates."""
    try:
        return _interpret(read_grid(path))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _interpret(grid: Grid) -> pd.DataFrame:
    header, _, body = split_header(grid)
    body = body[(body != "").any(axis=1)]
    if header is not None and any(re.fullmatch(NUMBER, name) for name in body):
        raise ValueError(f"line {header} is not a header such as 'sensor,latitude,longitude'")
    names = [name for name in body if not COUNTER.fullmatch(name)]
    labelled = sorted(filter(SENSOR_ID.fullmatch, body), key=lambda name: name.lower() == "name")
    if header is not None and body.iloc[:, 0].tolist() == list(map(str, range(len(body)))):
        # Pandas' row numbers, unless they are all there is before two coordinates.
        names = names[1:] if len(names) > 3 and names[0] == "column_1" else names
    ids = body[(labelled or names or body.columns)[0]].str.normalize("NFC")
    reject_cells(ids, ids == "", "is no sensor id")
    reject_cells(ids, ids.duplicated(), "is listed twice")

    columns = [body[n] for n in names if n not in (ids.name, "column_1", *labelled)]
    numbers = NumberFormat((), find_decimal(columns, None), typed=grid.dialect is None)
    coordinates = {}
    for column in columns:
        values = numbers.parse_column(column)
        if values is not None and not np.isnan(values).all():
            reject_cells(column, np.isnan(values), "is no coordinate")
            coordinates[column.name] = values
    if not coordinates:
        raise ValueError(f"no column beside {ids.name!r} holds coordinates")
    return pd.DataFrame(coordinates, pd.Index(ids))
