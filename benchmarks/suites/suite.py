"""A named set of jobs, behind one table of docs/benchmarks.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from benchmarks.run import Job


@dataclass(frozen=True)
class Suite:
    """
    Attributes:
        shown: The data sets in its table. By default, all that its jobs score.
        rows: What its table has a row for. Only with `"both"` has each metric a column.
        quoted: Published methods to show, besides those that it runs.
    """

    title: str
    jobs: Sequence[Job]
    metrics: tuple[str, ...]
    shown: Sequence[str] = ()
    rows: Literal["model", "data", "both"] = "model"
    quoted: Sequence[str] = ()

    @property
    def datasets(self) -> list[str]:
        return list(self.shown or dict.fromkeys(n for job in self.jobs for n in job.datasets))
