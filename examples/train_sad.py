"""SaD in a plain PyTorch loop, with its discriminator and autoencoder updated in turn."""

import torch
from torch_geometric.loader import DataLoader

from pyg_imts.data import SlidingWindows
from pyg_imts.data.gaps import interpolate
from pyg_imts.datasets import SyntheticNetwork
from pyg_imts.metrics import masked_mae
from pyg_imts.models import SaD
from pyg_imts.transforms import PointMissing


def main(epochs: int = 5) -> tuple[float, float]:
    torch.manual_seed(0)
    data = SyntheticNetwork(num_nodes=6, num_steps=2000)[0]
    windows = SlidingWindows(data.rows(slice(1600)), window=12, transform=PointMissing(0.3))
    test = PointMissing(0.3, seed=0)(data.rows(slice(1600, None)))

    model = SaD(data.num_nodes, in_channels=1, hidden_channels=24)
    updates = [(loss, torch.optim.Adam(params, lr=0.005)) for loss, params in model.objectives()]
    for epoch in range(epochs):
        model.train()
        for batch in DataLoader(windows, batch_size=32, shuffle=True):
            for loss, optimizer in updates:
                optimizer.zero_grad()
                loss(batch).backward()
                optimizer.step()

        model.eval()
        with torch.no_grad():
            estimate = model(test.x[None], test.mask[None], test.time)[0]
        error = masked_mae(estimate, test.target, test.target_mask).item()
        print(f"Epoch {epoch}: test MAE {error:.3f}")

    linear = masked_mae(interpolate(test.x, test.mask, test.time), test.target, test.target_mask)
    print(f"Linear interpolation: {linear:.3f}")
    return error, linear.item()


if __name__ == "__main__":
    main()
