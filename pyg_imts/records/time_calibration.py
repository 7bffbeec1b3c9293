"""Making an online part's scores mean the same at every hour of a record."""

from dataclasses import dataclass

from torch import Tensor


@dataclass
class TimeCalibration:
    """Each part's scores get a gain and a shift that are linear between the times `knots`."""

    knots: Tensor
    gains: dict[str, Tensor]
    shifts: dict[str, Tensor]
