"""Benchmarks of the time to a good config, against plain Optuna and other tuners."""
