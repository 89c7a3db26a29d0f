"""Settings for every test."""

import os

from hypothesis import HealthCheck, settings

# pytest-xdist gives each core a process, so BLAS threads would only compete.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")
