"""Splits, trials, evaluation sets, and feature extraction over a corpus."""
