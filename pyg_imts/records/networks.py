"""Networks trained on the folds of a cohort, and their joint verdict."""

import copy
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from pyg_imts.data import SensorRecord
from pyg_imts.data.normal_scores import NormalScores
from pyg_imts.data.summaries import STATISTICS
from pyg_imts.limits import MAX_DURATIONS, check_dense
from pyg_imts.models import RecordModel
from pyg_imts.models.blueprint import EdgeList
from pyg_imts.records.examples import Examples
from pyg_imts.records.folds import Folds
from pyg_imts.records.settings import RecordSettings
from pyg_imts.records.tasks import Task
from pyg_imts.training.budget import Budget
from pyg_imts.training.record_batches import (
    Records,
    by_length,
    labelled_batch,
    record_batches,
    thinned,
)
from pyg_imts.transforms import CorrelationGraph


@dataclass
class Networks:
    """`members` read the readings' normal scores in bins of `width` steps, `reach` at most."""

    scaler: NormalScores
    width: float
    reach: int
    members: list[RecordModel]

    @classmethod
    def fit(
        cls,
        examples: Examples,
        table: Tensor,
        duration: float,
        task: Task,
        folds: Folds,
        settings: RecordSettings,
        known: EdgeList | None,
        budget: Budget,
        is_needless: Callable[[Tensor, Tensor], bool],
    ) -> tuple[Self, Tensor | None]:
        """One network for each of the `folds`, and the scores of the examples held out.

        If the first fold's positions and scores show that it `is_needless`, that one network is
        kept for its embedding and graph, and there are no scores.
        """
        blueprint, records, y = settings.blueprint, examples.records, task.y
        imbalance = blueprint.network.max_imbalance
        a_pass = len(thinned(y[folds.splits[0][0]], imbalance))
        schedule = settings.schedule(min(a_pass, len(records.length)))
        scaler = NormalScores.fit(_readings(records))
        width = math.ceil(duration / schedule.window - 0.1) or 1
        # Each moment reads its bins anew, and a blended network has summaries of all before them.
        durations = 1 if settings.is_online and blueprint.network.is_blended else MAX_DURATIONS
        fitted = cls(scaler, width, durations * schedule.window, [])
        rows = fitted.read(examples, blueprint.network)
        inputs = _Inputs.of(rows, torch.arange(len(y)), table, examples, blueprint.network)
        facts = {
            "num_nodes": records.x.size(1),
            "in_channels": 1,
            "out_channels": task.outputs,
            "num_classes": task.outputs,
            "static_channels": inputs.static.size(1),
            "num_summaries": inputs.summary.size(2),
            "window": schedule.window,
        }
        chosen = blueprint.network.record_settings(records) | settings.network
        learned = functools.cache(lambda: _correlated(fitted._scaled(records).binned(width)))
        scores = torch.full((len(y), task.outputs), torch.nan)
        for done, (training, held) in enumerate(folds.splits):
            network = blueprint.build(facts, chosen, known, learned)
            checked = held[thinned(y[held], imbalance)]
            validation = [
                labelled_batch(inputs, y, checked[part])
                for part in by_length(inputs.length[checked])
            ]
            batches = record_batches(inputs, y, training, schedule, imbalance)
            network.rehearse(validation[0])
            budget.train(network, batches, validation, schedule, len(folds.splits) - done)
            scores[held] = _judge([network], inputs, held)[0]
            fitted.members.append(network)
            if not done and is_needless(held, scores[held]):
                return fitted, None
        return fitted, scores

    def read(self, examples: Examples, network_class: type[RecordModel] | None = None) -> Records:
        """The examples' rows, as the networks take them."""
        digest = (network_class or self.members[0]).digest
        scaled = examples.with_records(self._scaled(examples.records))
        return scaled.binned(self.width, self.reach, digest)

    def judge(
        self, rows: Records, piece: Tensor, table: Tensor, examples: Examples
    ) -> tuple[Tensor, Tensor]:
        """The members' mean logits and the first one's embedding, of a `piece` of the examples."""
        inputs = _Inputs.of(rows, piece, table, examples, type(self.members[0]))
        return _judge(self.members, inputs, torch.arange(len(piece)))

    def _scaled(self, records: SensorRecord) -> SensorRecord:
        records = copy.copy(records)
        records.x = self.scaler.transform(_readings(records)).unsqueeze(-1)
        return records


@dataclass
class _Inputs:
    """The `rows` of the examples at the positions `piece`, with their features."""

    rows: Records
    piece: Tensor
    length: Tensor
    summary: Tensor
    static: Tensor

    @classmethod
    def of(
        cls,
        rows: Records,
        piece: Tensor,
        table: Tensor,
        examples: Examples,
        network_class: type[RecordModel],
    ) -> Self:
        """A blended network gets the whole `table`, and any other only the static features."""
        nodes, size = examples.records.x.size(1), len(STATISTICS) * network_class.is_blended
        start = nodes * size or table.size(1) - examples.static.size(1)
        summary = table[:, : nodes * size].unflatten(1, (nodes, size))
        return cls(rows, piece, rows.length[piece], summary, table[:, start:])

    def take(self, index: Tensor) -> SensorRecord:
        records = self.rows.take(self.piece[index])
        records.summary, records.static = self.summary[index], self.static[index]
        return records


def _correlated(inputs: SensorRecord) -> EdgeList:
    check_dense(inputs.x.size(1), "give 'edges' or 'positions'")
    graph = CorrelationGraph()(inputs)
    return graph.edge_index, graph.edge_weight


def _readings(records: SensorRecord) -> Tensor:
    return records.x.masked_fill(~records.mask, torch.nan).flatten(1)


@torch.no_grad()
def _judge(networks: list[RecordModel], inputs: _Inputs, index: Tensor) -> tuple[Tensor, Tensor]:
    parts, logits, embeddings = by_length(inputs.length[index]), [], []
    for part in parts:
        batch = inputs.take(index[part]).padded().to(networks[0].device)
        verdicts = [network.judge(batch) for network in networks]
        logits.append(torch.stack([each.logits for each in verdicts]).mean(0))
        embeddings.append(verdicts[0].embedding)
    back = torch.cat(parts).argsort()
    return torch.cat(logits).cpu()[back], torch.cat(embeddings).cpu()[back]
