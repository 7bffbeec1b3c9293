"""Users' files in and out."""

from pyg_imts.io.atomic import atomic_write
from pyg_imts.io.output import check_output
from pyg_imts.io.positions import read_positions
from pyg_imts.io.reader import read_table
from pyg_imts.io.stream import fill_lines
from pyg_imts.io.table import Table

__all__ = ["Table", "atomic_write", "check_output", "fill_lines", "read_positions", "read_table"]
