"""Gradient-boosted trees for CPU and GPU, with XGBoost's interface."""

from .config import config_context, get_config, set_config

__all__ = ["config_context", "get_config", "set_config"]
