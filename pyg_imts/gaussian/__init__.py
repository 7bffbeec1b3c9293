"""The sparse Gaussian graph model: its fit, its smoother and its causal filter."""

from pyg_imts.gaussian.filter import Filter, FilterState
from pyg_imts.gaussian.model import GaussianGraphModel
from pyg_imts.gaussian.regression import GaussianSettings
from pyg_imts.gaussian.selection import fit_gaussian
from pyg_imts.gaussian.smoother import Smoother

__all__ = [
    "Filter",
    "FilterState",
    "GaussianGraphModel",
    "GaussianSettings",
    "Smoother",
    "fit_gaussian",
]
