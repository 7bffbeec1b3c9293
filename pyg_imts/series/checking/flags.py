"""What can be wrong with a reading."""

from enum import IntEnum

import numpy as np


class Flag(IntEnum):
    FINE = 0
    SPIKE = 1
    STUCK = 2
    DEAD = 3
    SHIFT = 4
    NEW_LEVEL = 5
    """A shift that crept in or that lasts. Users see a shift, and the fills follow it."""


KINDS = "spike", "stuck", "dead", "shift"
NAMES = np.array([None, *KINDS, "shift"], dtype=object)
"""By flag."""


def is_set_aside(flags: np.ndarray) -> np.ndarray:
    """Which readings no model learns from or leans on."""
    return (flags != Flag.FINE.value) & (flags != Flag.NEW_LEVEL.value)
