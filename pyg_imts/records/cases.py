"""A few records that span a model's results, with all that a picture of each needs."""

import copy
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyg_imts.data.times import as_time_index
from pyg_imts.records.classifier import Classifier
from pyg_imts.records.regressor import Regressor

_CANDIDATES = 300
_SHOWN = 4


class RecordCase(NamedTuple):
    name: str
    readings: pd.DataFrame
    labels: pd.Series
    """By time. A label of the whole record stands at its last."""
    subject: Any
    """The class whose probability the `result` is, or `None` for a regressor."""
    result: float
    curve: pd.Series | None
    """The result at each time, if the model is online."""
    effects: pd.Series
    """Of each variable, on the result."""


def cases_of(estimator: Classifier | Regressor, X: Any, y: Any) -> list[RecordCase]:
    """Four, from low results to high: two of each class, or one each of the first of several."""
    table = estimator._read_new(X)
    rows, labels = estimator._labelled(table, y)
    edges = table.owner[table.order].searchsorted(np.arange(len(table) + 1))
    owner = np.arange(len(table)) if rows is None else table.owner[rows]
    known = np.intersect1d(owner, table.owner)
    positions = known[:: len(known) // _CANDIDATES + 1]
    frames = [table.frame.iloc[table.order[edges[n] : edges[n + 1]]] for n in positions]
    frames = [frame.set_axis(as_time_index(frame.index)) for frame in frames]
    plain = copy.copy(estimator).set_params(record=None, time=None, sensor=None)

    def case(place: Any, subject: Any, result: float) -> RecordCase:
        frame, position = frames[place], positions[place]
        if rows is None:
            own = pd.Series(labels[[position]], frame.index[-1:])
        else:
            is_own = owner == position
            own = pd.Series(labels[is_own], as_time_index(table.frame.index[rows[is_own]]))
        if isinstance(plain, Classifier):
            effects = plain.explain([frame], subject)
            curve = plain.predict_proba_over_time([frame])[0][subject] if plain.online else None
        else:
            effects = plain.explain([frame])
            curve = plain.predict_over_time([frame])[0]["prediction"] if plain.online else None
        return RecordCase(
            str(table.ids[position]), frame, own, subject, result, curve, effects.iloc[0]
        )

    with warnings.catch_warnings(action="ignore"):  # Of what a single record lacks.
        if not isinstance(plain, Classifier):
            results = plain.predict(frames)
            return [case(n, None, results[n]) for n in _spanning(results, 0.05, 0.5, 0.9, 1)]
        results, classes = plain.predict_proba(frames), plain.classes_.tolist()
        if len(classes) == 2:
            results = results[:, classes.index(plain.positive_)]
            is_so = np.array([label == plain.positive_ for label in labels.tolist()])
            is_so = np.isin(positions, owner[is_so])
            places = [
                kind[n]
                for kind in map(np.flatnonzero, (~is_so, is_so))
                for n in _spanning(results[kind], 0.25, 0.9)
            ]
            return [case(n, plain.positive_, results[n]) for n in places]
        codes, firsts = np.unique(results.argmax(1), return_index=True)
        pairs = list(zip(firsts, codes, strict=True))[:_SHOWN]
        return [case(n, classes[code], results[n, code]) for n, code in pairs]


def _spanning(results: np.ndarray, *quantiles: float) -> np.ndarray:
    ranks = np.unique(np.multiply(quantiles, len(results) - 1).round().astype(int))
    return results.argsort()[ranks if len(results) else []]
