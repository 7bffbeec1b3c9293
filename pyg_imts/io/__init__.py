"""Users' files in and out."""

from pyg_imts.io.atomic import atomic_write

__all__ = ["atomic_write"]
