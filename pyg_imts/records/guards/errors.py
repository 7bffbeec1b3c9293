"""A refusal that the user lifts by deciding about some columns."""

from collections.abc import Hashable


class ColumnError(ValueError):
    """Its `finding` and `columns` let the command word the remedy in its own options."""

    def __init__(self, finding: str, columns: list[Hashable], remedy: str) -> None:
        super().__init__(finding, columns, remedy)
        self.finding, self.columns, self.remedy = finding, columns, remedy

    def __str__(self) -> str:
        return self.worded({name: f"{name}={self.columns!r}" for name in ("ignore", "keep")})

    def worded(self, options: dict[str, str]) -> str:
        """With the ways to say `ignore` and `keep`."""
        return f"{self.finding}. {self.remedy.format(**options)}"
