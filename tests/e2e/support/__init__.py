"""What the end-to-end tests and the benchmarks share. conftest.py makes fixtures of it."""
