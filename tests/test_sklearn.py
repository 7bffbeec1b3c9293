import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from pyg_imts import Classifier, Imputer, Regressor


@parametrize_with_checks(
    [
        Imputer("gaussian"),
        Classifier(
            model_params={"parts": ["kernels", "trees"], "thresholds": 84, "rounds": 2, "folds": 2}
        ),
        Regressor(model_params={"parts": ["kernels"], "thresholds": 168}),
    ],
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_pipeline_keeps_names_and_never_relabels_columns(make_table):
    frame = make_table()[1]
    steps = clone(
        make_pipeline(Imputer("gaussian"), StandardScaler()).set_output(transform="pandas")
    )
    scaled = steps.fit_transform(frame)
    assert scaled.columns.tolist() == steps.get_feature_names_out().tolist() == list(frame)
    assert scaled.index.equals(frame.index)
    reversed_columns = steps[0].transform(frame.iloc[:, ::-1])
    pd.testing.assert_frame_equal(reversed_columns[list(frame)], steps[0].transform(frame))


def test_arrays_become_frames_on_request(make_table):
    values = make_table()[1].to_numpy()
    imputer = Imputer("gaussian").fit(values)
    assert isinstance(imputer.transform(values), np.ndarray)
    with config_context(transform_output="pandas"):
        assert imputer.transform(values).columns.tolist() == ["x0", "x1", "x2", "x3"]
        assert isinstance(imputer.transform([values, values]), list)


def test_an_imputer_can_feed_a_classifier(make_records):
    records, labels = make_records(30)
    records = [record[["hr", "temp"]] for record in records]
    steps = make_pipeline(Imputer("gaussian"), Classifier(model_params={"parts": ["linear"]}))
    assert steps.fit(records, labels).score(records, labels) > 0.8
