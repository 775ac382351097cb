"""Batches, the training loop, scoring and model files."""
