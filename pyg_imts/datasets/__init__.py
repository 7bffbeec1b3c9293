"""Public and synthetic data sets, each one `SensorData` in a PyG `InMemoryDataset`."""

from pyg_imts.datasets.air_quality import AirQuality
from pyg_imts.datasets.exchange_rate import ExchangeRate
from pyg_imts.datasets.synthetic_network import SyntheticNetwork

__all__ = ["AirQuality", "ExchangeRate", "SyntheticNetwork"]
