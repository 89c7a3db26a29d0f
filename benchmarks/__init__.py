"""Measurements of q2-dmsel. Run them from the root of a checkout: `python -m benchmarks --help`."""
