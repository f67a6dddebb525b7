"""Benchmarks. `make bench` runs them all, and docs/contributing/benchmark.md has the method."""
