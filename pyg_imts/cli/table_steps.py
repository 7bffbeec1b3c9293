"""Reading a table's files for an estimator of series, to fit it or as a saved one was fitted."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pyg_imts import io
from pyg_imts.cli.saved_model import precedent_of
from pyg_imts.data.columns import fold
from pyg_imts.io.options import ReadOptions
from pyg_imts.io.output import Outputs, check_outputs
from pyg_imts.io.reader import list_files, read_files
from pyg_imts.io.table import Table
from pyg_imts.tables.stacked import StackedTable
from pyg_imts.tables.vocabulary import Vocabulary

_NAMING = ("angles", "counters", "amounts", "categories", "covariates", "trusted")
"""The settings that list columns."""
GRID = {"insert_rows", "resample"}
"""The options of reading that change the rows."""


def checked_files(
    source: Path | Sequence[Path],
    outputs: Outputs,
    settings: dict[str, Any],
    positions: Path | None,
    edges: Path | None,
    saved: Path | None,
) -> list[Path]:
    """The files to read, once it is sure that the outputs can be written and replace none."""
    given = [*settings, *["positions"] * bool(positions), *["edges"] * bool(edges)]
    if saved is not None and given:
        raise ValueError(f"A loaded model keeps its own settings; leave out {', '.join(given)}")
    files = list_files(source, skip=list(filter(None, (positions, edges))))
    is_several = len(files) > 1 or files != ([source] if isinstance(source, Path) else [*source])
    others = [outputs.model, outputs.report, settings.get("checkpoint")]
    check_outputs([*files, positions, edges, saved], outputs[:3], others, files * is_several)
    return files


def read_to_fit(files: list[Path], reading: dict[str, Any], settings: dict[str, Any]) -> Table:
    lists = [*_lists_of_columns(settings).values(), settings.get("bounds", ())]
    named = [name for names in lists for name in names if isinstance(name, str)]
    table = _read(files, reading, settings.get("angles", "auto"), named=named)
    return _with_states(table, settings)


def read_as_fitted(files: list[Path], reading: dict[str, Any], estimator: Any) -> Table:
    precedent, kinds = precedent_of(estimator), estimator.kinds_
    table = _read(files, reading, kinds.index[kinds == "angle"].tolist(), precedent=precedent)
    return table.with_words(precedent.words)


def read_graph(table: Table, positions: Path | None, edges: Path | None) -> dict[str, Any]:
    """The arguments of `fit`."""
    return {
        "positions": None if positions is None else io.read_positions(positions),
        "edges": edges and io.read_edges(edges, table.frame.columns.unique(0)),
    }


def _read(files: list[Path], reading: dict[str, Any], angles: Any, **more: Any) -> Table:
    options = ReadOptions.of(**{name: reading[name] for name in reading.keys() - GRID}, **more)
    grid = {name: reading[name] for name in reading.keys() & GRID}
    return read_files(files, options, **grid, angles=angles)


def _with_states(table: Table, settings: dict[str, Any]) -> Table:
    """With the text that a model can learn among the readings. The rest passes through."""
    named = {fold(name) for key in ("angles", "categories") for name in settings.get(key, ())}
    names = [*table.states, *(name for name in table.text_columns if fold(name) in named)]
    if not names:
        return table
    trial = table.with_words(names)
    kinds = {"categories": "auto", "angles": "auto"} | resolved(settings, trial)
    fit = partial(Vocabulary.fit, categories=kinds["categories"], angles=kinds["angles"])
    known = StackedTable(trial.frame, words=fit).vocabulary.columns
    return table.with_words(name for name in names if trial.columns_named([name])[0] in known)


def _lists_of_columns(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: settings[key] for key in _NAMING if settings.get(key, True) is not True}


def resolved(settings: dict[str, Any], table: Table) -> dict[str, Any]:
    """`settings` with the names that a user typed as the table's own labels."""
    lists = {key: table.columns_named(names) for key, names in _lists_of_columns(settings).items()}
    if "bounds" not in settings:
        return settings | lists
    named = settings["bounds"].items()
    bounds = {
        c: pair for name, pair in named for c in (table.columns_named([name]) if name else [None])
    }
    return settings | lists | {"bounds": bounds}
