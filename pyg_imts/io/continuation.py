"""Rows that a table's files do not have yet, in those files' own layout and spelling."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pyg_imts.io.arrangement import Arrangement, Source
from pyg_imts.io.regrid import file_order, rebuilt_sheet
from pyg_imts.io.rows import ParsedRows
from pyg_imts.io.table import Table
from pyg_imts.io.times.spelling import TimeSpelling

_RECENT = 100


class Continuation(Table):
    """An empty table at the rows `index`, which are indexed as those of `table` are.

    Its files keep their headers, ids and constant columns, and have no other cell yet.
    """

    def __init__(self, table: Table, index: pd.Index) -> None:
        old = table._arrangement
        sources = [_continued(source, old.index, index) for source in old.sources]
        self._earlier = {
            id(new.rows): old.rows for new, old in zip(sources, old.sources, strict=True)
        }
        super().__init__(Arrangement(sources, index, old.is_aligned), None, table._worded)

    def _extent(self, rows: ParsedRows, name: str) -> np.ndarray:
        """The latest readings, so that a meter's small rises keep their digits."""
        readings = self._earlier[id(rows)].readings[name]
        ordered = readings[self._earlier[id(rows)].times.argsort()]
        return np.append(ordered[~np.isnan(ordered)][-_RECENT:], np.nan)


def _continued(source: Source, before: pd.Index, index: pd.Index) -> Source:
    def places(labels: pd.Index) -> dict[str, pd.Index | int]:
        record = labels.get_level_values(0) if labels.nlevels > 1 else 0
        return {"record": record, "time": labels.get_level_values(-1)}

    rows = source.rows
    old = pd.DataFrame({**places(before[source.row]), "owner": source.owner})
    new = pd.DataFrame({**places(index), "row": np.arange(len(index)), "origin": -1})
    new = new.merge(old[["record", "owner"]].drop_duplicates(), on="record")
    old["record"], records = old["record"].factorize()
    new["record"] = records.get_indexer(new["record"])
    new = new.iloc[file_order(old, new)].reset_index(drop=True)
    sheet = rebuilt_sheet(rows, old, new, TimeSpelling(rows) if rows.clock.parts else None, False)
    sheet = replace(sheet, asides=[aside for aside in rows.sheet.asides if aside.position == 0])
    empty = replace(
        rows,
        whole=sheet,
        kept=np.arange(len(new)),
        sheet=sheet,
        times=pd.Index(new["time"]),
        readings=dict.fromkeys(rows.readings, np.full(len(new), np.nan)),
    )
    return replace(source, rows=empty, row=new["row"].to_numpy(), owner=new["owner"].to_numpy())
