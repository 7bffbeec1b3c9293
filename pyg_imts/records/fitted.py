"""All that a fit to records leaves behind."""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from pyg_imts.records.blend import Blend
from pyg_imts.records.ensemble import Ensemble
from pyg_imts.records.guards.ranges import Ranges
from pyg_imts.records.tallies import ClassCounts, TargetBands
from pyg_imts.tables.record_encoder import RecordEncoder

OutcomeT = TypeVar("OutcomeT")
Validation = dict[str, dict[str, float]]
"""The scores of the `"length"` alone, of each part, and of the `"blend"`."""


class Classes(NamedTuple):
    """A classifier's outcome: its labels, and a blend for each part and for the `"blend"`."""

    labels: list[Any]
    label_type: str
    blends: dict[str, Blend]
    positive: int | None
    """The position of the class of interest. Format 2 had none."""


@dataclass
class Fitted(Generic[OutcomeT]):
    """The `encoder` makes tensors, the `ensemble` scores, and the `outcome` answers.

    Attributes:
        tally: How the blend did on held-out records. Format 2 had none, nor `ranges`.
        copies: How many of the training records repeated another.
    """

    encoder: RecordEncoder
    ensemble: Ensemble
    outcome: OutcomeT
    validation: Validation
    embedding_width: int
    matrix_width: int | None
    tally: ClassCounts | TargetBands | None
    ranges: Ranges | None
    copies: int
