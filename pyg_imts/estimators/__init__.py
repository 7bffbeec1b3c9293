"""Estimators for users' own tables, and their saved form."""

from pyg_imts.estimators.imputer import Imputer, load
from pyg_imts.estimators.stream import Stream

__all__ = ["Imputer", "Stream", "load"]
