"""Filling lines as they arrive, with a state that outlasts the process."""

import contextlib
import signal
import threading
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from pyg_imts.cli.options import STOPS, tell
from pyg_imts.cli.saved_model import load_as, precedent_of, spelled_as
from pyg_imts.cli.seen_rows import SeenRows
from pyg_imts.io.atomic import check_writable
from pyg_imts.io.stream import fill_lines
from pyg_imts.series.imputer import Imputer

_SECONDS_BETWEEN = 3.0


def stream_lines(
    model: Path,
    lines: Iterable[str],
    out: TextIO,
    reading: dict[str, Any],
    state: Path | None,
    repair: bool = False,
) -> None:
    """Print each of `lines` filled, but for rows that an earlier run with this `state` printed."""
    imputer = load_as(model, Imputer).set_params(repair=repair)
    if state is not None:
        check_writable(state)
    stream = imputer.stream(state if state is not None and state.exists() else None)
    seen, known = SeenRows(stream, state), imputer.validation_.index
    spelled: list[pd.Index] = []
    ongoing: dict[Hashable, str] = {}

    def update(row: pd.Series) -> pd.Series | None:
        if seen.has(row):
            return None
        spelled[:] = spelled or [spelled_as(row.index, known)]
        filled = stream.update(row.set_axis(spelled[0])).set_axis(row.index)
        seen.add(row)
        if imputer.has_checks_:
            tell(_new_faults(row, stream.flags.to_numpy(), ongoing))
        return filled

    turns = WholeLines()
    with turns.deferring_signals(), _saving(seen, turns.lock):
        for line in fill_lines(turns.of(lines), update, **reading, precedent=precedent_of(imputer)):
            print(line, end="", file=out, flush=True)


def _new_faults(row: pd.Series, flags: np.ndarray, ongoing: dict[Hashable, str]) -> list[str]:
    """A line for each fault that begins in this row. `ongoing` holds those not yet over."""
    lines = []
    if ongoing or flags.any():
        for label, reading, flag in zip(row.index, row, flags, strict=True):
            if pd.notna(reading) and flag != ongoing.pop(label, None) and flag:
                when = "" if row.name is None else f"{row.name}: "
                shown = repr(reading) if isinstance(reading, str) else f"{reading:g}"
                lines.append(f"{when}{label!r} is flagged at {shown} ({flag}).")
            ongoing |= {label: flag} if flag else {}
    return lines


class WholeLines:
    """Lets nothing come between taking in a row and printing it, so a state never runs ahead."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._is_busy = self._is_stopped = False

    def of(self, lines: Iterable[str]) -> Iterator[str]:
        """`lines`, with the `lock` held from giving one until the next is asked for."""
        for line in lines:
            self._is_busy = True
            with self.lock:
                yield line
            self._is_busy = False
            if self._is_stopped:
                raise KeyboardInterrupt

    @contextlib.contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """A second signal stops at once, as it must when the output is blocked."""

        def stop(*_: object) -> None:
            is_deferred, self._is_stopped = self._is_busy and not self._is_stopped, True
            if not is_deferred:
                raise KeyboardInterrupt

        ours = [each for each in STOPS if signal.getsignal(each) is signal.default_int_handler]
        ours = ours if threading.current_thread() is threading.main_thread() else []
        for each in ours:
            signal.signal(each, stop)
        try:
            yield
        finally:
            for each in ours:
                signal.signal(each, signal.default_int_handler)


@contextlib.contextmanager
def _saving(seen: SeenRows, lock: Any) -> Iterator[None]:
    """Saves every few seconds, even while no line comes, and at the end."""
    has_ended = threading.Event()

    def save_often() -> None:
        while not has_ended.wait(_SECONDS_BETWEEN):
            with lock, contextlib.suppress(OSError):  # The last attempt reports a lasting fault.
                if seen.is_unsaved and not has_ended.is_set():
                    seen.save()

    threading.Thread(target=save_often, daemon=True).start()
    try:
        yield
    finally:
        with lock:
            has_ended.set()
            seen.save()
