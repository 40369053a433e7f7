"""Sweeps and comparisons, which take estimators and functions as arguments."""
