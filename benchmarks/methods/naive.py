"""The fills that need no model, from pandas."""

import pandas as pd


class Naive:
    def __init__(self, rule: str) -> None:
        self.rule = rule

    def fit(self, train: pd.DataFrame) -> None:
        self.mean = train.mean().fillna(train.mean().mean())

    def transform(self, gappy: pd.DataFrame) -> pd.DataFrame:
        if self.rule == "last":
            gappy = gappy.ffill()
        elif self.rule == "linear":
            gappy = gappy.interpolate("index", limit_direction="both")
        return gappy.fillna(self.mean)
