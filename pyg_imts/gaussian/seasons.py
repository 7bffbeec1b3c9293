"""Daily and weekly regressors."""

import numpy as np
import torch
from torch import Tensor


def seasonal_terms(day: Tensor, daily: int, weekly: bool) -> Tensor:
    """`[T, S]`: a constant and `daily` harmonics of the day, for `day` counted from a Monday.

    With `weekly`, weekends get their own copy of those, and each weekday its own level.
    """
    days = day.numpy()[:, None]
    angle = days % 1 * (2 * np.pi * np.arange(1, daily + 1))
    terms = np.concatenate([np.ones_like(days), np.sin(angle), np.cos(angle)], axis=1)
    if weekly:
        weekday = np.floor(days + 1e-6) % 7  # Rounding must not undo midnight.
        terms = np.concatenate([terms, terms * (weekday >= 5), weekday == np.arange(1, 6)], axis=1)
    return torch.from_numpy(terms)
