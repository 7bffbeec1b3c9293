"""Daily and weekly regressors."""

import math

import torch
from torch import Tensor


def seasonal_terms(day: Tensor, daily: int, weekly: bool) -> Tensor:
    """`[T, S]`: a constant and `daily` harmonics of the day, for `day` counted from a Monday.

    With `weekly`, weekends get their own copy of those, and each weekday its own level.
    """
    angle = 2 * math.pi * day.remainder(1).unsqueeze(1) * torch.arange(1, daily + 1)
    terms = torch.cat([torch.ones_like(day).unsqueeze(1), angle.sin(), angle.cos()], dim=1)
    if not weekly:
        return terms
    weekday = (day + 1e-6).floor().remainder(7).unsqueeze(1)  # Rounding must not undo midnight.
    return torch.cat([terms, terms * (weekday >= 5), weekday == torch.arange(1, 6)], dim=1)
