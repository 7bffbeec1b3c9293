"""The benchmark runner: `python -m benchmarks --help`, from a checkout."""
