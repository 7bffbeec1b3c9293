"""Our layers and models timed beside their nearest peers, in one process."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv

from benchmarks import reference, scale
from pyg_imts import Imputer
from pyg_imts.metrics import masked_mae
from pyg_imts.models import DynIMTS
from pyg_imts.nn import GATNodeEdgeConv, GraphGRUCell, ThresholdGCNConv

_WIDTH = 32


def median_seconds(*calls: Callable[[], Any], repeats: int = 5) -> list[float]:
    """Each call's median time after a warm-up, taking turns so that drift hits all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats + 1):
        for call, own in zip(calls, times, strict=True):
            started = time.perf_counter()
            call()
            own.append(time.perf_counter() - started)
    return [statistics.median(own[1:]) for own in times]


def matmul_gflops(size: int = 2048) -> float:
    matrix = torch.randn(size, size)
    return 2 * size**3 / median_seconds(lambda: matrix @ matrix)[0] / 1e9


class GCNGRUCell(nn.Module):
    """The peer of `GraphGRUCell`, with its two gates fused."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.gates = GCNConv(in_channels + out_channels, 2 * out_channels)
        self.candidate = GCNConv(in_channels + out_channels, out_channels)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor, h: Tensor) -> Tensor:
        gates = self.gates(torch.cat([x, h], -1), edge_index, edge_weight)
        reset, update = gates.sigmoid().chunk(2, -1)
        candidate = self.candidate(torch.cat([x, reset * h], -1), edge_index, edge_weight).tanh()
        return update * h + (1 - update) * candidate


def _backward(layer: Callable[..., Tensor], *inputs: Any) -> Callable[[], Any]:
    return lambda: layer(*inputs).sum().backward()


def layers(
    sparse_nodes: int = 100_000, complete_nodes: tuple[int, ...] = (36, 325)
) -> Iterator[dict[str, Any]]:
    """Forward plus backward, with the same edge list for both sides."""
    graphs: list[Any] = [
        ("sparse", sparse_nodes, (), torch.randint(sparse_nodes, (2, 10 * sparse_nodes)))
    ]
    graphs += [
        ("complete", n, (16,), torch.ones(n, n).nonzero().T.contiguous()) for n in complete_nodes
    ]
    for graph, size, batch, edges in graphs:
        x, h = (torch.randn(*batch, size, _WIDTH, requires_grad=True) for _ in range(2))
        weight = 0.2 + torch.rand(edges.size(1))
        # GATConv takes no static batch, so it gets the batch as one graph of many parts.
        joined = torch.cat([edges + part * size for part in range(batch[0] if batch else 1)], dim=1)
        for ours, inputs, peer, peer_inputs in [
            (ThresholdGCNConv, (x, edges, weight), GCNConv, (x, edges, weight)),
            (GraphGRUCell, (x, edges, weight, h), GCNGRUCell, (x, edges, weight, h)),
            (GATNodeEdgeConv, (x, edges), GATConv, (x.view(-1, _WIDTH), joined)),
        ]:
            seconds, peer_seconds = median_seconds(
                _backward(ours(_WIDTH, _WIDTH), *inputs),
                _backward(peer(_WIDTH, _WIDTH), *peer_inputs),
                repeats=3,
            )
            yield {
                "case": f"{ours.__name__}, {graph} graph of {size:,}",
                "peer": peer.__name__,
                "seconds": seconds,
                "peer_seconds": peer_seconds,
            }


def training_steps(
    sizes: tuple[tuple[int, int], ...] = ((8, 30), (36, 36), (207, 24), (437, 24)),
) -> Iterator[dict[str, Any]]:
    """A DynIMTS step with the recurrent decoder, at batch 32 and hidden 16."""

    def step(
        forward: Callable[..., Tensor], optimizer: torch.optim.Optimizer, x: Tensor, mask: Tensor
    ) -> None:
        optimizer.zero_grad()
        masked_mae(forward(x, mask, torch.arange(x.size(1))), x, mask).backward()
        optimizer.step()

    for sensors, steps in sizes:
        model = DynIMTS(sensors, 1, 16)
        x = torch.randn(32, steps, sensors, 1)
        inputs = torch.optim.Adam(model.parameters()), x, torch.rand_like(x) > 0.25
        (seconds,) = median_seconds(partial(step, model, *inputs))
        (plain,) = median_seconds(
            partial(step, partial(reference.dynimts, model), *inputs), repeats=1
        )
        yield {
            "case": f"DynIMTS step, {sensors} sensors, {steps} rows",
            "peer": "plain equations",
            "seconds": seconds,
            "peer_seconds": plain,
        }
        model.refresh = 4
        yield {
            "case": "the same with refresh=4",
            "peer": "plain equations",
            "seconds": median_seconds(partial(step, model, *inputs))[0],
            "peer_seconds": plain,
        }


def estimators(rows: int = 500, sensors: int = 36) -> Iterator[dict[str, Any]]:
    """A short table through `fit_transform`, and a stream through `update`, on random walks."""
    rng = np.random.default_rng(0)
    walks = rng.standard_normal((rows, 4)).cumsum(0) @ rng.random((4, sensors))
    frame = pd.DataFrame(
        walks + rng.standard_normal(walks.shape), pd.date_range("2024", periods=rows, freq="h")
    )
    frame = frame.mask(rng.random(frame.shape) < 0.25)
    for causal in (False, True):
        imputer, started = Imputer(causal=causal), time.perf_counter()
        imputer.fit_transform(frame)
        yield {
            "case": f"Imputer(causal={causal}), {rows} rows of {sensors}",
            "seconds": time.perf_counter() - started,
        }
    stream, series, started = (
        imputer.stream(),
        [row for _, row in frame.iterrows()],
        time.perf_counter(),
    )
    for row in series:
        stream.update(row)
    yield {
        "case": f"Stream.update, a row of {sensors}",
        "seconds": (time.perf_counter() - started) / rows,
    }


SUITES: dict[str, Callable[[], Iterator[dict[str, Any]]]] = {
    "layers": layers,
    "step": training_steps,
    "estimators": estimators,
    "scale": scale.jobs,
}
