"""Exchange rate, from Lai et al. 2018."""

import pandas as pd

from pyg_imts.data import SensorData
from pyg_imts.datasets.base import SeriesDataset

_SHA256 = "6a4fbb561dcdee43f071a83badbeec9223a335552278348656738b556f1c2e9d"


class ExchangeRate(SeriesDataset):
    """Daily rates of eight currencies, 1990 to 2016, with no gaps and no dates: `[7588, 8, 1]`."""

    url = (
        "https://raw.githubusercontent.com/laiguokun/multivariate-time-series-data"
        "/master/exchange_rate/exchange_rate.txt.gz"
    )

    @property
    def raw_file_names(self) -> list[str]:
        return ["exchange_rate.txt.gz"]

    def download(self) -> None:
        self.fetch(self.url, self.raw_file_names[0], _SHA256)

    def read(self) -> SensorData:
        return SensorData.from_frame(pd.read_csv(self.raw_paths[0], header=None))
