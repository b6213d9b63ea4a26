"""Benchmarks, run by `make bench`. Their figures and method are in docs/performance.md."""
