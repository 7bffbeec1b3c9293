"""Gradient boosting of extremely randomised trees, held in three tensors.

A tree draws its candidate splits at random, so all their gains are one matrix product.
"""

import math
import time
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from pyg_imts.records.tasks import Task

_CANDIDATES = 300
_DEPTHS, _RECORDS_A_LEAF = (4, 7), 150
_RIDGE = 6.0
_FAVOUR, _TOP_NODES = 0.03, 15  # A feature that wins a top split is drawn more often.
_TOTAL_RATE = 15.0  # The learning rate times the rounds.
_SEARCH_ROWS, _ROUNDS_A_SAMPLE = 3000, 6
_CELLS_AT_ONCE = 500_000


@dataclass
class Trees:
    """Complete trees in heap order: node `n` has the children `2n + 1` and `2n + 2`.

    Attributes:
        feature: `[trees, inner nodes]`
        threshold: Likewise. Values above it go right.
        leaf: `[trees, leaves, outputs]`. Two classes have one output, the second's log odds.
    """

    feature: Tensor
    threshold: Tensor
    leaf: Tensor

    @classmethod
    def fit(
        cls,
        levels: Tensor,
        chances: Tensor,
        task: Task,
        depth: int,
        rounds: int,
        deadline: float,
    ) -> Self:
        """From `levels` `[records, features]`, whose features are drawn by their `chances`.

        The scores leave out the classes' prior log odds.
        """
        columns = levels.T.contiguous()
        low, high = columns.amin(1).float(), columns.amax(1).float()
        chances = torch.where(high > low, chances, 1e-9)
        y, scores = task.y, task.first_guess().repeat(len(levels), 1)
        outputs = scores.size(1)
        rate, everyone, grown = min(_TOTAL_RATE / rounds, 0.3), torch.arange(len(y)), []
        rows, weight, searched = everyone, torch.ones(1), columns
        for done in range(rounds):
            moments = task.derivatives(scores)
            drawn = torch.multinomial(chances, _CANDIDATES, replacement=True)
            cuts = low[drawn].lerp(high[drawn], torch.rand(_CANDIDATES)).to(columns.dtype)
            if len(y) > 1.5 * _SEARCH_ROWS and done % _ROUNDS_A_SAMPLE == 0:
                rows, weight = _informative_rows(moments)
                searched = levels.index_select(0, rows).T.contiguous()
            above = searched.index_select(0, drawn).gt_(cuts[:, None]).float()
            best = _grow(above, moments.index_select(0, rows) * weight, depth)

            feature, threshold = drawn[best], cuts[best]
            chances = chances.index_add(0, feature[:_TOP_NODES], torch.full((_TOP_NODES,), _FAVOUR))
            goes_right = columns.index_select(0, feature).gt_(threshold[:, None]).flatten()
            node = torch.zeros_like(everyone)
            for _ in range(depth):
                node = 2 * node + 1 + goes_right.take(node * len(y) + everyone)
            node -= len(best)
            sums = moments.new_zeros(2**depth, outputs + 1).scatter_add_(
                0, node[:, None].expand_as(moments), moments
            )
            leaf = rate * sums[:, :-1] / (sums[:, -1:] + _RIDGE)
            scores += leaf.index_select(0, node)
            grown.append((feature.int(), threshold, leaf))
            if time.monotonic() > deadline:
                break
        return cls(*map(torch.stack, zip(*grown, strict=True)))

    @staticmethod
    def depth_for(num_records: int, num_classes: int) -> int:
        leaves = num_records / _RECORDS_A_LEAF / math.sqrt(max(num_classes - 1, 1))
        return min(max(round(math.log2(leaves)), _DEPTHS[0]), _DEPTHS[1])

    @classmethod
    def mean_of(cls, forests: list[Self]) -> Self:
        return cls(
            torch.cat([forest.feature for forest in forests]),
            torch.cat([forest.threshold for forest in forests]),
            torch.cat([forest.leaf for forest in forests]) / len(forests),
        )

    def scores(self, levels: Tensor, outputs: int) -> Tensor:
        count, inner = self.feature.shape
        trees, feature, parts = torch.arange(count), self.feature.long(), []
        for rows in levels.split(_CELLS_AT_ONCE // count + 1):
            node = trees.new_zeros(len(rows), count)
            for _ in range(inner.bit_length()):
                at = trees * inner + node
                node = 2 * node + 1 + (rows.gather(1, feature.take(at)) > self.threshold.take(at))
            leaves = trees * (inner + 1) + node - inner
            parts.append(F.embedding_bag(leaves, self.leaf.flatten(0, 1), mode="sum"))
        scores = torch.cat(parts)
        return torch.cat([-scores, scores], dim=1) / 2 if scores.size(1) < outputs else scores


def to_levels(scores: Tensor, is_missing: Tensor) -> Tensor:
    """Normal scores as bytes, which keep a large cohort in the cache. Missing is the lowest."""
    return (scores * 40 + 128).clamp_(0, 255).masked_fill_(is_missing, 0).to(torch.uint8)


def _informative_rows(moments: Tensor) -> tuple[Tensor, Tensor]:
    """Rows drawn by the size of their gradient, and weights that undo that."""
    chance = (moments[:, :-1].square().sum(1) + moments[:, -1].square()).sqrt() + 1e-6
    for _ in range(3):
        chance = (chance * _SEARCH_ROWS / chance.sum()).clamp(max=1)
    rows = (torch.rand_like(chance) < chance).nonzero()[:, 0]
    return rows, 1 / chance[rows, None]


def _grow(above: Tensor, moments: Tensor, depth: int) -> Tensor:
    """For each inner node the best row of `above` `[candidates, records]`, by Newton's gain."""

    def gain(sums: Tensor) -> Tensor:
        return sums[:, :-1].square().sum(1) / (sums[:, -1].clamp(min=0) + _RIDGE)

    above = torch.cat([above, torch.ones_like(above[:1])])  # The last row sums whole nodes.
    records, moments = torch.arange(len(moments)), moments.T.contiguous()
    node, best, right = torch.zeros_like(records), [], (moments @ above.T)[None]
    for level in range(depth):
        best.append((gain(right) + gain(right[..., -1:] - right))[:, :-1].argmax(1))
        if level + 1 < depth:
            side = above.take(best[-1][node] * len(records) + records)
            in_right_child = side.new_zeros(2**level, len(side)).scatter_(0, node[None], side[None])
            second = (in_right_child[:, None] * moments).flatten(0, 1) @ above.T
            second = second.view_as(right)
            right = torch.stack([right - second, second], dim=1).flatten(0, 1)
            node = 2 * node + side.long()
    return torch.cat(best)
