"""A stock PyG model forecasts next week's chickenpox cases in Hungary's twenty counties.

Pass the path of `chickenpox.json`, from the folder `dataset` of PyTorch Geometric Temporal. With
that library, `from_temporal_signal(ChickenpoxDatasetLoader().get_dataset())` gives the same series.
"""

import json
import sys
from pathlib import Path

import torch
from torch import Tensor
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GraphSAGE

from pyg_imts.data import SensorData, SlidingWindows
from pyg_imts.metrics import masked_mse

WEEKS = 8


def main(path: str | Path) -> float:
    torch.manual_seed(0)
    file = json.loads(Path(path).read_text(encoding="utf-8"))
    data = SensorData(torch.tensor(file["FX"])[..., None], edge_index=torch.tensor(file["edges"]).T)
    train = SlidingWindows(data.rows(slice(400)), WEEKS, horizon=1)
    test = SlidingWindows(data.rows(slice(400, None)), WEEKS, horizon=1)
    model = GraphSAGE(WEEKS, 16, num_layers=2, out_channels=1)

    def error(batch: SensorData) -> Tensor:
        past = batch.x[:, :WEEKS, :, 0].mT  # [B, N, weeks]: a node's past is its features.
        return masked_mse(
            model(past, batch.edge_index), batch.target[:, -1], batch.target_mask[:, -1]
        )

    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(5):
        for batch in DataLoader(train, batch_size=32, shuffle=True):
            optimizer.zero_grad()
            error(batch).backward()
            optimizer.step()

    batch = next(iter(DataLoader(test, batch_size=len(test))))
    share = error(batch).item() / batch.target[:, -1].var().item()
    print(f"Squared error, as a share of that of a constant: {share:.2f}")
    return share


if __name__ == "__main__":
    main(sys.argv[1])
