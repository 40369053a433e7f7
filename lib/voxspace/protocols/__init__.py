"""Experiments: splits, trials and sweeps."""
