"""Using a saved model on a new file."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import pandas as pd

from pyg_imts.data.columns import fold
from pyg_imts.estimator import Estimator
from pyg_imts.io.options import Precedent


def load_as(path: str | Path, expected: type) -> Any:
    from pyg_imts.loading import load  # It knows every estimator, which a fit has no use for.

    estimator = load(path)
    if not isinstance(estimator, expected):
        found = type(estimator).__name__
        raise ValueError(
            f"{path} holds a saved {found}, and this needs a saved {expected.__name__}"
        )
    return estimator


def remember(estimator: Estimator[Any], precedent: Precedent) -> None:
    """Let `estimator` carry how its own file was read."""
    estimator.reading_ = {name: value for name, value in asdict(precedent).items() if value}


def precedent_of(estimator: Estimator[Any]) -> Precedent:
    model, saved = estimator.fitted_.table_model, getattr(estimator, "reading_", {})
    kept = {each.name: saved[each.name] for each in fields(Precedent) if each.name in saved}
    kept["columns"] = [*kept.get("columns", ()), *_file_names(model.given.labels)]
    kept["words"] = kept.get("words") or _file_names(model.vocabulary.columns)
    return Precedent(**kept, has_dates=model.timeline.kind == "dates")


def _file_names(labels: Any) -> list[str]:
    return list(
        dict.fromkeys(str(each[-1] if isinstance(each, tuple) else each) for each in labels)
    )


def spelled_as(names: pd.Index, known: pd.Index) -> pd.Index:
    """`names` in the `known` spelling, where they differ from it only in letter case or type."""

    def key(name: Any) -> Any:
        return tuple(map(key, name)) if isinstance(name, tuple) else fold(str(name))

    exact, usual = set(known), {key(name): name for name in known}
    spelled = pd.Index([n if n in exact else usual.get(key(n), n) for n in names])
    return (
        spelled.set_names(names.names) if spelled.is_unique and len(usual) == len(exact) else names
    )
