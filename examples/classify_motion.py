"""DynIMTS in a plain PyTorch loop, on a smart watch's motion with half of the readings hidden."""

import sys
from pathlib import Path

import torch
from torch_geometric.loader import DataLoader

from pyg_imts.data import LengthSampler
from pyg_imts.datasets import UEA
from pyg_imts.models import DynIMTS
from pyg_imts.transforms import PointMissing


def main(root: str | Path = "data/uea", epochs: int = 12) -> float:
    torch.manual_seed(0)
    train = UEA(root, "BasicMotions", "train", transform=PointMissing(0.5))
    test = UEA(root, "BasicMotions", "test", transform=PointMissing(0.5, seed=0))
    loader = DataLoader(train, batch_sampler=LengthSampler(train.length, batch_size=10))

    model = DynIMTS(len(train.sensors), 1, hidden_channels=16, num_classes=len(train.classes))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    for _ in range(epochs):
        for batch in loader:
            optimizer.zero_grad()
            model.loss(batch.binned(4).padded()).backward()  # The mean of every four rows.
            optimizer.step()

    batch = next(iter(DataLoader(test, batch_size=len(test)))).binned(4).padded()
    with torch.no_grad():
        logits = model.eval()(batch.x, batch.mask, batch.time, length=batch.length)
    accuracy = (logits.argmax(1) == batch.y).float().mean().item()
    print(f"Test accuracy {accuracy:.0%}, over {', '.join(train.classes)}")
    return accuracy


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "data/uea")
