"""Filling a long record block by block, in bounded memory, be it in a frame or in a file."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch

from pyg_imts.data.gaps import Reading
from pyg_imts.gaussian.scales import landmarks
from pyg_imts.series.fill import Beyond, Fill
from pyg_imts.series.table_model import TableModel
from pyg_imts.tables.timed_rows import TimedRows

_BLOCK_CELLS, _MIN_BLOCK_ROWS = 2_000_000, 2048
_MARGIN = 256
_ALL = slice(None)
_NO_READING = np.array([[0], [-np.inf]])


def block_rows(model: TableModel) -> int:
    return max(_BLOCK_CELLS // len(model.columns.labels), _MIN_BLOCK_ROWS)


def fill_records(model: TableModel, rows: TimedRows) -> Iterator[tuple[Fill, slice]]:
    """Fills in order, each with its rows that count. No record's blocks depend on another."""
    for part, is_long in _batches(rows, block_rows(model)):
        if is_long:
            yield from fill_record(model, [part].__iter__)
        else:
            yield model.run(part)[0], _ALL


def check_records(
    model: TableModel, rows: TimedRows, scored: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """The flags and any scores, from the same blocks as the fills."""
    size, found = block_rows(model), []
    for part, is_long in _batches(rows, size):
        checks = None
        for window, kept in _windows([part], size, model.causal) if is_long else [(part, _ALL)]:
            findings = model.check(window, checks, scored)
            found.append([each[kept] for each in findings[: 1 + scored]])  # type: ignore[index]
            checks = findings.state if model.causal else None
    flags, *scores = map(np.concatenate, zip(*found, strict=True))
    return flags, scores[0] if scored else None


def _batches(rows: TimedRows, size: int) -> Iterator[tuple[TimedRows, bool]]:
    """Short records together, and each long one alone."""
    bounds = np.append(np.flatnonzero(rows.is_first), len(rows.values))
    is_long = np.diff(bounds) > size
    opens = np.append(True, is_long[1:] | is_long[:-1] | (np.diff(bounds[:-1] // size) > 0))
    starts = np.append(bounds[:-1][opens], bounds[-1])
    for start, stop, alone in zip(starts, starts[1:], is_long[opens], strict=False):
        yield rows.cut(slice(start, stop)), alone


def fill_record(
    model: TableModel, chunks: Callable[[], Iterable[TimedRows]]
) -> Iterator[tuple[Fill, slice]]:
    """For one record, which `chunks` gives in any portions: once if causal, otherwise twice."""
    size = block_rows(model)
    if model.causal:
        state = None
        for block in _in_blocks(chunks(), size):
            fill, state = model.run(block, state)
            yield fill, _ALL
        return

    beyond = _beyond_each(model, _in_blocks(chunks(), size))
    windows = _windows(chunks(), size, False)
    for outside in beyond:
        if (found := next(windows, None)) is None:
            raise ValueError("The file changed while it was being read")
        window, kept = found
        fill = model.run(window, beyond=outside)[0]
        seams = tuple(row for row in (kept.start, kept.stop) if 0 < row < len(window.values))
        yield fill._replace(cells=fill.cells._replace(seams=seams)), kept


def _windows(
    chunks: Iterable[TimedRows], size: int, causal: bool
) -> Iterator[tuple[TimedRows, slice]]:
    """Each block, between margins from its neighbours unless `causal`, and where it lies."""
    if causal:
        yield from ((block, _ALL) for block in _in_blocks(chunks, size))
        return
    behind: list[TimedRows] = []
    blocks = _in_blocks(chunks, size)
    following = next(blocks, None)
    while following is not None:
        block, following = following, next(blocks, None)
        ahead = [] if following is None else [following.cut(slice(_MARGIN))]
        window = TimedRows.join([*behind, block, *ahead])
        window.is_first[0], start = True, _MARGIN * len(behind)
        yield window, slice(start, start + len(block.values))
        behind = [block.cut(slice(-_MARGIN, None))]


def _in_blocks(chunks: Iterable[TimedRows], size: int) -> Iterator[TimedRows]:
    waiting: list[TimedRows] = []
    for chunk in chunks:
        waiting.append(chunk)
        if sum(len(each.values) for each in waiting) >= size:
            rows = TimedRows.join(waiting) if len(waiting) > 1 else chunk
            whole = len(rows.values) // size * size
            yield from (rows.cut(slice(start, start + size)) for start in range(0, whole, size))
            waiting = [rows.cut(slice(whole, None))]
    if any(len(each.values) for each in waiting):
        yield TimedRows.join(waiting)


def _beyond_each(model: TableModel, blocks: Iterable[TimedRows]) -> list[Beyond]:
    """A gap may be longer than any margin, so find each column's readings outside each block."""
    firsts: list[np.ndarray] = []
    lasts: list[np.ndarray] = []
    ends, heads, tails = [], [], []
    for block in blocks:
        values, time = model.usable(block)[0].values, block.clocks[:, 0] / model.timeline.step
        usable = ~(np.isnan(values) | model.fences.outside(values))
        for found, row in ((firsts, usable.argmax(0)), (lasts, -1 - usable[::-1].argmax(0))):
            value = values[row, np.arange(len(row))]
            found.append(np.where(usable.any(0), np.stack([value, time[row]]), _NO_READING))
        ends += [time[0], time[-1]]
        # A block's margin is part of its neighbour's window, so the landmarks lie behind it.
        encoded = block._replace(values=values)
        heads.append(
            [
                _landmarks(model, part, time[0])
                for part in (encoded, encoded.cut(slice(_MARGIN, None)))
            ]
        )
        tails.append(
            [_landmarks(model, part, time[-1]) for part in (encoded, encoded.cut(slice(-_MARGIN)))]
        )

    def nearest(readings: list[np.ndarray]) -> list[Reading]:
        none = np.tile(_NO_READING, readings[0].shape[1])
        carried = itertools.accumulate(
            readings[:-1], lambda a, b: np.where(b[1] > -np.inf, b, a), initial=none
        )
        return [Reading(*torch.from_numpy(each).unsqueeze(-1)) for each in carried]

    def behind(marks: list[list[TimedRows]], edges: list[float]) -> Iterator[TimedRows]:
        """For each block, the landmarks of all those that come before it in `marks`."""
        far = marks[0][0].cut(slice(0))
        yield far
        for (whole, without_margin), edge in zip(marks[:-1], edges, strict=False):
            yield _landmarks(model, TimedRows.join([far, without_margin]), edge)
            far = _landmarks(model, TimedRows.join([far, whole]), edge)

    around = zip(
        behind(tails, ends[1::2]), list(behind(heads[::-1], ends[-2::-2]))[::-1], strict=True
    )
    sides = zip(nearest(lasts), nearest(firsts[::-1])[::-1], around, strict=True)
    return [Beyond(earlier, later, ends[0], ends[-1], marks) for earlier, later, marks in sides]


def _landmarks(model: TableModel, rows: TimedRows, origin: float) -> TimedRows:
    if model.prior is None:
        return rows.cut(np.arange(0))
    time = rows.clocks[:, 0] / model.timeline.step
    kept = landmarks(rows.values, time, origin)
    return rows.cut(kept[time[kept].argsort(kind="stable")])
