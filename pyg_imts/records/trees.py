"""Gradient boosting of extremely randomised trees, held in four tensors.

A tree draws its candidate splits at random, so all their gains are one matrix product.
"""

import math
import time
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from pyg_imts.parallel import stop_if_unwanted
from pyg_imts.records.tasks import Task

_CANDIDATES, _FEWEST_CANDIDATES, _SPLITS_A_LEVEL = 260, 32, 1600
_DEPTHS, _RECORDS_A_LEAF = (4, 7), 150
_MIDDLE = 128
_AS_USUAL = 0.6  # How often a cut below the middle counts a missing value among the usual ones.
_FAVOUR, _TOP_NODES = 0.05, 15  # A feature that wins a top split is drawn more often.
_SEARCH_ROWS, _ROUNDS_A_SAMPLE = 2400, 6
_RECORDS_AT_ONCE, _TREES_AT_ONCE, _BYTES_AT_ONCE = 2048, 32, 200_000


class Growth(NamedTuple):
    """
    Attributes:
        total_rate: The learning rate times the rounds.
        ridge: What is added to the curvature in each leaf.
    """

    depth: int
    rounds: int
    total_rate: float = 15.0
    ridge: float = 6.0

    @classmethod
    def suiting(cls, records: int, examples: int, outputs: int, rounds: int | None) -> Self:
        """Many moments of one record are nearly copies, which small, deep leaves would memorise."""
        alike = max(examples / records, 1) ** (1 / 3)
        leaves = records / alike / _RECORDS_A_LEAF / math.sqrt(max(outputs - 1, 1))
        depth = min(max(round(math.log2(leaves)), _DEPTHS[0]), _DEPTHS[1])
        usual = cls(depth, rounds or min(max(records // 15, 50), 800))
        return usual._replace(total_rate=usual.total_rate * alike, ridge=usual.ridge * alike**2)


@dataclass
class Trees:
    """Complete trees in heap order: node `n` has the children `2n + 1` and `2n + 2`.

    Attributes:
        feature: `[trees, inner nodes]`
        threshold: Likewise. Values above it go right.
        wrap: Likewise, 0 or 1. Taken from the byte first, it turns missing into the highest.
        leaf: `[trees, leaves, outputs]`. Two classes have one output, the second's log odds.
    """

    feature: Tensor
    threshold: Tensor
    wrap: Tensor
    leaf: Tensor

    @classmethod
    def fit(
        cls,
        levels: Tensor,
        chances: Tensor,
        task: Task,
        growth: Growth,
        rng: np.random.Generator,
        deadline: float = math.inf,
    ) -> Self:
        """From `levels` `[records, features]`, whose features are drawn by their `chances`.

        The scores leave out the task's first guess. The work is in NumPy, whose small operations
        cost less than torch's.
        """
        table, (depth, rounds, total_rate, ridge) = levels.numpy(), growth
        low, high = table.min(0), table.max(0)
        odds = np.where(high > low, chances.double().numpy(), 1e-9)
        scores = task.first_guess().repeat(len(table), 1).numpy()
        rate, grown = min(total_rate / rounds, 0.3), []
        is_sampled = len(table) > 1.5 * _SEARCH_ROWS
        columns = searched = np.ascontiguousarray(table.T)
        rows, weight = np.arange(len(table)), np.ones(1, np.float32)
        for done in range(rounds):
            moments = task.derivatives(torch.from_numpy(scores)).numpy()
            drawn = rng.choice(len(odds), _CANDIDATES, p=odds / odds.sum())
            place = rng.random(_CANDIDATES)
            cuts = (low[drawn] + (high - low)[drawn] * place).astype(np.uint8)
            wraps = ((cuts < _MIDDLE) & (rng.random(_CANDIDATES) < _AS_USUAL)).view(np.uint8)
            if is_sampled and done % _ROUNDS_A_SAMPLE == 0:
                rows, weight = _informative_rows(moments, rng)
                searched = columns.take(rows, 1)
            above = _above(searched, drawn, cuts, wraps)
            best = _grow(above, moments.take(rows, 0).T * weight, depth, ridge)

            feature, threshold, wrap = drawn[best], cuts[best], wraps[best]
            np.add.at(odds, feature[:_TOP_NODES], _FAVOUR)
            node = _leaves(np.packbits(_above(columns, feature, threshold, wrap), 1))
            node = node[: len(table)].astype(np.intp)
            sums = np.stack([np.bincount(node, each, 2**depth) for each in moments.T], 1)
            leaf = (rate * sums[:, :-1] / (sums[:, -1:] + ridge)).astype(np.float32)
            scores += leaf.take(node, 0)
            grown.append((feature.astype(np.int32), threshold, wrap, leaf))
            stop_if_unwanted()
            if time.monotonic() > deadline:
                break
        return cls(*(torch.from_numpy(np.stack(part)) for part in zip(*grown, strict=True)))

    @classmethod
    def mean_of(cls, forests: list[Self]) -> Self:
        return cls(
            torch.cat([forest.feature for forest in forests]),
            torch.cat([forest.threshold for forest in forests]),
            torch.cat([forest.wrap for forest in forests]),
            torch.cat([forest.leaf for forest in forests]) / len(forests),
        )

    def scores(self, levels: Tensor, outputs: int) -> Tensor:
        """`[records, outputs]`. Each distinct split is tried once, however many trees use it."""
        (feature, threshold, wrap), used = self._splits
        leaves, parts = self.leaf.numpy(), []
        for rows in levels.split(_RECORDS_AT_ONCE):
            columns = np.ascontiguousarray(rows.numpy().T)
            turns = np.concatenate(
                [
                    np.packbits(_above(columns, feature[some], threshold[some], wrap[some]), 1)
                    for some in _slices(len(feature), _BYTES_AT_ONCE // len(rows))
                ]
            )
            total = np.zeros((8 * turns.shape[1], leaves.shape[2]))
            for some in _slices(len(leaves), _TREES_AT_ONCE):
                own = leaves[some].reshape(-1, leaves.shape[2])
                first = np.arange(0, len(own), leaves.shape[1])[:, None]
                total += own.take(first + _leaves(turns.take(used[:, some], 0)), 0).sum(0)
            parts.append(torch.from_numpy(total[: len(rows)]).float())
        scores = torch.cat(parts)
        return torch.cat([-scores, scores], dim=1) / 2 if scores.size(1) < outputs else scores

    @cached_property
    def _splits(self) -> tuple[list[np.ndarray], np.ndarray]:
        """The distinct splits, and which of them is at each of `[inner nodes, trees]`."""
        parts = [part.numpy().T.ravel() for part in (self.feature, self.threshold, self.wrap)]
        keys = (parts[0].astype(np.int64) * 256 + parts[1]) * 2 + parts[2]
        _, first, used = np.unique(keys, return_index=True, return_inverse=True)
        return [part[first] for part in parts], used.reshape(-1, len(self.feature))


def to_levels(scores: Tensor, is_missing: Tensor) -> Tensor:
    """Normal scores as bytes, which keep a large cohort in the cache. Missing is the lowest."""
    return (scores * 40 + _MIDDLE).clamp_(0, 255).masked_fill_(is_missing, 0).to(torch.uint8)


def _informative_rows(
    moments: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows drawn by the size of their gradient, and weights that undo that."""
    chance = np.sqrt(np.einsum("ij,ij->i", moments, moments)) + 1e-6
    for _ in range(3):
        chance = np.minimum(chance * _SEARCH_ROWS / chance.sum(), 1)
    rows = np.flatnonzero(rng.random(len(chance)) < chance)
    return rows, 1 / chance[rows]


def _grow(above: np.ndarray, moments: np.ndarray, depth: int, ridge: float) -> np.ndarray:
    """For each inner node the best row of `above` `[candidates, records]`, by Newton's gain.

    Each level has twice the nodes of the one before, so the deep ones search fewer candidates.
    """

    def gain(sums: np.ndarray) -> np.ndarray:
        return np.square(sums[:, :-1]).sum(1) / (np.maximum(sums[:, -1], 0) + ridge)

    count = above.shape[1]
    splits = np.empty((len(above) + 1, count), np.float32)
    splits[0], splits[1:] = 1, above  # The first row sums whole nodes.
    records, node, best = np.arange(count), np.zeros(count, np.intp), []
    right = (moments @ splits.T)[None]
    for level in range(depth):
        best.append((gain(right) + gain(right[..., :1] - right))[:, 1:].argmax(1))
        if level + 1 < depth:
            side = above.take((best[-1] * count).take(node) + records)
            in_right_child = np.zeros((2**level, *moments.shape), np.float32)
            for offset, each in enumerate(moments * side):
                in_right_child.reshape(-1)[node * moments.size + offset * count + records] = each
            right = right[..., : 1 + max(_SPLITS_A_LEVEL >> (level + 1), _FEWEST_CANDIDATES)]
            second = in_right_child.reshape(-1, count) @ splits[: right.shape[2]].T
            second = second.reshape(right.shape)
            right = np.stack([right - second, second], 1).reshape(-1, *right.shape[1:])
            node = 2 * node + side
    return np.concatenate(best)


def _above(
    columns: np.ndarray, feature: np.ndarray, threshold: np.ndarray, wrap: np.ndarray
) -> np.ndarray:
    """Whether each split sends each record of `columns` `[features, records]` to the right."""
    return columns.take(feature, 0) - wrap[:, None] > threshold[:, None]


def _leaves(turns: np.ndarray) -> np.ndarray:
    """The leaf `[..., records]` that packed bits `[inner nodes, ..., records / 8]` lead to."""
    levels = [turns[2**n - 1 : 2 ** (n + 1) - 1] for n in range(len(turns).bit_length())]
    leaf = np.zeros(1, np.uint8)
    while levels:
        turn, *deeper = levels
        leaf = leaf + leaf + np.unpackbits(turn[0], -1)
        # Of each deeper level, a record keeps the half on its own side.
        halves = (level.reshape(2, -1, *level.shape[1:]) for level in deeper)
        levels = [left ^ ((left ^ right) & turn) for left, right in halves]
    return leaf


def _slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
