"""Baselines and reproductions. Run one as `python -m benchmarks.NAME`; docs/benchmarks.md has the results."""
