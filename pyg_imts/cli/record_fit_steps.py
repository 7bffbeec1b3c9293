"""Fitting a classifier or a regressor to files."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from pyg_imts import io
from pyg_imts.cli.record_columns import in_options, named
from pyg_imts.data.columns import fold
from pyg_imts.io.gaps import NaRule
from pyg_imts.io.labels import LabelFormat, Labels, labels_among
from pyg_imts.io.names import as_option, listed
from pyg_imts.io.record_reader import RecordTable
from pyg_imts.records import summary
from pyg_imts.records.classifier import Classifier
from pyg_imts.records.guards.labels import are_quantities
from pyg_imts.records.regressor import Regressor
from pyg_imts.training import distributed
from pyg_imts.training.checkpoint import keeping_checkpoints


class FitFiles(NamedTuple):
    source: Path
    labels: Path | None
    edges: Path | None
    save: Path
    report: Path | None


class Labelling(NamedTuple):
    """What the user says of the labels."""

    column: str | None
    group: str | None
    are_numbers: bool
    may_be_absent: bool


def fit_files(
    files: FitFiles, labelling: Labelling, reading: dict[str, Any], settings: dict[str, Any]
) -> list[str]:
    """Fit and save, and give a summary. Under `torchrun`, only the first process saves."""
    io.check_outputs(files[:3], [], [files.save, files.report, settings.get("checkpoint")])
    records, (labels, groups), na = _read(files, labelling, reading)
    frame, name = records.frame, labels.name or "label"
    static = [column for column in records.static if fold(column) != fold(name)]
    for option, found in (
        ("static", records.static),
        ("ignore", records.ignored),
        ("keep", [*frame, name]),
    ):
        for wanted in reading.get(option, ()):
            if not named([wanted], found):
                raise ValueError(
                    f"--{option}: no column is named {wanted!r}; there are {listed(frame)}"
                )
    keep = reading.get("keep", ())
    _check_labels(labels, labelling, bool(settings.get("online")), bool(named(keep, [name])))
    # The label among the readings would make the model look perfect and be useless.
    answers = named([labels.name or ""], frame)
    frame = frame.drop(columns=answers)
    is_labelled = frame.index.get_level_values(0).isin(labels.index.unique(0))
    unlabelled = frame.index[~is_labelled].unique(0)
    if len(unlabelled) and not labelling.may_be_absent:
        raise ValueError(
            f"Record {unlabelled[0]!r} has no label; to leave out the {len(unlabelled):,} that "
            "have none, pass --skip-unlabelled"
        )
    frame = frame[is_labelled] if len(unlabelled) else frame

    links = files.edges and io.read_edges(files.edges, frame.columns.drop(static))
    kind = Regressor if labelling.are_numbers else Classifier
    estimator = kind(static=static, keep=named(keep, frame), verbose=True, **settings)
    with keeping_checkpoints(), in_options():
        estimator.fit(frame, labels, groups=groups, edges=links)
        if distributed.rank():
            return []
        ignore = answers + records.text_columns + records.ignored
        estimator.reading_ = {
            name: reading[name] for name in ("record", "sensor") if name in reading
        }
        estimator.reading_ |= {"na": na, "time": records.time, "ignore": ignore}
        estimator.save(files.save)

    time, texts = records.time, records.text_columns
    ignored = [column for column in records.ignored if column != labels.name]
    lines = [
        f"Read {len(frame.index.unique(0)):,} records, in {len(frame):,} rows of "
        f"{frame.shape[1]:,} columns.",
        f"Time: {listed(time)}." if time else "No time column (--time), so rows are even steps.",
        *[f"Left out {len(unlabelled):,} records with no label."] * bool(len(unlabelled)),
        *[f"Left out: {listed(ignored)}."] * bool(ignored),
        *[f"Text, so not used without --static: {listed(texts)}."] * bool(texts),
        *[f"Named like the label, so not used: {listed(answers)}."] * bool(answers),
        _describe(labels[labels.index.isin(frame.index.unique(0), level=0)], labelling),
    ]
    if files.report:
        from pyg_imts.report.record_page import write_records_report

        with warnings.catch_warnings(action="ignore"):  # The fit has given them.
            title = f"Predicting {name} from {files.source.resolve().name}"
            unit = "s" if records.clock.is_clock else None
            write_records_report(estimator, frame, labels, files.report, title, lines, unit)
    return lines + summary.of_fit(estimator)


def _read(
    files: FitFiles, labelling: Labelling, reading: dict[str, Any]
) -> tuple[RecordTable, Labels, list[str]]:
    """The records, their labels, and the `--na` options that are not the labels' own."""
    column, group = labelling.column, labelling.group
    if not (files.labels or column):
        raise ValueError("Pass --labels FILE, or name the records' column of labels with --label")
    form = LabelFormat(labelling.are_numbers, reading.get("na", ()), reading.get("decimal"))
    na = [option for option in form.na if not NaRule.parse(option, [column or ""]).column]
    ignore = [*reading.get("ignore", ()), *filter(None, () if files.labels else (column, group))]
    skip = list(filter(None, [files.labels, files.edges]))
    reading = reading | {"na": na, "ignore": ignore, "skip": skip}
    records = io.read_records(files.source, **reading)
    if files.labels is None:
        return records, labels_among(records, str(column), group, form), na
    ids = records.frame.index.unique(0)
    return records, io.read_labels(files.labels, ids, column, group, form, records), na


def _check_labels(labels: pd.Series, labelling: Labelling, is_online: bool, is_kept: bool) -> None:
    name = labels.name or "label"
    if labels.empty:
        raise ValueError(f"No record has a label in {name!r}")
    if labels.index.nlevels > 1 and not is_online:
        changes = labels.groupby(level=0).nunique()
        raise ValueError(
            f"The label changes within record {changes.idxmax()!r}; "
            "to learn from a label for each time, pass --online"
        )
    if labelling.are_numbers or is_kept:
        return
    codes, classes = labels.factorize()
    numbers = pd.to_numeric(classes.str.replace(",", "."), errors="coerce").to_numpy()[codes]
    if pd.notna(numbers).mean() > 0.9 and are_quantities(numbers[pd.notna(numbers)]):
        raise ValueError(
            f"The labels are {len(classes):,} different numbers, as measurements are; use "
            f"`pyg-imts regress` or, if they are classes, pass {as_option('--keep', str(name))}"
        )


def _describe(labels: pd.Series, labelling: Labelling) -> str:
    if labelling.are_numbers:
        low, median, high = labels.quantile([0, 0.5, 1])
        return f"The labels run from {low:.4g} to {high:.4g}, and their median is {median:.4g}."
    counts, what = labels.value_counts(), "times" if labels.index.nlevels > 1 else "records"
    return f"{len(counts)} classes, with {counts.min():,} to {counts.max():,} {what} each."
