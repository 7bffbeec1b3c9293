"""PyTorch Geometric for irregular multivariate time series."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyg_imts.loading import load
    from pyg_imts.records.classifier import Classifier
    from pyg_imts.records.regressor import Regressor
    from pyg_imts.series.forecaster import Forecaster
    from pyg_imts.series.imputer import Imputer

__version__ = "0.1.0"
__all__ = ["Classifier", "Forecaster", "Imputer", "Regressor", "load"]
_HOMES = {
    "Classifier": "records.classifier",
    "Forecaster": "series.forecaster",
    "Imputer": "series.imputer",
    "Regressor": "records.regressor",
    "load": "loading",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the layers need no estimator and `--help` no torch.
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
