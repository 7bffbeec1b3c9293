"""Tomorrow's heating demand from a gappy meter table and a forecast of the temperature."""

import numpy as np
import pandas as pd

from pyg_imts import Forecaster

DAYS, HORIZON = 40, 24


def make_table() -> pd.DataFrame:
    """Three buildings that heat more when it is cold, and by day. Some readings are lost."""
    rng, index = np.random.default_rng(0), pd.date_range("2024-01-01", periods=24 * DAYS, freq="h")
    weather = pd.Series(rng.normal(0, 20, len(index)), index).ewm(span=48).mean()
    temperature = weather + 3 * np.sin((index.hour.to_numpy() - 9) * np.pi / 12)
    need = 18 - temperature + 6 * index.hour.isin(range(7, 19))
    demand = np.outer(need, [12, 20, 31]) * rng.normal(1, 0.03, (len(index), 3))
    demand[rng.random(demand.shape) < 0.1] = np.nan
    return pd.DataFrame(demand, index, ["school", "hall", "clinic"]).assign(temperature=temperature)


def main(model: str = "auto") -> float:
    table = make_table()
    split, buildings = table.index[-7 * 24], table.columns[:3]
    forecaster = Forecaster(HORIZON, model, covariates=["temperature"]).fit(table[:split])

    # The last day's rows hold only what is known ahead.
    today = table.copy()
    today.loc[table.index[-HORIZON] :, buildings] = np.nan
    forecast, lower, upper = forecaster.predict_with_intervals(today)
    print(pd.concat({"low": lower, "forecast": forecast, "high": upper}, axis=1).round()[::6])

    # What it would have said at each hour of the week that it has not seen.
    past = forecaster.backtest(table, start=split)[buildings]
    times = past.index.get_level_values("time")
    truth, yesterday = (each.loc[times, buildings].to_numpy() for each in (table, table.shift(24)))
    share = float(np.nanmean(np.abs(past - truth)) / np.nanmean(np.abs(yesterday - truth)))
    print(f"The error is {share:.0%} of that of repeating the day before.")
    return share


if __name__ == "__main__":
    main()
