"""Run notebooks in batch: parameters, execution and reports."""
