"""Cells to hide for training and validation, shaped like a table's own gaps."""

from dataclasses import dataclass

import numpy as np

from pyg_imts.transforms.missing import borrow, outages

_STRETCH = 256
_MAX_OVERLAYS = 4
_LONG_RUN = 3


@dataclass
class LookalikeGaps:
    """Draws about `share` of all cells: borrowed from `gaps` `[T, D]` as far as those go.

    Made-up points, outages and blackouts supply the rest, and at least `made_up` of the cells.
    """

    gaps: np.ndarray
    share: float
    made_up: float = 0.0

    def __post_init__(self) -> None:
        rate = self.gaps.mean(0)
        wanted = self.share - self.made_up
        self._overlays = int(np.clip(np.ceil(wanted / max(rate.mean(), 1e-9)), 1, _MAX_OVERLAYS))
        self._keep = np.minimum(wanted / self._overlays / np.maximum(rate, rate.mean() + 1e-9), 1)
        borrowed = self._overlays * float((rate * self._keep).mean())
        self._rest = self.share - borrowed if (self._keep == 1).any() else self.made_up

    def draw(self, num_rows: int, rng: np.random.Generator) -> np.ndarray:
        hidden = _made_up((num_rows, self.gaps.shape[1]), self._rest, rng)
        for overlay in range(self._overlays):
            for start in range(0, num_rows, _STRETCH):
                stretch = hidden[start : start + _STRETCH]
                runs = _thin(borrow(self.gaps, len(stretch), rng), self._keep, rng)
                # Moving gaps to other columns lets the columns that have none learn too.
                stretch |= rng.permutation(runs, axis=1) if overlay or rng.random() < 0.5 else runs
        return hidden


def _thin(gaps: np.ndarray, keep: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keep each whole run of `gaps` with its column's probability `keep`."""
    rows = np.arange(len(gaps))[:, None]
    start = np.maximum.accumulate(np.where(gaps, 0, rows + 1)).clip(max=len(gaps) - 1)
    stop = np.minimum.accumulate(np.where(gaps, len(gaps), rows)[::-1])[::-1]
    # Long runs that begin together, and blackouts, have one cause and so share one fate.
    together = (stop - start >= _LONG_RUN) | np.take(gaps.all(1), start)
    own_luck = np.take_along_axis(rng.random(gaps.shape), start, axis=0)
    return gaps & (np.where(together, rng.random(len(gaps))[start], own_luck) < keep)


def _made_up(shape: tuple[int, int], share: float, rng: np.random.Generator) -> np.ndarray:
    def runs(shape: tuple[int, int], part: float, shortest: int, longest: int) -> np.ndarray:
        longest = max(min(longest, shape[0] // 8), 1)
        shortest = min(shortest, longest)
        return outages(shape, 2 * part * share / (shortest + longest), (shortest, longest), rng)

    points = rng.random(shape) < 0.4 * share
    blackouts = runs((shape[0], 1), 0.1, 1, 8)
    return points | blackouts | runs(shape, 0.35, 2, 48) | runs(shape, 0.15, 48, 192)
