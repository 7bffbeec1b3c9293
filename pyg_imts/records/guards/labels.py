"""Labels that are quantities, and not classes."""

import numpy as np

_FEW, _MANY = 10, 20


def are_quantities(labels: np.ndarray) -> bool:
    """Numbered classes are few, or of about one size. A quantity has values that are rare."""
    if labels.dtype.kind not in "fiu":
        return False
    values, counts = np.unique(labels, return_counts=True)
    if (values % 1).any() and len(values) > min(len(labels) / 2, _FEW):
        return True
    if len(values) > _MANY:
        return bool(counts.min() < max(counts.mean() / 2, 2))
    return bool(len(values) > _FEW and np.mean(counts <= 2) > 1 / 3 and counts.min() == 1)
