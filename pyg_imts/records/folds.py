"""Which records validate which model."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from torch import Tensor

_MANY_GROUPS = 500


@dataclass
class Folds:
    """For each fold, the positions to train on and those held out."""

    splits: list[tuple[Tensor, Tensor]]
    is_grouped: bool = False

    @classmethod
    def stratified(cls, y: np.ndarray, groups: np.ndarray | None, count: int, seed: int) -> Self:
        """With one record a class nothing can be held out, and the records validate themselves."""
        count = min(count, np.bincount(y).max())
        if groups is not None:
            if not groups.any():
                raise ValueError("All records are in one group, so none can be held out")
            count = min(count, groups.max() + 1)
        splits = [(np.arange(len(y)),) * 2]
        if count > 1:
            with warnings.catch_warnings(action="ignore"):  # Of classes rarer than the folds.
                splits = _splits(y, groups, count, seed)
        kept = [(torch.tensor(a), torch.tensor(b)) for a, b in splits if len(a) and len(b)]
        return cls(kept, groups is not None and count > 1)

    @property
    def holds_any_out(self) -> bool:
        return not torch.equal(*self.splits[0])

    def of_moments(self, owner: Tensor) -> Self:
        """From the folds of records, those of moments whose records are `owner`."""
        splits = [
            (torch.isin(owner, training).nonzero()[:, 0], torch.isin(owner, held).nonzero()[:, 0])
            for training, held in self.splits
        ]
        kept = [(a, b) for a, b in splits if len(a) and len(b)]
        return type(self)(kept or [(torch.arange(len(owner)),) * 2], len(kept) > 1)


def _splits(y: np.ndarray, groups: np.ndarray | None, count: int, seed: int) -> list[tuple]:
    if groups is None or groups.max() < _MANY_GROUPS:
        splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
        return list(splitter(count, shuffle=True, random_state=seed).split(y, y, groups))
    # So many even out by themselves. Each goes by its rarest class.
    strata, order = np.zeros(groups.max() + 1, y.dtype), np.argsort(-np.bincount(y)[y])
    strata[groups[order]] = y[order]
    parts = StratifiedKFold(count, shuffle=True, random_state=seed).split(strata, strata)
    return [tuple(np.flatnonzero(np.isin(groups, side)) for side in part) for part in parts]
