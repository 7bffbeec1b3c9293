"""Columns that number the records or the rows, and so say only where they lay in a file."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from pyg_imts.io.names import COUNTER, RECORD_ID, word_set, words_of
from pyg_imts.io.roles import are_whole
from pyg_imts.records.guards.traces import Trace

_ID_WORDS = word_set("id mrn uid uuid key serial")
_NUMBER_WORDS = word_set("no nr num number")
_FEWEST, _NEARLY_ALL = 8, 0.95
_RECORDS_AN_ID = 5  # With more, it names something like a ward.
_MISSED_REPEATS = 8  # Measurements would be without them once in 3,000 times.


def serial_columns(traces: Mapping[Hashable, Trace]) -> list[Hashable]:
    return [
        name
        for name, trace in traces.items()
        if _numbers_records(trace, _is_named_so(name)) or _numbers_rows(trace) or _is_date(trace)
    ]


def may_be_id(trace: Trace) -> bool:
    """Whether each record has a whole number, or a text, of its own."""
    return trace.is_constant and are_whole(trace.values) and _are_distinct(trace.firsts)


def _is_named_so(label: Hashable) -> bool:
    name = " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
    *before, last = words_of(name) or ("",)
    is_numbered = last in _NUMBER_WORDS and RECORD_ID.fullmatch("".join(before))
    return bool(
        last in _ID_WORDS or is_numbered or RECORD_ID.fullmatch(name) or COUNTER.fullmatch(name)
    )


def _numbers_records(trace: Trace, is_named: bool) -> bool:
    if not (trace.is_constant and are_whole(trace.values)):
        return False
    values = trace.firsts
    if is_named:
        return len(pd.unique(values)) >= max(
            len(values) / _RECORDS_AN_ID, min(len(values), _FEWEST)
        )
    # Files that were joined may each have begun their count anew.
    if len(values) >= _FEWEST and _are_sorted(values):
        return True
    return _are_distinct(values) and (trace.is_text or _are_packed(values))


def _numbers_rows(trace: Trace) -> bool:
    """Through the whole file. A count that restarts in each record is only its time."""
    if trace.is_text or trace.is_constant or not are_whole(trace.values):
        return False
    if not (_are_distinct(trace.values[:1000]) and _are_distinct(trace.values)):
        return False
    return np.mean(np.abs(trace.steps[0]) == 1) > _NEARLY_ALL or _are_packed(trace.values)


def _is_date(trace: Trace) -> bool:
    """Whether it keeps pace with the time, from starts that follow the order of the records."""
    change, wait = trace.steps
    pace = change[wait > 0] / wait[wait > 0]
    if not (len(pace) and pace[0] and np.allclose(pace, pace[0], rtol=1e-2, atol=0)):
        return False
    return _are_distinct(trace.firsts) and _are_sorted(trace.firsts)


def _are_distinct(values: np.ndarray) -> bool:
    return len(pd.unique(values)) >= max(_NEARLY_ALL * len(values), _FEWEST)


def _are_sorted(values: np.ndarray) -> bool:
    """But for the few places at which one file was joined to another."""
    rises = np.mean(np.diff(values) > 0)
    return bool(max(rises, np.mean(np.diff(values) < 0)) > _NEARLY_ALL)


def _are_packed(values: np.ndarray) -> bool:
    """Whether whole numbers lie too close together to be all different by chance."""
    gaps = np.diff(np.sort(values))
    neighbors, repeats = np.count_nonzero(gaps == 1), np.count_nonzero(gaps == 0)
    # Among measurements, two are the same half as often as they differ by one.
    return bool(neighbors / 2 >= _MISSED_REPEATS + 10 * repeats or neighbors == len(gaps))
