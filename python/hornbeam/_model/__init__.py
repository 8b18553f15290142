"""A model: training one round, predicting, explaining, and what its attributes record."""
