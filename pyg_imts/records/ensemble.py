"""The fitted parts, from examples to scores and embeddings."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from pyg_imts.data.normal_scores import NormalScores
from pyg_imts.data.summaries import Memories
from pyg_imts.parallel import map_tasks
from pyg_imts.records.examples import Examples
from pyg_imts.records.kernels import Kernels
from pyg_imts.records.networks import Networks
from pyg_imts.records.ridge import Ridge
from pyg_imts.records.trees import Trees, to_levels


class Judgement(NamedTuple):
    """What the parts make of some examples."""

    scores: dict[str, Tensor]
    """Of each part, `[examples, outputs]`."""
    embedding: Tensor
    """`[examples, width]`. It has no columns unless it was asked for."""
    doubt: Tensor | None = None
    """For a measurement, `[examples, 1]`: how much larger than usual the error is likely to be."""


@dataclass
class Ensemble:
    """The parts that were fitted. `duration` is `None` if none of them reads summaries.

    For a measurement, `doubt` predicts the size of their error from the table's last columns.
    """

    outputs: int
    duration: float | None
    scaler: NormalScores
    kernels: tuple[Kernels, Ridge] | None = None
    linear: Ridge | None = None
    trees: Trees | None = None
    network: Networks | None = None
    memories: Memories = field(default_factory=Memories)
    doubt: Ridge | None = None

    def judge(self, examples: Examples, embed: bool = False) -> Judgement:
        # Kernels make good use of torch's own threads, and a user's module may not bear ours.
        is_split = not self.kernels and (not self.network or self.network.members[0].is_blended)
        groups = (map_tasks if is_split else map)(
            lambda group: list(self._judge(examples.take(group), embed)), examples.groups()
        )
        scores, embeddings, doubts = zip(*chain.from_iterable(groups), strict=True)
        joined = {name: torch.cat([each[name] for each in scores]) for name in scores[0]}
        return Judgement(joined, torch.cat(embeddings), torch.cat(doubts) if self.doubt else None)

    def _judge(self, examples: Examples, embed: bool) -> Iterator[Judgement]:
        rows = self.network.read(examples) if self.network else None
        for piece, raw in examples.tables(self.duration, self.memories):
            table = self.scaler.transform(raw)
            scores, embedding = {}, table
            if self.kernels is not None:
                kernels, ridge = self.kernels
                features = kernels.features(examples.records.take(piece))
                scores["kernels"], embedding = ridge.scores(features), ridge.embed(features)
            if self.linear is not None:
                scores["linear"] = self.linear.scores(table)
            if self.trees is not None:
                scores["trees"] = self.trees.scores(to_levels(table, raw.isnan()), self.outputs)
            if self.network is not None and rows is not None:
                scores["network"], embedding = self.network.judge(rows, piece, table, examples)
            doubt = self.doubt.scores(table[:, -len(self.doubt.mean) :]) if self.doubt else None
            yield Judgement(scores, embedding if embed else embedding[:, :0].clone(), doubt)
