import numpy as np
import pandas as pd
import polars as pl
import pytest

from pyg_imts import Imputer, load
from pyg_imts.data import SensorData
from pyg_imts.series import blocks
from pyg_imts.series.checking.grid import BridgedGrid
from pyg_imts.series.checking.runs import CellRuns

FAULTS = {
    "spike": (0, slice(100, 101)),
    "stuck": (1, slice(200, 230)),
    "dead": (2, slice(300, 350)),
    "shift": (3, slice(420, 460)),
}


def flags_of(frame, **settings):
    return Imputer(**settings).fit_checks(frame).flag(frame)


@pytest.fixture(scope="module")
def tables(make_table):
    """The truth, a copy with gaps and one fault of each kind, and its right flags."""
    truth, gappy = make_table(rows=600, sensors=5, missing=0.05)
    faulty = truth.copy()
    faulty.iloc[100, 0] += 8
    faulty.iloc[200:230, 1] = truth.iloc[199, 1]
    faulty.iloc[300:350, 2] = 0
    faulty.iloc[420:460, 3] += 15
    gaps = gappy.isna()
    gaps.iloc[[99, 100, 101, 199]] = False
    expected = pd.DataFrame("", truth.index, truth.columns)
    for kind, (column, rows) in FAULTS.items():
        expected.iloc[rows, column] = kind
    return truth, faulty.mask(gaps), expected.mask(gaps, "")


@pytest.fixture(scope="module")
def imputer(tables):
    return Imputer("gaussian").fit(tables[1])


@pytest.fixture(scope="module")
def causal(tables):
    return Imputer("gaussian", causal=True).fit(tables[1])


def test_each_fault_gets_its_name_and_little_else_does(imputer, tables):
    _, faulty, expected = tables
    flags = imputer.flag(faulty).fillna("")
    assert (flags == expected)[expected != ""].all(axis=None)
    assert (flags != expected).sum().sum() <= 3  # Of 2,700, noise makes one in a thousand odd.
    scores = imputer.anomaly_scores(faulty)
    assert scores.isna().equals(faulty.isna())
    assert scores.where(expected != "").min(axis=None) >= 1 > scores.iloc[:80].max(axis=None)


def test_readings_are_kept_and_no_fill_leans_on_a_flagged_one(imputer, tables):
    faulty = tables[1]
    filled = imputer.transform(faulty)
    assert filled.mask(faulty.isna()).equals(faulty)
    louder = faulty.copy()
    louder.iloc[100, 0], louder.iloc[300:350, 2] = 90, -20 + 0 * louder.iloc[300:350, 2]
    others = imputer.transform(louder)
    np.testing.assert_allclose(filled.where(faulty.isna()), others.where(faulty.isna()))


def test_nothing_is_learned_from_a_dead_sensor(imputer, tables):
    truth, faulty, _ = tables
    silent = faulty.assign(s2=np.nan)
    assert abs((imputer.transform(silent) - truth)["s2"].mean()) < 0.5  # Its zeros would give 4.


def test_a_repair_replaces_the_flagged_readings_alone(imputer, tables, tmp_path):
    truth, faulty, expected = tables
    imputer.save(tmp_path / "model")
    repairer = load(tmp_path / "model").set_params(repair=True)
    repaired, lower, upper = repairer.transform_with_intervals(faulty)
    assert ((repaired != faulty) & faulty.notna()).equals(
        is_flagged := imputer.flag(faulty).notna()
    )
    assert (repaired - truth).abs().where(expected != "").max(axis=None) < 2.5
    assert (lower < upper).equals(is_flagged | faulty.isna())


def test_a_lasting_shift_is_flagged_and_followed_unless_it_is_repaired(imputer, tables):
    moved = tables[0].copy()
    moved.iloc[400:, 0] += 15
    moved.iloc[500, 0] = np.nan
    assert (imputer.flag(moved)["s0"].dropna() == "shift").sum() == 199
    offsets = [
        (each.transform(moved) - tables[0]).iloc[500, 0]
        for each in (imputer, Imputer("gaussian", repair=True).fit(tables[0]))
    ]
    assert offsets == pytest.approx([15, 0], abs=2)


@pytest.mark.parametrize("size", [4, 30])
@pytest.mark.parametrize("rows", [1, 3, 30])
@pytest.mark.parametrize("is_causal", [False, True])
def test_an_event_that_the_neighbours_share_is_no_fault(tables, size, rows, is_causal):
    frame = tables[0].copy()
    frame.iloc[300 : 300 + rows] += size * frame.std()
    assert flags_of(frame, causal=is_causal).isna().all(axis=None)


def test_a_step_is_no_spike_and_a_short_burst_is(tables):
    frame = tables[0][["s0"]].copy()
    frame.iloc[200:] += 40
    frame.iloc[400:402] += 60
    assert np.flatnonzero(flags_of(frame).notna()).tolist() == [400, 401]


@pytest.fixture(scope="module")
def site():
    """Columns that stand still for good reasons, with a drought and a holiday."""
    rng, times = np.random.default_rng(0), pd.date_range("2024", periods=2000, freq="h")

    def slow(memory):
        walk = pd.Series(rng.standard_normal(2000)).ewm(span=memory).mean().to_numpy()
        return walk / walk.std()

    hour, is_usual = times.hour.to_numpy(), (np.arange(2000) // 400) != 2
    rain = np.maximum(slow(8) - 1, 0) * rng.gamma(2, 2, 2000) * is_usual
    power = rng.normal(50, 3, 2000) * ((hour >= 7) & (hour < 18) & is_usual)
    sun = np.sin((hour - 6) / 12 * np.pi).clip(0) * rng.uniform(200, 800, 2000)
    columns = {
        "rain": rain,
        "other rain": rain * rng.gamma(8, 1 / 8, 2000),
        "sun": sun,
        "sun with an offset": np.where(sun > 1, sun, -1.5),
        "humidity": (80 + 18 * slow(100) + rng.standard_normal(2000)).clip(max=100).round(),
        "power": power,
        "meter": 10_000 + power.cumsum(),
        "setting": rng.choice([18, 19, 20, 22.5], 40).repeat(50),
        "daily value": rng.normal(5, 1, 84).repeat(24)[:2000],
        "nightly job": rng.normal(5, 0.2, 2000) + 10 * (hour == 3),
        "constant": 7.0,
    }
    return pd.DataFrame(columns, times).round(1)


@pytest.mark.parametrize("is_causal", [False, True])
def test_dry_days_nights_idle_meters_and_saturation_are_fine(site, is_causal):
    flags = flags_of(site, causal=is_causal)
    assert flags.count().drop("humidity").sum() == 0
    assert flags["humidity"].count() < 5
    assert flags["humidity"][site["humidity"] == 100].count() == 0


def test_faults_in_those_kinds_are_still_found(site):
    site = site.copy()
    site.iloc[1300:1900, 0] = site.iloc[500:520, 4] = site.iloc[700:703, 6] = 0
    site.iloc[300, 6] += 1e5
    flags = flags_of(site)
    assert (flags["rain"].iloc[1300:1900] == "dead").all()
    assert (flags["humidity"].iloc[500:520] == "dead").all()
    assert flags["meter"].dropna().tolist() == ["spike", "dead", "dead", "dead"]


def test_a_thermometer_that_is_dead_for_long_is_not_taken_for_rain():
    rng = np.random.default_rng(0)
    warmth = 15 + 10 * np.sin(np.arange(3000) / 58) + rng.standard_normal(3000)
    frame = pd.DataFrame({"temperature": np.where(np.arange(3000) < 1900, warmth, 0)})
    imputer = Imputer().fit_checks(frame)
    assert (imputer.flag(frame)["temperature"] == "dead").sum() == 1100
    assert imputer.kinds_.tolist() == ["continuous"]


@pytest.mark.parametrize(
    ("fault", "kind"), [(0, "dead"), (np.nan, "stuck")], ids=["dropping out", "sticking"]
)
def test_a_sensor_that_fails_again_and_again_is_not_taken_to_rest(tables, fault, kind):
    frame = tables[0].assign(twin=tables[0]["s0"] + np.random.default_rng(0).normal(0, 0.3, 600))
    is_faulty = np.arange(600) % 60 >= 38
    frame["s0"] = frame["s0"].mask(is_faulty, fault).ffill()
    assert (flags_of(frame)["s0"] == kind).tolist() == is_faulty.tolist()


def test_a_logger_s_glitch_is_no_shared_event_and_a_frequent_code_is_no_reading(tables):
    frame = tables[0].copy()
    frame.iloc[105, 1:], frame.iloc[205], frame.iloc[::10, 0] = 0, -200, -999
    assert (flags_of(frame) == "spike")[frame <= 0].all(axis=None)
    assert flags_of(frame).count().sum() < 75


def test_a_brief_shift_is_found_if_it_is_glaring(tables):
    frame = tables[0].copy()
    frame.iloc[300:306, 0] += 500
    assert flags_of(frame)["s0"].iloc[299:307].fillna("").tolist() == ["", *["shift"] * 6, ""]


def test_faults_in_a_short_table_are_found(tables):
    frame = tables[0].iloc[:32].copy()
    frame.iloc[10:15, 0], frame.iloc[2:12, 1] = 0, frame.iloc[1, 1]
    frame.iloc[20, 2] += 25
    assert flags_of(frame).count().tolist() == [5, 10, 1, 0, 0]


@pytest.mark.parametrize("rows", [25, 40, 100, 170])
def test_nights_and_stoppages_are_fine_however_few_the_table_holds(site, rows):
    flags = flags_of(site[["rain", "sun", "power", "meter"]].iloc[12 : 12 + rows])
    assert flags.count().sum() == 0


def test_a_machine_s_holiday_is_fine_though_the_fit_saw_none(site):
    flags = Imputer().fit_checks(site[["power"]].iloc[:300]).flag(site[["power"]])
    assert not flags["power"].eq("dead").any()


def test_days_without_sunshine_are_dead_unless_it_is_named_an_amount(site):
    frame = site[["sun"]].copy()
    frame.iloc[492:700] = 0
    assert (flags_of(frame)["sun"].iloc[492:700] == "dead").all()
    assert flags_of(frame, amounts=["sun"]).count().sum() == 0


def test_a_storm_after_a_few_showers_is_fine():
    rain = np.zeros(60)
    rain[[5, 6, 20, 31, 32, 45]] = 0.4, 1.2, 0.2, 2.6, 31, 0.8
    assert flags_of(pd.DataFrame({"rain": rain})).count().sum() == 0


def test_a_stream_lets_a_river_rise():
    rng = np.random.default_rng(0)
    storms = pd.Series(rng.gamma(1, 100, 1500) * (rng.random(1500) < 0.04))
    river = (2 + storms.ewm(alpha=0.2).mean() + rng.normal(0, 0.03, 1500)).to_frame("flow")
    assert flags_of(river, causal=True).count().sum() == 0


@pytest.mark.parametrize(("rates", "stuck"), [([80, 90, 70, 80], 0), ([83, 91, 76, 87], 4 * 19)])
def test_paced_hearts_are_not_stuck(rates, stuck):
    pulse = np.random.default_rng(0).normal(80, 8, (30, 48)).round()
    pulse[:4, 10:30], pulse[:4, [9, 30]] = np.array(rates)[:, None], 74
    flags = flags_of([pd.DataFrame({"pulse": stay}) for stay in pulse])
    assert (pd.concat(flags)["pulse"] == "stuck").sum() == stuck


def test_trusted_columns_are_never_flagged(tables):
    faulty = tables[1].copy()
    faulty.iloc[50, 2] = 1e6
    assert flags_of(faulty, trusted=["s2"]).count().astype(bool).tolist() == [1, 1, 0, 1, 0]
    assert flags_of(faulty, trusted=True).isna().all(axis=None)
    with pytest.raises(ValueError, match="'trusted' names 'nothing'"):
        flags_of(faulty, trusted=["nothing"])


def test_a_stream_flags_as_the_whole_table_does(causal, tables, tmp_path):
    rows = np.r_[92:96, 98:104, 196:212, 296:304, 416:460]  # With absent rows, and with holes.
    faulty = tables[1].iloc[rows]
    stream, found = causal.stream(), []
    for number, (_, row) in enumerate(faulty.iterrows()):
        if number in (22, 50):  # Amid a stuck run, and amid a shift.
            stream.save(tmp_path / "state")
            stream = causal.stream(tmp_path / "state")
        stream.update(row)
        found.append(stream.flags.fillna("").tolist())
    flags = causal.flag(faulty).fillna("")
    assert found == flags.to_numpy().tolist()
    assert set(flags.stack()) == {"", *FAULTS}


def test_later_rows_change_no_causal_flag_or_score(causal, tables):
    faulty = tables[1]
    for stop in (101, 210, 440):
        scores = causal.anomaly_scores(faulty.iloc[:stop])
        np.testing.assert_allclose(scores, causal.anomaly_scores(faulty).iloc[:stop], atol=1e-4)


@pytest.mark.parametrize("name", ["imputer", "causal"])
def test_blocks_and_other_records_change_no_flag(name, request, tables, monkeypatch):
    imputer, faulty = request.getfixturevalue(name), tables[1]
    pieces = [faulty.iloc[:203], faulty.iloc[203:440], faulty.iloc[440:]]
    for piece, flags in zip(pieces, imputer.flag(pieces), strict=True):
        assert flags.fillna("").equals(imputer.flag(piece).fillna(""))
    whole = imputer.flag(faulty).fillna("")
    monkeypatch.setattr(blocks, "block_rows", lambda model: 310)
    assert imputer.flag(faulty).fillna("").equals(whole)


def test_flags_come_in_the_form_of_the_table(tables):
    faulty = tables[1]
    expected = flags_of(faulty).fillna("")
    words, shuffled = expected.to_numpy(), faulty.sample(frac=1, random_state=0)
    assert (flags_of(shuffled).fillna("").sort_index() == expected).all(axis=None)
    polars = flags_of(pl.from_pandas(faulty.reset_index())).drop("time")
    assert (polars.fill_null("").to_numpy() == words).all()
    for form in (faulty.to_numpy(), SensorData.from_frame(faulty)):
        assert (pd.DataFrame(flags_of(form).reshape(600, 5)).fillna("") == words).all(axis=None)
    events = faulty.melt(ignore_index=False, var_name="sensor").reset_index()
    flags = flags_of(events, time="time", sensor="sensor")
    assert flags["value"].fillna("").tolist() == words.T.ravel().tolist()


def test_an_unknown_column_and_a_model_without_checks_are_errors(imputer, tables, request):
    with pytest.raises(ValueError, match="other"):
        imputer.flag(tables[1].assign(other=1.0))
    old = load(request.config.rootpath / "tests/saving/files/v2-gaussian.safetensors")
    with pytest.raises(ValueError, match="no checks"):
        old.flag(tables[1])


@pytest.mark.parametrize("name", ["imputer", "causal"])
def test_the_left_out_error_is_that_of_the_joint_density(name, request, tables):
    model = request.getfixturevalue(name).fitted_.table_model
    left_out = model.checker.comparisons.spikes.left_out
    x = np.random.default_rng(0).standard_normal((20, 5)).astype(np.float32)
    grid = BridgedGrid(x, x == x, np.arange(20) / 24, np.zeros(20, int))
    gaussian, rows = left_out.gaussian, slice(11 if left_out.causal else 20)
    lags = [each.double().numpy() for each in gaussian.equations.matrices]
    z, drift = left_out(grid).z.astype(float), gaussian.drift(grid.series()).numpy()

    def energy(change):
        moved = z.copy()
        moved[10, 2] += change
        misfit = sum(np.roll(moved, lag, 0) @ each.T for lag, each in enumerate(lags)) - drift
        return np.square(misfit[rows]).sum()

    curve = np.polyfit([-1, 0, 1], [energy(change) for change in (-1, 0, 1)], 2)
    assert left_out(grid).error[10, 2] == pytest.approx(curve[1] / (2 * curve[0]), rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_runs_are_those_that_pandas_finds(seed):
    rng = np.random.default_rng(seed)
    keys, is_first = rng.choice([0, 0, 0, 1, np.nan], (60, 3)), rng.random(60) < 0.1
    for column in range(3):
        cells = pd.DataFrame({"key": keys[:, column], "record": is_first.cumsum()}).dropna()
        runs = cells.groupby((cells != cells.shift()).any(axis=1).cumsum())["key"]
        for is_causal, lengths in enumerate([runs.transform("size"), runs.cumcount() + 1]):
            own = CellRuns(keys, is_first, bool(is_causal))
            found = own.scatter(own.total(np.ones(len(own.row))))
            assert found[cells.index, column].tolist() == lengths.tolist()


def test_faults_in_real_air_quality_are_found(real_data, monkeypatch):
    from benchmarks import tables
    from benchmarks.tasks import faults

    monkeypatch.setenv("PYG_IMTS_DATA", str(real_data))
    frame = tables.beijing()[0].iloc[:3000]
    spike = 6 * (frame - (frame.shift() + frame.shift(-1)) / 2).std()
    spoiled, planted = faults.plant(frame, (*FAULTS,)[:3], spike, np.random.default_rng(0))
    found = flags_of(spoiled).notna().to_numpy()
    assert all(found[planted == kind].mean() > 0.9 for kind in ("spike", "stuck", "dead"))
    assert found[(planted == "") & (frame.notna() & ~faults.own_faults(frame))].mean() < 0.006
