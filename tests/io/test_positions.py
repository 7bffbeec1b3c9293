import pytest

from pyg_imts.io import read_positions


@pytest.mark.parametrize(
    "text",
    [
        "sensor_id,lat,lon\n001,40.5,116\n002,39.25,-3\n",
        "index;name;Station;lat;lon\n0;Park;001;40,5;116\n1;Port;002;39,25;-3\n",
        ",code,lat,lon\n0,001,40.5,116\n1,002,39.25,-3\n",
    ],
)
def test_ids_stay_text(save, text):
    assert read_positions(save(text)).to_dict("index") == {
        "001": {"lat": 40.5, "lon": 116},
        "002": {"lat": 39.25, "lon": -3},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,x\na,1\na,2\n", "'a' is listed twice"),
        ("id,x,y\na,1,2\nb,3,\n", "line 3, column 'y'"),
        ("id,place\na,park\n", "holds coordinates"),
        ("a,1.5,2.5\nb,3.5,4.5\n", "line 1 is not a header"),
    ],
)
def test_errors(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_positions(save(text))
