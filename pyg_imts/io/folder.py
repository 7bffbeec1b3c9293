"""Read a folder of many small tables as one."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pyg_imts.data.columns import fold
from pyg_imts.io.atomic import StrPath
from pyg_imts.io.grid import WORKBOOKS, Dialect, Grid, read_grid, read_text
from pyg_imts.io.header import is_data, split_header

_TEXT = (".csv", ".tsv", ".psv", ".txt", ".dat")
_OTHER = (".gz", *WORKBOOKS, ".parquet")
_LINES = 10**9


@dataclass
class Folder:
    """
    Attributes:
        body: The cells below all headers, by column name. The index encodes file and line.
        dialect: That of the text files, or `None` if there are none.
    """

    files: list[Path]
    body: pd.DataFrame
    dialect: Dialect | None

    @property
    def names(self) -> pd.Index:
        """Each file's name without its extension."""
        return pd.Index([Path(file.name.removesuffix(".gz")).stem for file in self.files])

    @property
    def owners(self) -> pd.Series:
        return pd.Series(self.names[self.body.index // _LINES], self.body.index, name="record")

    def explain(self, message: str) -> str:
        """`message` with each encoded line spelled out."""

        def spell(match: re.Match[str]) -> str:
            file, line = divmod(int(match[1]), _LINES)
            return f"line {line} of {self.files[file].name}"

        return re.sub(r"^line (\d+)", spell, message)


def read_folder(path: Path, skip: Collection[StrPath]) -> Folder:
    skipped = {Path(each).resolve() for each in skip}
    files = [
        file
        for file in sorted(path.resolve().iterdir())
        if file.suffix.lower() in _TEXT + _OTHER
        and file.name[0] not in ".~"
        and file not in skipped
    ]
    if not files:
        raise ValueError(f"the folder has no file that ends in {', '.join(_TEXT + _OTHER)}")
    # Files with the same first line are parsed as one, which is a hundred times quicker.
    alike: dict[bytes | int, dict[int, bytes]] = defaultdict(dict)
    for number, file in enumerate(files):
        data = file.read_bytes() if file.suffix.lower() in _TEXT else b""
        first, _, rest = data.partition(b"\n")
        alike[first if first and b"\0" not in first else number][number] = rest
    parts = [part for first, group in alike.items() for part in _read_group(first, group, files)]
    if not parts:
        raise ValueError("no file in the folder has rows of data")

    spellings: dict[str, str] = {}
    bodies = [b.rename(columns=lambda n: spellings.setdefault(fold(n), n)) for b, _ in parts]
    dialect = next((grid.dialect for _, grid in parts if grid.dialect), None)
    folder = Folder(files, pd.concat(bodies).fillna("").sort_index(), dialect)
    for name in folder.names[folder.names.duplicated()][:1]:
        raise ValueError(f"two files hold the record {name!r}")
    return folder


def _read_group(
    first: bytes | int, group: dict[int, bytes], files: list[Path]
) -> list[tuple[pd.DataFrame, Grid]]:
    if isinstance(first, bytes):
        texts = [rest.removesuffix(b"\n") + b"\n" for rest in group.values()]
        try:
            grid = read_text(b"".join([first, b"\n", *texts]))
            header, _, body = split_header(grid)
        except ValueError:
            header = None  # One by one, the error names its file.
        if header == 1:
            starts = np.cumsum([0, *(text.count(b"\n") for text in texts)])
            member = starts.searchsorted(body.index - 2, side="right") - 1
            index = np.array(list(group))[member] * _LINES + body.index - starts[member]
            return [(body.set_axis(index), grid)]
    parts = []
    for number in group:
        try:
            grid = read_grid(files[number])
            lines = grid.cells[(grid.cells != "").any(axis=1)]
            if len(lines) != 1 or is_data(lines.iloc[0].tolist()):  # Else only a header.
                body = split_header(grid)[2]
                parts.append((body.set_axis(number * _LINES + body.index), grid))
        except ValueError as error:
            raise ValueError(f"{files[number].name}: {error}") from error
    return parts
