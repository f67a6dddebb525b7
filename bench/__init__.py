"""Benchmarks. `make bench` runs them all, and docs/benchmark.md has the method."""
