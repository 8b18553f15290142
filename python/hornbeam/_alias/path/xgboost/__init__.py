"""Hornbeam under XGBoost's name, as `hornbeam run` and `hornbeam-xgboost` provide it."""

from hornbeam._alias import fill as _fill

_fill(globals())
