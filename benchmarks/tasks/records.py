"""The classification protocols. A run's seed picks one of their splits."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.protocols import Classification, Labelled
from benchmarks.tables import folder
from pyg_imts.datasets import PAMAP2, UEA, PhysioNet2012, PhysioNet2019
from pyg_imts.datasets.record_dataset import RecordDataset

RATES = (10, 20, 30, 40, 50)
_ICU: dict[str, Callable[[], RecordDataset]] = {
    "p12-death": lambda: PhysioNet2012(folder("physionet2012")),
    "p12-short-stay": lambda: PhysioNet2012(folder("physionet2012"), label="short_stay"),
    "p19": lambda: PhysioNet2019(folder("physionet2019")),
}
_MOTION: dict[str, Callable[[], RecordDataset]] = {
    "awr": lambda: UEA(folder("uea"), "ArticularyWordRecognition"),
    "pam": lambda: PAMAP2(folder("pamap2")),
}


def _records(dataset: RecordDataset, static: bool = False, hidden: float = 0.0) -> Labelled:
    frame, labels = dataset.to_frame()
    sensors = list(dataset.sensors)
    if hidden:
        gaps = np.random.default_rng(0).random((len(frame), len(sensors))) < hidden
        frame[sensors] = frame[sensors].mask(gaps)
    codes = pd.Series(pd.Index(dataset.classes).get_indexer(labels), labels.index)
    return Labelled(frame if static else frame.drop(columns=list(dataset.static_names)), codes)


def _seeded_parts(ids: pd.Index, validation: float, test: float, split: int) -> pd.Series:
    parts = pd.Series("train", np.random.default_rng(split).permutation(ids))
    parts.iloc[: round((test + validation) * len(ids))] = "val"
    parts.iloc[: round(test * len(ids))] = "test"
    return parts


def _task(protocol: str, records: Labelled, parts: pd.Series) -> Classification:
    ids = parts.index
    train, test = records.only(ids[parts != "test"]), records.only(ids[parts == "test"])
    return Classification(protocol, train, ids[parts == "val"], test)


def icu_parts(dataset: RecordDataset, ids: pd.Index, split: int) -> tuple[pd.Series, str]:
    """The part that each record has in one of five splits, and whose splits they are."""
    try:
        splits = pd.read_csv(f"{dataset.root}/raindrop_splits.csv", index_col=0, dtype=str)
    except FileNotFoundError:
        return _seeded_parts(ids, 0.1, 0.1, split), "seeded"
    parts = splits[f"split{split % 5 + 1}"]
    return parts.set_axis(parts.index.str.lstrip("p").astype(int)), "Raindrop's"


def raindrop(name: str, static: bool, split: int = 0) -> Classification:
    dataset = _ICU[name]()
    records = _records(dataset, static)
    parts, origin = icu_parts(dataset, records.labels.index, split)
    inputs = "with static features" if static else "series only"
    task = _task(f"{origin} 80/10/10 splits, {inputs}", records, parts)
    task.static = dataset.static_names if static else ()
    return task


def dynimts_paper(name: str, hidden: float, split: int = 0) -> Classification:
    records = _records((_ICU | _MOTION)[name](), hidden=hidden)
    parts = _seeded_parts(records.labels.index, 0.2, 0.1, split)
    return _task(f"seeded 70/20/10 splits, series only, {hidden:.0%} hidden", records, parts)


def uea(name: str, split: int = 0) -> Classification:
    records = _records(UEA(folder("uea"), name), hidden=0.5)
    parts = pd.Series("test", records.labels.index)
    training = parts.index[: len(UEA(folder("uea"), name, "train"))]
    parts.update(_seeded_parts(training, 0.2, 0.0, split))
    return _task("the archive's split, 50% hidden", records, parts)


TASKS = {
    **{name: partial(raindrop, name, False) for name in _ICU},
    **{f"{name}-static": partial(raindrop, name, True) for name in _ICU},
    **{f"{name}-paper": partial(dynimts_paper, name, 0.0) for name in ("p12-short-stay", "p19")},
    **{f"{n}-{rate}": partial(dynimts_paper, n, rate / 100) for n in _MOTION for rate in RATES},
    **{
        f"uea-{name}": partial(uea, name)
        for name in ("ArticularyWordRecognition", "BasicMotions", "JapaneseVowels")
    },
}
