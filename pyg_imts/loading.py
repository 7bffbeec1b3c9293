"""Opening a saved estimator of any kind."""

from pathlib import Path
from typing import Any

from pyg_imts.estimator import Estimator
from pyg_imts.records.classifier import Classifier
from pyg_imts.records.regressor import Regressor
from pyg_imts.saving.schema import opened
from pyg_imts.series.forecaster import Forecaster
from pyg_imts.series.imputer import Imputer
from pyg_imts.training.devices import own_torch_modes

_KINDS: dict[str, type[Estimator[Any]]] = {
    each._kind: each for each in (Imputer, Forecaster, Classifier, Regressor)
}


@own_torch_modes()
def load(path: str | Path, model: type | None = None) -> Any:
    """Open the estimator that its `save` wrote.

    A file never names code to import, so one that holds your own module needs its class as `model`.
    """
    with opened(path, *_KINDS) as (kind, tree):
        name = tree["users_model"]
        if name is None or model is not None:
            return _KINDS[kind]._restore(tree, model if name else None)
    raise ValueError(f"{path} holds the weights of a {name}; open it with load(path, model={name})")
