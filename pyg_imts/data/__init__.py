"""The data type of a sensor series, its windows and its scaling."""

from pyg_imts.data.scaler import Scaler
from pyg_imts.data.sensor_data import SensorData
from pyg_imts.data.windows import SlidingWindows

__all__ = ["Scaler", "SensorData", "SlidingWindows"]
