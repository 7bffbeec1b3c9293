"""Estimators of records: the Classifier, the Regressor, and the parts that they blend."""
