"""Forecasts: what is asked of the rows so far, the models that answer, and their validation."""
