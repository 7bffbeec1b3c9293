"""Estimators for users' own tables, and their saved form."""

from pyg_imts.estimators.classifier import Classifier
from pyg_imts.estimators.imputer import Imputer
from pyg_imts.estimators.loading import load
from pyg_imts.estimators.stream import Stream

__all__ = ["Classifier", "Imputer", "Stream", "load"]
