"""A Dask cluster as an executor. Dask places the tasks, and repeats those of a worker that is lost."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from typing import Any, TypeVar

from .._errors import InputError
from .._version import __version__

Result = TypeVar("Result")
CONNECT_SECONDS = 5
WORKER_SECONDS = 5  # before the user is told that the scheduler has no worker


class ClusterError(InputError):
    """The cluster cannot be reached, or was lost."""


@dataclass(frozen=True)
class _Handle:
    """One of the values that the workers hold."""

    values: Any  # a Dask future
    index: int


class _Parcel:
    """Keeps Dask from searching a value for futures, copying its containers or measuring its every part."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Cluster(Executor):
    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)

    def share(self, values: Sequence[Any]) -> list[_Handle]:
        """Send values to every worker. A handle stands for its value as the first argument of a task."""
        # The result of a task, unlike scattered data, outlives the loss of every worker that held it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            held = self._client.submit(pickle.loads, pickle.dumps(_Parcel(values)), pure=False)
        # Or Dask would start all tasks on the one worker that has them. If a worker leaves meanwhile, so be it.
        with suppress(OSError, ValueError, AssertionError):
            self._client.replicate(held)
        return [_Handle(held, index) for index in range(len(values))]

    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        handle, *rest = args
        return self._executor.submit(_call, handle.values, _Parcel((function, handle.index, rest, kwargs)))


def _call(shared: _Parcel, task: _Parcel) -> Any:
    function, index, args, kwargs = task.value
    return function(shared.value[index], *args, **kwargs)


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Connect to a scheduler. Leaving cancels the remaining tasks, and frees what the workers were sent."""
    try:
        import distributed
    except ImportError as error:
        raise ClusterError("A scheduler needs Dask. Install it with: pip install 'q2-dmsel[dask]'") from error
    if not address.strip():
        raise ClusterError("The scheduler's address is empty. Give it as tcp://HOST:PORT.")
    # A client that fails for any cause but the network hangs at exit, so the other causes are looked for first.
    if address.startswith("tls://") and not distributed.Security().get_tls_config_for_role("client")["ca_file"]:
        raise ClusterError("A tls:// address needs certificates. Name them in Dask's setting distributed.comm.tls.")
    try:
        distributed.comm.get_address_host(address)
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise ClusterError(
            f"Cannot reach a Dask scheduler at {address!r}. Check that `dask scheduler` is running there, and give "
            f"the address that it prints, as tcp://HOST:PORT. Dask said: {error}"
        ) from error
    try:
        _await_workers(client, address)
        yield Cluster(client)
    except distributed.KilledWorker as error:
        raise ClusterError(
            "Several workers died in turn on one task. They probably ran out of memory; raise their --memory-limit."
        ) from error
    except (CancelledError, distributed.comm.CommClosedError) as error:
        raise ClusterError(f"The Dask scheduler at {address!r} was lost, or it cancelled the work.") from error
    finally:
        client.close(timeout=CONNECT_SECONDS)


def _await_workers(client: Any, address: str) -> None:
    """Wait for the first worker, which may be in a batch queue, and check that those present run this version."""
    from distributed import TimeoutError

    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        warnings.warn(f"Waiting for a worker. Start one with `dask worker {address}`.", RuntimeWarning, stacklevel=2)
        client.wait_for_workers(1)
    for worker, version in client.run(metadata.version, "q2-dmsel", on_error="return").items():
        if isinstance(version, str | metadata.PackageNotFoundError) and version != __version__:
            has = f"q2-dmsel {version}" if isinstance(version, str) else "no q2-dmsel"
            raise ClusterError(f"The worker {worker} has {has}. Install q2-dmsel {__version__} on every machine.")
