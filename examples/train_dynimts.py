"""DynIMTS in a plain PyTorch loop, on a network whose true graph is known."""

import torch
from torch_geometric.loader import DataLoader

from pyg_imts.data import SlidingWindows
from pyg_imts.datasets import SyntheticNetwork
from pyg_imts.metrics import masked_mae
from pyg_imts.models import DynIMTS
from pyg_imts.transforms import PointMissing


def main(epochs: int = 4) -> tuple[DynIMTS, float]:
    torch.manual_seed(0)
    data = SyntheticNetwork(num_nodes=12, num_steps=2000)[0]
    # The transform hides other cells each time that a window is drawn.
    windows = SlidingWindows(data.rows(slice(1600)), window=8, transform=PointMissing(0.1))
    test = PointMissing(0.2, seed=0)(data.rows(slice(1600, None)))

    model = DynIMTS(data.num_nodes, in_channels=1, hidden_channels=16)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for epoch in range(epochs):
        model.train()
        for batch in DataLoader(windows, batch_size=32, shuffle=True):
            optimizer.zero_grad()
            model.loss(batch).backward()
            optimizer.step()

        model.eval()
        with torch.no_grad():
            estimate = model(test.x[None], test.mask[None], test.time)[0]
        error = masked_mae(estimate, test.target, test.target_mask).item()
        print(f"Epoch {epoch}: test MAE {error:.3f}")

    print("Strongest source of each node:", model.learned_graph().argmax(1).tolist())
    print("True parent of each node:     ", data.edge_index[0].tolist())
    return model, error


if __name__ == "__main__":
    main()
