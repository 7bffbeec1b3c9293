"""Figures quoted from papers, by data set and model. None was measured here."""

_AWR = {
    "rits": (83.8, 73.2, 69.2, 56.0, 59.0),
    "raindrop": (52.5, 47.5, 47.7, 50.6, 34.6),
    "grin-forward-ones": (79.1, 80.0, 77.4, 76.5, 76.5),
    "dynimts": (84.4, 83.5, 77.2, 78.6, 78.8),
}

PUBLISHED: dict[str, dict[str, str]] = {
    "aqi36": {
        # From the SPIN paper.
        **{"mean": "53.48", "knn": "30.21", "mf": "30.54", "mice": "30.37"},
        **{"brits": "14.50", "grin": "12.08"},
        # From the DynIMTS paper, like all the rest.
        **{"rits": "16.8", "grin-forward": "15.8", "grin-forward-ones": "15.7", "dynimts": "14.9"},
        "csdi": "9.51, second-hand",
    },
    "p12-short-stay-paper": {
        "rits": "71.2 / 16.4",
        "raindrop": "60.9 / 14.7",
        "grin-forward-ones": "70.8 / 12.5",
        "dynimts": "75.1 / 25.2",
        "dynimts graph=False": "57.9 / 8.6",
        "dynimts graph_norm=True": "59.3 / 9.7",
        "dynimts instance_attention=False": "69.3 / 18.7",
    },
    "p19-paper": {
        "rits": "86.7 / 47.2",
        "raindrop": "74.1 / 33.6",
        "grin-forward-ones": "87.1 / 48.4",
        "dynimts": "87.1 / 48.4",
        "dynimts graph=False": "81.1 / 39.1",
        "dynimts graph_norm=True": "83.4 / 42.1",
        "dynimts instance_attention=False": "85.2 / 46.0",
    },
    **{
        f"awr-{10 * (position + 1)}": {model: str(row[position]) for model, row in _AWR.items()}
        for position in range(5)
    },
}
