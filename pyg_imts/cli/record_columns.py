"""The columns of records, as the command's options name them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pyg_imts.data.columns import fold
from pyg_imts.io.names import as_option
from pyg_imts.records.guards.errors import ColumnError


def named(names: Iterable[Any], columns: Iterable[Any]) -> list[Any]:
    """The `columns` among `names`, whatever their letter case."""
    wanted = {fold(str(name)) for name in names}
    return [column for column in columns if fold(str(column)) in wanted]


@contextmanager
def in_options() -> Iterator[None]:
    """An estimator's refusal of some columns, with the options that lift it."""
    try:
        yield
    except ColumnError as error:
        options = {
            name: " ".join(as_option(f"--{name}", str(column)) for column in error.columns)
            for name in ("ignore", "keep")
        }
        raise ValueError(error.worded(options)) from None
