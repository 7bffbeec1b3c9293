"""PyTorch Geometric for irregular multivariate time series."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyg_imts.estimators import Classifier, Imputer, load

__version__ = "0.1.0"
__all__ = ["Classifier", "Imputer", "load"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the layers need no estimator and `--help` no torch.
    if name in __all__:
        return getattr(importlib.import_module("pyg_imts.estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
