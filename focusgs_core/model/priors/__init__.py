"""The depth prior: the built-in network, and what may take its place or correct it."""

from focusgs_core.model.priors.prior import DepthPrior, Prior, PriorConfig

__all__ = ["DepthPrior", "Prior", "PriorConfig"]
