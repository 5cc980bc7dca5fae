"""Base models: one Gaussian a pixel."""
