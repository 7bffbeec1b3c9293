"""The data types of a sensor series and of records, with their windows, batches and scaling."""

from pyg_imts.data.length_sampler import LengthSampler
from pyg_imts.data.regular import insert_absent_rows, resample
from pyg_imts.data.scaler import Scaler
from pyg_imts.data.sensor_data import SensorData
from pyg_imts.data.sensor_record import SensorRecord
from pyg_imts.data.windows import SlidingWindows

__all__ = [
    "LengthSampler",
    "Scaler",
    "SensorData",
    "SensorRecord",
    "SlidingWindows",
    "insert_absent_rows",
    "resample",
]
