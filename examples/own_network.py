"""Our layers in a user's own PyG network, which classifies the members of a karate club."""

import torch
import torch.nn.functional as F
from torch_geometric.datasets import KarateClub
from torch_geometric.nn import GCNConv, Sequential

from pyg_imts.nn import GATNodeEdgeConv, GraphGRUCell, ThresholdGCNConv


def main() -> float:
    torch.manual_seed(0)
    dataset = KarateClub()
    data = dataset[0]
    network = Sequential(
        "x, edge_index",
        [
            (ThresholdGCNConv(-1, 16), "x, edge_index -> x"),
            (GATNodeEdgeConv(16, 16), "x, edge_index -> x"),
            (GraphGRUCell(16, 16), "x, edge_index -> x"),
            (GCNConv(16, dataset.num_classes), "x, edge_index -> x"),
        ],
    )
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(50):
        optimizer.zero_grad()
        logits = network(data.x, data.edge_index)
        F.cross_entropy(logits[data.train_mask], data.y[data.train_mask]).backward()
        optimizer.step()

    correct = network(data.x, data.edge_index).argmax(1) == data.y
    accuracy = correct[~data.train_mask].float().mean().item()
    print(f"Accuracy on the unlabelled members: {accuracy:.2f}")
    return accuracy


if __name__ == "__main__":
    main()
