"""Where tasks run: on this machine's threads, on a Dask cluster, or on an executor that the user brings."""

import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from threading import Event, Lock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from .._errors import InputError
from .._options import Resources
from .cluster import Cluster, connect
from .progress import ProgressBar

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    executor: Executor
    stop: Event | None  # asks running tasks to return early; it cannot reach another process

    def share(self, values: Sequence[Any]) -> Sequence[Any]:
        """Return what to pass to tasks in place of each value, so that a cluster's workers receive it only once."""
        return self.executor.share(values) if isinstance(self.executor, Cluster) else values


@contextmanager
def connected(resources: Resources) -> Iterator[Resources]:
    """Turn a scheduler's address into an executor."""
    if resources.scheduler is None:
        yield resources
        return
    if resources.executor is not None:
        raise InputError("Give a scheduler or an executor, not both.")
    with connect(resources.scheduler) as cluster:
        yield replace(resources, scheduler=None, executor=cluster)


@contextmanager
def workers_for(resources: Resources) -> Iterator[Workers]:
    with connected(resources) as resources:
        if resources.executor is not None:
            executor = resources.executor
            yield Workers(executor, executor.abandoned if isinstance(executor, _TaskPool) else None)
            return
    stop = Event()
    pool = ThreadPoolExecutor(resources.threads or available_cores())
    try:
        yield Workers(pool, stop)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def spread(
    task: Callable[[Shared, Item, Resources], Result],
    shared: Shared,
    items: Sequence[Item],
    resources: Resources,
    description: str,
) -> list[Result]:
    """Run `task(shared, item, resources)` for each item, such as a fold, and return the results in their order.

    A task may fit models with the resources that it is given. It must be a module's function, and its result must
    follow from its arguments. If several fail, the error is that of the first.
    """
    with serial_blas(), workers_for(resources) as workers, ProgressBar(resources.progress, description, " fits") as bar:
        threads = math.ceil((resources.threads or available_cores()) / max(len(items), 1)) if workers.stop else 1
        (handle,) = workers.share([shared])
        futures: list[Future[Result]] = []
        try:
            futures += (workers.executor.submit(_run, handle, task, item, threads, workers.stop) for item in items)
            bar.show(0, len(items))
            for done, future in enumerate(as_completed(futures), 1):
                if future.exception():
                    break
                bar.show(done, len(items))
            return [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()


def _run(shared: Any, task: Callable[..., Result], item: Any, threads: int, stop: Event | None) -> Result:
    with serial_blas(), _TaskPool(threads, stop or Event()) as pool:
        return task(shared, item, Resources(executor=pool, progress=False))


class _Signal(Event):
    """Another's event, which can be read but not set or cleared."""

    def __init__(self, source: Event) -> None:
        super().__init__()
        self._source = source

    def is_set(self) -> bool:
        return self._source.is_set()


class _TaskPool(ThreadPoolExecutor):
    """Threads for the chains within one task, which end as soon as the task is abandoned."""

    def __init__(self, threads: int, stop: Event) -> None:
        super().__init__(threads)
        self.abandoned = _Signal(stop)

    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        if self.abandoned.is_set():
            raise CancelledError
        return super().submit(function, *args, **kwargs)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _SerialBlas:
    """The limit holds for the whole process, so the first thread to enter sets it and the last to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._inside, self._limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.close()


_SERIAL_BLAS = _SerialBlas()


def serial_blas() -> _SerialBlas:
    """Keep BLAS on one thread: chains already fill the cores, and its sums depend on its number of threads."""
    return _SERIAL_BLAS


@functools.cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found too)

    return ThreadpoolController()
