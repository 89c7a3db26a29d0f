"""Where tasks run: on this machine's threads, or on an executor that the user brings."""

import functools
import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import Any

from threadpoolctl import ThreadpoolController

from .._options import Resources


@dataclass(frozen=True)
class Workers:
    executor: Executor
    stop: Event | None  # asks running tasks to return early; it cannot reach another process


@contextmanager
def workers_for(resources: Resources) -> Iterator[Workers]:
    if resources.executor is not None:
        yield Workers(resources.executor, None)
        return
    stop = Event()
    pool = ThreadPoolExecutor(resources.threads or available_cores())
    try:
        yield Workers(pool, stop)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def serial_blas() -> Any:
    """Keep BLAS on one thread: chains already fill the cores, and its sums depend on its number of threads."""
    return _thread_pools().limit(limits=1, user_api="blas")


@functools.cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found too)

    return ThreadpoolController()
