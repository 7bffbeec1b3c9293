"""Giving a saved classifier's or regressor's results for the records in files."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from pyg_imts import io
from pyg_imts.cli.record_columns import in_options, named
from pyg_imts.cli.saved_model import load_as, spelled_as
from pyg_imts.io.names import listed
from pyg_imts.io.options import Precedent
from pyg_imts.io.record_reader import RecordTable
from pyg_imts.records import summary
from pyg_imts.records.classifier import Classifier
from pyg_imts.records.regressor import Regressor


class PredictFiles(NamedTuple):
    model: Path
    source: Path
    output: Path
    explanation: Path | None


def classify_file(
    files: PredictFiles,
    reading: dict[str, Any],
    over_time: bool,
    threshold: float | None,
    positive: str | None,
) -> list[str]:
    """Write each record's id, label and probabilities, and give a summary."""
    classifier: Classifier = _load(files, Classifier, over_time)
    classes, label = classifier.classes_.tolist(), None
    if positive is not None:
        if not (found := named([positive], classes)):
            raise ValueError(f"--positive: the classes are {listed(classes, 20)}, not {positive!r}")
        label = found[0]
    elif threshold is not None and len(classes) > 2:
        raise ValueError(f"--threshold needs --positive, one of {listed(classes, 20)}")
    records, lines = _read(files.source, classifier, reading)
    with in_options():
        answer = classifier.predict_proba_over_time if over_time else classifier.predict_proba
        probabilities = answer(records.frame)
        result = probabilities.round(6).add_prefix("p_")
        result.insert(0, "prediction", classifier.decide(probabilities, threshold, label))
        effects = classifier.explain(records.frame, label).round(6) if files.explanation else None
    _write(result, effects, records, files)
    lines.insert(0, f"Classified {_counted(result)}.")
    if threshold is not None:
        label = classifier.positive_ if label is None else label
        flagged = result[result["prediction"] == label]
        lines.append(f"The probability of {label!r} reaches {threshold:g} in {_counted(flagged)}.")
        if classifier.fitted_.tally:
            lines.append(summary.at_threshold(classifier, threshold, label))
    return lines


def regress_file(
    files: PredictFiles, reading: dict[str, Any], over_time: bool, coverage: float
) -> list[str]:
    """Write each record's id, prediction and interval, and give a summary."""
    regressor: Regressor = _load(files, Regressor, over_time)
    records, lines = _read(files.source, regressor, reading)
    with in_options():
        if over_time:
            result = regressor.predict_over_time(records.frame)
        else:
            ends = regressor.intervals(records.frame, coverage)
            result = pd.concat([regressor.predict(records.frame), *ends], axis=1)
            lines.append(f"The intervals hold about {100 * coverage:g}% of the true values.")
        effects = regressor.explain(records.frame) if files.explanation else None
    _write(result, effects, records, files)
    return [f"Predicted {_counted(result)}.", *lines]


def _load(files: PredictFiles, kind: type, over_time: bool) -> Any:
    io.check_outputs(files[:2], files[2:], [])
    for output in filter(None, files[2:]):
        if files.source.is_dir() and output.resolve().parent == files.source.resolve():
            raise ValueError(f"{output} would lie among the records; write it to another folder")
    estimator = load_as(files.model, kind)
    if over_time and not estimator.online:
        raise ValueError(
            f"{files.model} learned from whole records, so it would misjudge their beginnings; "
            "for --over-time, fit it with --online"
        )
    return estimator


def _read(
    source: Path, estimator: Classifier | Regressor, reading: dict[str, Any]
) -> tuple[RecordTable, list[str]]:
    """The records, read as the fit's were, and what to say of them. `estimator` is set for them."""
    encoder = estimator.fitted_.encoder
    time = estimator.time and [estimator.time]
    columns = {"record": estimator.record, "time": time, "sensor": estimator.sensor}
    saved, known = dict(estimator.reading_), pd.Index(list(encoder.variables))
    precedent = Precedent(
        na=saved.pop("na", ()),
        columns=list(map(str, encoder.sensors.labels)),
        has_dates=encoder.kind == "dates",
    )
    ignore = [*saved.get("ignore", ()), *map(str, encoder.ignored), *reading.get("ignore", ())]
    keep = named([*estimator.keep, *reading.get("keep", ())], known)
    reading = {name: value for name, value in columns.items() if value} | saved | reading
    reading |= {"ignore": ignore, "keep": list(map(str, known))}
    static = list(map(str, encoder.static))
    records = io.read_records(source, **reading, static=static, precedent=precedent)
    for name in set(spelled_as(pd.Index(records.text_columns), known)) & set(known):
        raise ValueError(f"{source}: column {name!r} holds text, and held readings in fit")
    frame = records.frame.set_axis(spelled_as(records.frame.columns, known), axis=1)
    frame = frame.rename_axis([frame.index.names[0], " ".join(records.time) or "row"])
    estimator.set_params(record=None, time=None, sensor=None, keep=keep)
    absent = known.difference(frame.columns, sort=False)
    lines = [f"Absent, so taken as missing: {listed(absent)}."] * bool(len(absent))
    return records._replace(frame=frame), lines


def _write(
    result: pd.DataFrame, effects: pd.DataFrame | None, records: RecordTable, files: PredictFiles
) -> None:
    if result.index.nlevels > 1 and records.clock.is_clock:  # As in the file, not as seconds.
        spelled = records.sheet.cells(records.time[0]).groupby(
            records.index.get_level_values(1).to_numpy()
        )
        result = result.rename(spelled.first().to_dict(), level=1)
    for table, path in ((result, files.output), (effects, files.explanation)):
        if table is not None and path is not None:
            io.write_frame(table.reset_index(allow_duplicates=True), path)


def _counted(result: pd.DataFrame) -> str:
    count = len(result.index.unique(0))
    records = f"{count:,} record{'s' * (count != 1)}"
    return records if result.index.nlevels == 1 else f"{records}, at {len(result):,} times"
