"""How a fitted Classifier or Regressor did, in sentences for the command and the report."""

import pandas as pd

from pyg_imts.io.names import listed
from pyg_imts.records.classifier import Classifier
from pyg_imts.records.regressor import Regressor

_SENSITIVITIES = (0.5, 0.8, 0.9, 0.95)
_MUCH = 0.5  # Of the model's gain over chance.


def of_fit(estimator: Classifier | Regressor) -> list[str]:
    scores, length = estimator.validation_.loc["blend"], estimator.length_validation_
    lines = [f"Not used: {listed(estimator.ignored_)}."] * bool(estimator.ignored_)
    if count := estimator.num_copies_:
        lines.append(f"{count:,} of the records repeat another. Copies were held out together.")
    if scores.isna().all():
        return [*lines, "There are too few records to hold any out, so nothing was validated."]
    judged = "moments of held-out records" if estimator.online else "held-out records"
    lines.append(f"On {judged}, with 95% intervals:")
    if isinstance(estimator, Classifier):
        lines += _of_classes(estimator, scores)
        name, key, chance = "AUROC", "auroc", 0.5
    else:
        lines += [
            f"  R² {_ranged(scores, 'r2', '.2f')}, mean absolute error "
            f"{_ranged(scores, 'mae', '.4g')}, RMSE {_ranged(scores, 'rmse', '.4g')}.",
            f"  The 90% intervals held {_ranged(scores, 'coverage', '.0%')} of the values, and "
            f"were {scores['width']:.4g} wide on average.",
        ]
        name, key, chance = "R²", "r2", 0.0
    what = "The time elapsed" if estimator.online else "A record's length"
    lines.append(f"  {what} alone gives {name} {_ranged(length, key, '.2f')}.")
    if not scores[f"{key}_low"] > chance:
        lines.append("That may be chance: these records do not show that the model works.")
    elif length[f"{key}_low"] - chance > _MUCH * (scores[key] - chance) and not estimator.online:
        lines.append("That is much of the result. Check that the outcome did not end the records.")
    return lines


def at_threshold(classifier: Classifier, threshold: float, positive: object = None) -> str:
    table = classifier.thresholds(positive)
    row = table.iloc[abs(table.index - threshold).argmin()]
    if pd.isna(row["flagged"]):
        return "There were too few records to validate any threshold."
    if pd.isna(row["precision"]):
        return f"No held-out record reached a threshold of {row.name:g}."
    rates = (f"{n} {_ranged(row, n, '.0%')}" for n in ("sensitivity", "precision", "specificity"))
    return f"On held-out records, a threshold of {row.name:g} gave {', '.join(rates)}."


def telling_thresholds(classifier: Classifier, positive: object = None) -> pd.DataFrame:
    """The highest that reach some usual sensitivities."""
    table = classifier.thresholds(positive)
    reached = (table.index[table["sensitivity"] >= wanted].max() for wanted in _SENSITIVITIES)
    return table[table.index.isin(list(reached))].iloc[::-1]


def _of_classes(classifier: Classifier, scores: pd.Series) -> list[str]:
    shares = [classifier.thresholds(c)["precision"].iloc[0] for c in classifier.classes_.tolist()]
    areas = f"  AUROC {_ranged(scores, 'auroc', '.3f')}, AUPRC {_ranged(scores, 'auprc', '.3f')}"
    if len(shares) == 2:
        share = classifier.thresholds()["precision"].iloc[0]
        areas += f" for {classifier.positive_!r}, whose share is {share:.1%}"
    return [
        f"{areas}.",
        f"  Accuracy {_ranged(scores, 'accuracy', '.1%')} against {max(shares):.1%} for the "
        f"commonest class, Brier score {_ranged(scores, 'brier', '.3f')}.",
    ]


def _ranged(scores: pd.Series, name: str, form: str) -> str:
    value, low, high = (format(scores[name + end], "z" + form) for end in ("", "_low", "_high"))
    return f"{value} ({low} to {high})"
