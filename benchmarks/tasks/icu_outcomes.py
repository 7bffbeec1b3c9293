"""Length of stay, the risk of death by the hour, and sepsis by the hour.

Each tests on the stays that any of the five classification splits tests on, and trains on the rest.
Its `-dev` twin scores a third of that rest instead.
"""

import functools
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.methods.boosted_trees import LIGHTGBM, SummaryTable, fit_lightgbm
from benchmarks.protocols import SCORED, SUFFIXES, TEST, Study
from benchmarks.registry import pick
from benchmarks.tables import folder
from benchmarks.tasks.records import icu_parts
from pyg_imts import Classifier, Regressor
from pyg_imts.datasets import PhysioNet2012, PhysioNet2019
from pyg_imts.datasets.record_dataset import RecordDataset, read_members
from pyg_imts.metrics import class_scores, regression_scores

HOURS = (6, 12, 24, 48)
_STOPPING_SHARE = 0.15
_PEER_HOURS = 150_000


class Cohort(NamedTuple):
    """Long frames with the column `label`."""

    train: pd.DataFrame
    test: pd.DataFrame
    static: Sequence[str]


class Run(NamedTuple):
    seed: int
    max_time: float | None
    params: str
    """As JSON, so that a run can be the key of a cache."""

    def ours(self, estimator: type, static: Sequence[str], online: bool = False) -> Any:
        params = json.loads(self.params)
        named = {"random_state": self.seed, "online": online}
        return estimator("auto", static, "record", "time", self.max_time, params, **named)

    def peer(self, x: np.ndarray, y: np.ndarray, ids: Any, **settings: Any) -> Any:
        held = np.isin(ids, _some(np.unique(ids), _STOPPING_SHARE, self.seed))
        return fit_lightgbm(x, y, held, self.seed, LIGHTGBM | settings | json.loads(self.params))


@dataclass
class OutcomeStudy(Study):
    """A method gives its scores, and the `seconds` of its fit."""

    protocol: str
    methods: dict[str, Callable[[Run], dict[str, float]]]

    def evaluate(
        self, model: str, seed: int, max_time: float | None, params: dict[str, Any]
    ) -> dict[str, Any]:
        return pick(self.methods, model)(Run(seed, max_time, json.dumps(params)))


def _some(ids: Any, share: float, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(ids)[: round(share * len(ids))]


def _split(dataset: RecordDataset, frame: pd.DataFrame, part: int) -> Cohort:
    ids = pd.Index(frame["record"].unique())
    splits = pd.concat(icu_parts(dataset, ids, split)[0] for split in range(5))
    tested = splits.index[splits == "test"].unique()
    # The splits of PhysioNet 2019 lack its longest stays, of which an equal share is tested.
    share = len(tested) / splits.index.nunique()
    scored = np.union1d(tested, _some(ids.difference(splits.index), share, 0))
    if part != TEST:
        frame = frame[~frame["record"].isin(scored)]
        scored = _some(frame["record"].unique(), 1 / 3, 0)
    is_scored = frame["record"].isin(scored)
    return Cohort(frame[~is_scored], frame[is_scored], dataset.static_names)


def _inputs(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.drop(columns="label")


def _labels(frame: pd.DataFrame) -> pd.Series:
    return frame.groupby("record", sort=False)["label"].first()


def _timed(fit: Callable[..., Any], *arguments: Any) -> tuple[Any, dict[str, float]]:
    started = time.perf_counter()
    return fit(*arguments), {"seconds": round(time.perf_counter() - started, 2)}


def _stays(part: int, is_log: bool) -> Cohort:
    """Those of unknown length are left out."""
    dataset = PhysioNet2012(folder("physionet2012"))
    frame = dataset.to_frame()[0]
    outcomes = pd.concat(pd.read_csv(path, index_col=0) for path in dataset.raw_paths[3:])
    days = frame["record"].map(outcomes["Length_of_stay"]).astype(float)
    frame, days = frame[days > 0], days[days > 0]
    return _split(dataset, frame.assign(label=np.log(days) if is_log else days), part)


def _our_stay(part: int, is_log: bool, run: Run) -> dict[str, float]:
    train, test, static = _stays(part, is_log)
    regressor, seconds = _timed(run.ours(Regressor, static).fit, _inputs(train), _labels(train))
    y, (lower, upper) = _labels(test), regressor.intervals(_inputs(test))
    scores = regression_scores(regressor.predict(_inputs(test)).to_numpy(), y.to_numpy())
    ends = {"coverage": y.between(lower, upper).mean(), "width": (upper - lower).mean()}
    return seconds | scores | {name: float(value) for name, value in ends.items()}


def _peer_stay(part: int, is_log: bool, run: Run) -> dict[str, float]:
    train, test, static = _stays(part, is_log)
    table, y = SummaryTable(_inputs(train), static), _labels(train)
    model, seconds = _timed(
        lambda: run.peer(table.of_records(_inputs(train)), y.to_numpy(), y.index)
    )
    predicted = model.predict(table.of_records(_inputs(test)))
    return seconds | regression_scores(predicted, _labels(test).to_numpy())


def _deaths(part: int) -> Cohort:
    dataset = PhysioNet2012(folder("physionet2012"))
    frame, labels = dataset.to_frame()
    return _split(dataset, frame.assign(label=frame["record"].map(labels)), part)


@functools.lru_cache(1)
def _fitted_to_deaths(part: int, run: Run, hour: int | None) -> tuple[Any, dict[str, float]]:
    """To the stays up to one `hour`, or else online."""
    train, _, static = _deaths(part)
    train = train if hour is None else train[train["time"] <= hour]
    return _timed(run.ours(Classifier, static, hour is None).fit, _inputs(train), _labels(train))


def _death_by(part: int, hour: int, is_online: bool, run: Run) -> dict[str, float]:
    classifier, seconds = _fitted_to_deaths(part, run, None if is_online else hour)
    test = _deaths(part).test.query(f"time <= {hour}")
    found, y = classifier.predict_proba(_inputs(test)).to_numpy(), _labels(test).to_numpy()
    rates = {"risk": float(found[:, 1].mean()), "deaths": float(y.mean())}
    return seconds | class_scores(found, y) | rates


def _sepsis(part: int) -> Cohort:
    dataset = PhysioNet2019(folder("physionet2019"), cohort="all")
    files = (text for path in dataset.raw_paths for text in read_members(path, ".psv").values())
    labels = [line.endswith(b"1") for text in files for line in text.strip().splitlines()[1:]]
    return _split(dataset, dataset.to_frame()[0].assign(label=np.array(labels, int)), part)


def _our_sepsis(part: int, run: Run) -> dict[str, float]:
    train, test, static = _sepsis(part)
    fit = run.ours(Classifier, static, online=True).fit
    classifier, seconds = _timed(fit, _inputs(train), train["label"])
    found = classifier.predict_proba_over_time(_inputs(test)).to_numpy()
    return seconds | class_scores(found, test["label"].to_numpy())


def _peer_sepsis(part: int, run: Run) -> dict[str, float]:
    """It trains on all septic hours and a sample of the others, whose odds are then restored."""
    train, test, static = _sepsis(part)
    table, y = SummaryTable(_inputs(train), static, is_online=True), train["label"].to_numpy()
    share = min((_PEER_HOURS - y.sum()) / (y == 0).sum(), 1)
    rows = np.flatnonzero((y == 1) | (np.random.default_rng(run.seed).random(len(y)) < share))

    def fit() -> Any:
        x = np.concatenate(list(table.of_rows(_inputs(train), rows)))
        return run.peer(x, y[rows], train["record"].iloc[rows], min_child_samples=200)

    model, seconds = _timed(fit)
    pieces = table.of_rows(_inputs(test), np.arange(len(test)))
    odds = np.concatenate([model.predict_proba(x) for x in pieces]) * [1, share]
    return seconds | class_scores(odds / odds.sum(1, keepdims=True), test["label"].to_numpy())


def _studies(part: int) -> dict[str, Callable[[], Study]]:
    bound = functools.partial
    methods: dict[str, dict[str, Any]] = {
        **{
            name: {"auto": bound(_our_stay, part, log), "lightgbm": bound(_peer_stay, part, log)}
            for name, log in (("p12-log-stay", True), ("p12-stay", False))
        },
        **{
            f"p12-hour-{hour}": {
                "auto": bound(_death_by, part, hour, True),
                "refitted": bound(_death_by, part, hour, False),
            }
            for hour in HOURS
        },
        "p19-hourly": {"auto": bound(_our_sepsis, part), "lightgbm": bound(_peer_sepsis, part)},
    }
    protocol = f"the five splits' test stays held out, with static features, {SCORED[part]}"
    return {
        name + SUFFIXES[part]: bound(OutcomeStudy, protocol, own) for name, own in methods.items()
    }


TASKS = {name: study for part in SUFFIXES for name, study in _studies(part).items()}
METHODS = {"refitted": "the default classifier, fitted to the stays up to each hour"}
