"""The checks of a cohort before a fit, in their order."""

import warnings
from collections.abc import Hashable, Mapping

import numpy as np

from pyg_imts.data import SensorRecord
from pyg_imts.io.names import listed
from pyg_imts.records.guards.copies import find_copies
from pyg_imts.records.guards.errors import ColumnError
from pyg_imts.records.guards.giveaways import giveaways
from pyg_imts.records.guards.serials import may_be_id, serial_columns
from pyg_imts.records.guards.traces import Trace, traces_of
from pyg_imts.records.tasks import Task
from pyg_imts.tables.record_encoder import RecordEncoder, static_columns
from pyg_imts.tables.stacked import StackedTable


def unwanted_serials(
    table: StackedTable, traces: Mapping[Hashable, Trace], kept: list[Hashable]
) -> list[Hashable]:
    """With a warning. A table that has no other readings keeps them."""
    serials = [name for name in serial_columns(traces) if name not in kept]
    if not serials or not traces.keys() - {*serials, *static_columns(table)}:
        return []
    warnings.warn(
        f"Serial numbers are no features, so the fit leaves out {listed(serials)}; "
        "if such a column holds measurements, name it in 'keep'",
        stacklevel=4,
    )
    return serials


def copies_among(
    records: SensorRecord, encoder: RecordEncoder, traces: Mapping[Hashable, Trace]
) -> np.ndarray:
    """A number for each record, which its copies share."""
    moves = [name in traces and not traces[name].is_steady for name in encoder.sensors.labels]
    is_id = np.array([name in traces and may_be_id(traces[name]) for name in encoder.variables])
    widths = [len(places) for places in encoder.variables.values()]
    return find_copies(records, np.array(moves), is_id.repeat(widths))


def reject_giveaways(
    table: StackedTable,
    traces: Mapping[Hashable, Trace],
    rows: np.ndarray | None,
    task: Task,
    copies: np.ndarray,
    groups: np.ndarray | None,
    kept: list[Hashable],
) -> None:
    """The `task` has a label for each record or, if given, for each of the table's `rows`."""
    y, owner = task.y.numpy(), np.arange(len(table)) if rows is None else table.owner[rows]
    # One labelled moment stands for each record, and a rare label is the likelier to be drawn.
    luck = np.random.default_rng(0).exponential(size=len(y)) / task.rarity().numpy()
    order = np.lexsort((luck, owner))
    drawn = order[np.diff(owner[order], prepend=-1) != 0]
    records = owner[drawn]
    if rows is not None and (np.diff(y)[np.diff(owner) == 0] != 0).any():
        until = np.full(len(table), -np.inf)
        until[records] = table.time[rows[drawn]]
        traces = traces_of(table, until)
    labels = np.zeros(len(table), y.dtype)
    labels[records] = y[drawn]
    distinct = records[np.unique(copies[records], return_index=True)[1]]
    found = [name for name in giveaways(traces, labels, distinct, groups) if name not in kept]
    if found:
        subject = "Column {} alone" if len(found) == 1 else "Each of the columns {} alone"
        raise ColumnError(
            f"{subject.format(listed(found))} all but gives the label away",
            found,
            "If it is known only with the outcome, or tells whose record it is, pass {ignore}. "
            "If it is known in time for a prediction, pass {keep}",
        )
