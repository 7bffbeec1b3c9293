"""Every method, as a function from a run's settings to an object with `fit` and `transform`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.methods.mice import Mice
from benchmarks.methods.naive import Naive
from benchmarks.methods.pypots_peers import PyPotsPeer
from pyg_imts import Imputer


def _ours(
    model: str, causal: bool, seed: int, max_time: float | None, params: dict[str, Any]
) -> Imputer:
    return Imputer(model, causal, max_time, params, random_state=seed)


METHODS: dict[str, Callable[[int, float | None, dict[str, Any]], Any]] = {
    "mean": lambda *_: Naive("mean"),
    "last": lambda *_: Naive("last"),
    "linear": lambda *_: Naive("linear"),
    "mice": lambda seed, *_: Mice(seed),
    "brits": partial(PyPotsPeer, "BRITS"),
    "saits": partial(PyPotsPeer, "SAITS"),
    **{model: partial(_ours, model, False) for model in ("auto", "gaussian", "dynimts", "sad")},
    **{f"{model}-causal": partial(_ours, model, True) for model in ("auto", "gaussian")},
}
