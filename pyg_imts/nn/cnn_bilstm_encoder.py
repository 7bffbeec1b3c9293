from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import Linear
from torch_geometric.nn.inits import reset

from pyg_imts.nn.checks import check_shape


class CNNBiLSTMEncoder(nn.Module):
    r"""SaD's attribute encoder: convolutions over time that span all sensors, then a BiLSTM.

    .. math::
        \mathbf{z} = \mathrm{BiLSTM} \Big( \big\Vert_k \,
        \mathrm{ReLU}(\mathbf{K}_k \star \mathbf{X} + \mathbf{b}_k) \Big)

    Each kernel :math:`\mathbf{K}_k` covers every sensor and `k` steps, zero-padded at the ends.

    Args:
        num_nodes: The number of sensors.
        in_channels: Variables a sensor, or `-1` to take that from the first call.
        hidden_channels: Filters a kernel, and the size of each direction's state.
        kernel_sizes: The kernels' widths in steps.

    Shapes:
        - **input:** `x` `[B, T, N, F]`
        - **output:** `[B, T, 2 * hidden]`
    """

    def __init__(
        self,
        num_nodes: int,
        in_channels: int,
        hidden_channels: int,
        kernel_sizes: Sequence[int] = (1, 3, 5),
    ) -> None:
        super().__init__()
        if not kernel_sizes or min(kernel_sizes) < 1:
            raise ValueError(f"Expected positive 'kernel_sizes', got {kernel_sizes}")
        self.num_nodes = num_nodes
        self.in_channels = in_channels
        self.hidden_channels = hidden_channels
        self.kernel_sizes = tuple(kernel_sizes)
        self.kernels = nn.ModuleList(
            Linear(max(num_nodes * in_channels * size, -1), hidden_channels)
            for size in kernel_sizes
        )
        self.lstm = nn.LSTM(
            hidden_channels * len(kernel_sizes),
            hidden_channels,
            batch_first=True,
            bidirectional=True,
        )

    def reset_parameters(self) -> None:
        reset(self.kernels)
        self.lstm.reset_parameters()

    def forward(self, x: Tensor) -> Tensor:
        channels = self.in_channels if self.in_channels > 0 else "channels"
        check_shape("x", x, "batch", "time", self.num_nodes, channels)
        rows = x.flatten(2)
        filtered = [
            kernel(F.pad(rows, (0, 0, (size - 1) // 2, size // 2)).unfold(1, size, 1).flatten(2))
            for size, kernel in zip(self.kernel_sizes, self.kernels, strict=True)
        ]
        return self.lstm(torch.cat(filtered, dim=-1).relu())[0]

    def __repr__(self) -> str:
        sizes = f"{self.num_nodes}, {self.in_channels}, {self.hidden_channels}"
        return f"{type(self).__name__}({sizes}, kernel_sizes={self.kernel_sizes})"
