"""Missing-value patterns and sensor graphs, as PyG transforms."""

from pyg_imts.transforms.graphs import CorrelationGraph, DistanceGraph
from pyg_imts.transforms.missing import BlockMissing, HideSensors, PatternMissing, PointMissing

__all__ = [
    "BlockMissing",
    "CorrelationGraph",
    "DistanceGraph",
    "HideSensors",
    "PatternMissing",
    "PointMissing",
]
