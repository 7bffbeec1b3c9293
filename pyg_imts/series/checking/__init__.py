"""Finding the readings that a faulty sensor made."""

from pyg_imts.series.checking.checker import Checker, CheckerState, Findings
from pyg_imts.series.checking.flags import KINDS, NAMES, Flag, is_set_aside

__all__ = ["KINDS", "NAMES", "Checker", "CheckerState", "Findings", "Flag", "is_set_aside"]
