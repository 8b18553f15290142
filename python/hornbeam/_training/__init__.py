"""The parts of a training run: scores, folds and self-tuning."""
