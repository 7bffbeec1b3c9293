"""A generated sensor network whose graph is known."""

import numpy as np
import torch
from torch_geometric.data import InMemoryDataset

from pyg_imts.data import SensorData
from pyg_imts.datasets.base import Transform

_MEMORY, _COUPLING = 0.3, 0.65
_BURN_IN = 100


class SyntheticNetwork(InMemoryDataset):
    """A series `[num_steps, num_nodes, 1]` that flows along a random directed graph, `edge_index`.

    Each value is 0.3 of the node's previous one, plus 0.65 of the mean previous value of its
    `num_parents` parents, plus standard normal noise. Nothing is stored, so `root` and
    `force_reload` have no effect.
    """

    def __init__(
        self,
        root: str | None = None,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        force_reload: bool = False,
        num_nodes: int = 12,
        num_steps: int = 2000,
        num_parents: int = 1,
        seed: int = 0,
    ) -> None:
        if not 0 < num_parents < num_nodes:
            raise ValueError(f"Expected 1 to {num_nodes - 1} parents a node, got {num_parents}")
        super().__init__(root, transform, pre_transform, force_reload=force_reload)
        rng = np.random.default_rng(seed)
        nodes = np.arange(num_nodes)
        offsets = np.stack([rng.choice(num_nodes - 1, num_parents, replace=False) for _ in nodes])
        parents = (nodes[:, None] + 1 + offsets) % num_nodes
        x = rng.standard_normal((_BURN_IN + num_steps, num_nodes))
        for step in range(1, len(x)):
            x[step] += _MEMORY * x[step - 1] + _COUPLING * x[step - 1][parents].mean(1)

        edge_index = torch.from_numpy(np.stack([parents.ravel(), nodes.repeat(num_parents)]))
        data = SensorData(torch.from_numpy(x[_BURN_IN:, :, None]).float(), edge_index=edge_index)
        self.data = data if pre_transform is None else pre_transform(data)
