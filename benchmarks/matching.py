"""How soon we reach the best peer's score on each data set."""

import pandas as pd

from benchmarks.methods import naive, ours
from benchmarks.suite_tables import number

_OURS = ours.IMPUTERS.keys() | ours.CLASSIFIERS.keys()


def time_to_match(runs: pd.DataFrame) -> pd.DataFrame:
    """Our quickest setting that is at least as good, on the peer's seeds; failing that, our best.

    The naive fills are no peers.
    """
    runs = runs[~runs["model"].isin(naive.IMPUTERS)]
    runs = runs.assign(setting=[_setting(run) for run in runs.itertuples()])
    rows = []
    for dataset, own in runs.groupby("dataset"):
        is_ours = own["model"].isin(_OURS)
        if is_ours.all() or not is_ours.any():
            continue
        many_classes = dataset.startswith(("uea", "awr", "pam-"))
        metric = "mae" if own["mae"].notna().any() else "accuracy" if many_classes else "auroc"
        own = own.assign(loss=own[metric] * (1 if metric == "mae" else -1))
        peer = _means(own[~is_ours], metric).sort_values(["loss", "seconds"]).iloc[0]
        seeds = own.loc[own["setting"] == peer.name, "seed"]
        found = _means(own[is_ours & own["seed"].isin(seeds)], metric)
        found = found[found["seeds"] == len(seeds)]
        matching = found[found["loss"] <= peer["loss"]]
        best = matching.nsmallest(1, "seconds") if len(matching) else found.nsmallest(1, "loss")
        ratio = f"{peer['seconds'] / best['seconds'].iloc[0]:.2f}" if len(matching) else "behind"
        rows.append([dataset, *_cells(peer, metric), *_cells(best.iloc[0], metric), ratio])
    columns = ["Data", "Best peer", "Score", "Seconds", "Ours", "Score", "Seconds", "Times faster"]
    return pd.DataFrame(rows, columns=columns)


def _setting(run: pd.Series) -> str:
    changes = dict(run.params)
    if run.model in _OURS and run.max_time < 60:
        changes["max_time"] = f"{run.max_time:g}"
    return " ".join([run.model, *(f"{k}={v}" for k, v in changes.items())]) + " (tuned)" * (
        run.tuned is True
    )


def _means(runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    groups = runs.groupby("setting")
    return groups[[metric, "loss", "seconds"]].mean().assign(seeds=groups["seed"].nunique())


def _cells(run: pd.Series, metric: str) -> list[str]:
    return [run.name, number(run[metric], metric), f"{run['seconds']:.3g}"]
