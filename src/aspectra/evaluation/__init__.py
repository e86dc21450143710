"""Metrics, their accumulators, and the linear probe."""
