"""Losses, the training loop, metrics and evaluation protocols."""
