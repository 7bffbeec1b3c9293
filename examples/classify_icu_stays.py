"""Predict death in hospital from the first two days of an ICU stay (PhysioNet 2012)."""

import sys
from pathlib import Path

from sklearn.metrics import average_precision_score, roc_auc_score

from pyg_imts import Classifier
from pyg_imts.datasets import PhysioNet2012


def main(root: str | Path = "data/physionet2012", stays: int | None = None) -> float:
    dataset = PhysioNet2012(root, label="death")[:stays]
    split = len(dataset) * 2 // 3
    train, train_labels = dataset[:split].to_frame()
    test, test_labels = dataset[split:].to_frame()

    classifier = Classifier(static=dataset.static_names, record="record", time="time")
    classifier.fit(train, train_labels)
    print(classifier.validation_.round(3))

    risk = classifier.predict_proba(test)[1]
    auroc = roc_auc_score(test_labels, risk)
    print(f"Test AUROC {auroc:.3f}, AUPRC {average_precision_score(test_labels, risk):.3f}")
    print(f"Mean predicted risk {risk.mean():.1%}, observed {test_labels.mean():.1%}")
    return auroc


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "data/physionet2012")
