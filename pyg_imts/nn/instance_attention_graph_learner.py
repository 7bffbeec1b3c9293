import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.typing import OptTensor

from pyg_imts.nn.checks import check_shape

_EPS = 1e-6


def _min_max(matrix: Tensor) -> Tensor:
    shifted = matrix - matrix.amin((-2, -1), keepdim=True)
    return shifted / (shifted.amax((-2, -1), keepdim=True) + _EPS)


class InstanceAttentionGraphLearner(nn.Module):
    r"""Learns a directed graph from node states, as in DynIMTS (Han et al., Eq. 1 and 2).

    .. math::
        \tilde{\mathbf{A}} &= \mathbf{S} \mathbf{S}^\top, \qquad
        \mathbf{M} = \mathrm{softmax} \Big( \tilde{\mathbf{A}} \mathbf{W}_Q
        (\tilde{\mathbf{A}} \mathbf{W}_K)^\top / \sqrt{d_K} \Big) \tilde{\mathbf{A}}

        \mathbf{A} &= \mathrm{sigmoid} \big( \mathbf{W}_a \,
        \mathrm{minmax}(\bar{\mathbf{M}}) + \mathbf{B} \big)

    where :math:`\mathbf{S}` holds the states scaled to unit length. In training,
    :math:`\bar{\mathbf{M}}` is the mean over the batch. In eval mode each record blends its own
    :math:`\mathbf{M}` with the running mean from training, so batch mates change nothing.
    :math:`\tilde{\mathbf{A}}` is never formed: the products go through its low-rank factors.

    Args:
        num_nodes: The number of nodes.
        key_channels: :math:`d_K`. Equal to the states' size, it lets attention run fused.
        attention: If `False`, :math:`\mathbf{M} = \tilde{\mathbf{A}}`.
        rescale: Apply min-max normalisation to the result too.
        self_loops: Keep the diagonal instead of zeroing it.
        bias: Learn :math:`\mathbf{B}`, one number an edge.
        pool: `"training"`, or `"batch"` to pool over the batch in eval mode too, as the paper does.
        adaptation: In eval mode, the share of the record's own term in the blend.
        momentum: The rate of the moving averages, over training calls and along a stream.

    Shapes:
        - **input:** `h` `[B, N, F]`
        - **output:** `adj_t` `[N, N]` when pooled, otherwise `[B, N, N]`
    """

    running_term: Tensor
    off_diagonal: Tensor

    def __init__(
        self,
        num_nodes: int,
        key_channels: int = 16,
        attention: bool = True,
        rescale: bool = False,
        self_loops: bool = False,
        bias: bool = True,
        pool: str = "training",
        adaptation: float = 0.1,
        momentum: float = 0.05,
    ) -> None:
        super().__init__()
        if pool not in ("training", "batch"):
            raise ValueError(f"Expected 'pool' to be 'training' or 'batch', got {pool!r}")
        self.num_nodes = num_nodes
        self.key_channels = key_channels
        self.rescale = rescale
        self.self_loops = self_loops
        self.pool = pool
        self.adaptation = adaptation
        self.momentum = momentum
        square = (num_nodes, num_nodes)
        self.query_key = (
            nn.Parameter(torch.empty(num_nodes, 2 * key_channels)) if attention else None
        )
        self.weight = nn.Parameter(torch.empty(square))
        self.bias = nn.Parameter(torch.empty(square)) if bias else None
        self.register_buffer("running_term", torch.empty(square))
        self.register_buffer("off_diagonal", 1 - torch.eye(num_nodes), persistent=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        spread = self.num_nodes**-0.5
        if self.query_key is not None:
            nn.init.normal_(self.query_key, std=spread)
        nn.init.uniform_(self.weight, -spread, spread)
        if self.bias is not None:
            nn.init.zeros_(self.bias)
        self.running_term.zero_()

    def forward(self, h: Tensor) -> Tensor:
        return self.step(h)[0]

    def step(self, h: Tensor, state: OptTensor = None) -> tuple[Tensor, OptTensor]:
        """The graph, and the `state` for a stream's next call: each record's recent term."""
        check_shape("h", h, "batch", self.num_nodes, "channels")
        unit = F.normalize(h, dim=-1, eps=_EPS)
        attended = unit
        if self.query_key is not None:
            query, key = (unit @ (unit.mT @ self.query_key)).unsqueeze(1).chunk(2, dim=-1)
            attended = F.scaled_dot_product_attention(query, key, unit.unsqueeze(1)).squeeze(1)

        if self.training or self.pool == "batch":
            term = attended.transpose(0, 1).flatten(1) @ unit.transpose(0, 1).flatten(1).T / len(h)
            if self.training:
                self.running_term.lerp_(term.detach().to(self.running_term.dtype), self.momentum)
            return self._adjacency(term), state

        own = (attended @ unit.mT).to(self.running_term.dtype)
        state = own if state is None else state.lerp(own, self.momentum)
        return self._adjacency(self.running_term.lerp(state, self.adaptation)), state

    def mean_graph(self) -> Tensor:
        """The `[N, N]` graph of the running mean from training."""
        return self._adjacency(self.running_term)

    def _adjacency(self, term: Tensor) -> Tensor:
        logits = self.weight @ _min_max(term)
        adj_t = (logits if self.bias is None else logits + self.bias).sigmoid()
        if self.rescale:
            adj_t = _min_max(adj_t)
        return adj_t if self.self_loops else adj_t * self.off_diagonal

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_nodes}, key_channels={self.key_channels})"
