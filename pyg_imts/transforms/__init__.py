"""Missing-value patterns and sensor graphs, as PyG transforms."""

from pyg_imts.transforms.graphs import CompleteGraph, CorrelationGraph, DistanceGraph
from pyg_imts.transforms.missing import BlockMissing, HideSensors, PatternMissing, PointMissing

__all__ = [
    "BlockMissing",
    "CompleteGraph",
    "CorrelationGraph",
    "DistanceGraph",
    "HideSensors",
    "PatternMissing",
    "PointMissing",
]
