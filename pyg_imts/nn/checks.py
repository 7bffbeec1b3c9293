"""Shape checks whose errors state what was expected."""

from torch import Tensor


def check_shape(name: str, value: Tensor, *expected: int | str) -> None:
    """Raise unless `value` has the `expected` shape. A named axis may have any size."""
    if value.dim() != len(expected) or any(
        not isinstance(size, str) and size != actual
        for size, actual in zip(expected, value.shape, strict=True)
    ):
        shape = ", ".join(str(size) for size in expected)
        raise ValueError(f"Expected '{name}' of shape [{shape}], got {list(value.shape)}")


def check_node_features(x: Tensor, channels: int) -> None:
    """Raise unless `x` has a node axis and `channels` features. Zero or less allows any width."""
    if x.dim() < 2 or (channels > 0 and x.size(-1) != channels):
        width = channels if channels > 0 else "channels"
        raise ValueError(f"Expected 'x' of shape [..., nodes, {width}], got {list(x.shape)}")
