"""How soon we reach the best peer's score on each data set."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from benchmarks.methods import naive, ours
from benchmarks.run import Job
from benchmarks.suite_tables import label, number

_OURS = ours.IMPUTERS.keys() | ours.CLASSIFIERS.keys()
_SHORT_SECONDS = 60


def time_to_match(runs: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Our quickest setting that is at least as good, on the peer's seeds; failing that, our best.

    A peer counts at the best moment of its training. The naive fills are no peers.
    """
    rows = []
    for dataset, own in pd.DataFrame(p for run in runs for p in _points(run)).groupby("dataset"):
        is_ours, is_naive = own["model"].isin(_OURS), own["model"].isin(naive.IMPUTERS)
        peers = own[~is_ours & ~is_naive]
        if peers.empty:
            continue
        peer = _means(peers).sort_values(["loss", "seconds"]).iloc[0]
        seeds = peers.loc[peers["setting"] == peer.name, "seed"]
        found = _means(own[is_ours & own["seed"].isin(seeds)])
        found = found[found["seeds"] == peer["seeds"]]
        if found.empty:
            continue
        matching = found[found["loss"] <= peer["loss"]]
        best = matching.nsmallest(1, "seconds") if len(matching) else found.nsmallest(1, "loss")
        ratio = f"{peer['seconds'] / best['seconds'].iloc[0]:.2f}" if len(matching) else "behind"
        metric = own["metric"].iloc[0]
        simple = number(own.loc[is_naive, "loss"].min(), metric) if is_naive.any() else ""
        rows.append([dataset, simple, *_cells(peer, metric), *_cells(best.iloc[0], metric), ratio])
    sides = ["Best peer", "Score", "Seconds", "Ours", "Score", "Seconds"]
    return pd.DataFrame(rows, columns=["Data", "Naive", *sides, "Times faster"])


def _points(run: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The run's end, and each moment at which it was scored on the way."""
    has_many_classes = run["dataset"].startswith(("uea", "awr", "pam-"))
    metric = "mae" if "mae" in run else "accuracy" if has_many_classes else "auroc"
    params = dict(run["params"])
    if run["model"] in _OURS and (run["max_time"] or _SHORT_SECONDS) < _SHORT_SECONDS:
        params["max_time"] = f"{run['max_time']:g}"
    setting = label(Job((), run["model"], params=params, tuned=run.get("tuned", False)))
    common = {name: run[name] for name in ("dataset", "model", "seed")} | {"metric": metric}
    loss = run[metric] if metric == "mae" else -run[metric]
    yield common | {"setting": setting, "loss": loss, "seconds": run["seconds"]}
    for moment, (seconds, error) in enumerate(run.get("curve", ()), 1):
        yield common | {"setting": f"{setting}, check {moment}", "loss": error, "seconds": seconds}


def _means(points: pd.DataFrame) -> pd.DataFrame:
    groups = points.groupby("setting")
    return groups[["loss", "seconds"]].mean().assign(seeds=groups["seed"].nunique())


def _cells(mean: pd.Series, metric: str) -> list[str]:
    return [mean.name, number(abs(mean["loss"]), metric), f"{mean['seconds']:.3g}"]
