"""Map a function over items, on local threads or on a Dask cluster. Both yield results in input order."""

import logging
import operator
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, Protocol
lazy import asyncio

from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _
from gtkit.utils.parallel import CORE_COUNT
from gtkit.version import __version__

CONNECT_TIMEOUT_SECONDS = 3
WORKER_TIMEOUT_SECONDS = 60  # an autoscaling cluster needs time to start a worker
_CLIENT_LOGGERS = ("distributed.client", "distributed.batched")


class MapFunction(Protocol):
    def __call__[Item, Value](self, function: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]: ...


def map_locally[Item, Value](function: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
    """Yield `function(item)` for each of `items`, computed in a thread pool."""
    with ThreadPoolExecutor(CORE_COUNT) as pool:
        yield from pool.map(function, items, buffersize=2 * CORE_COUNT)


@contextmanager
def open_executor(address: str | None) -> Iterator[MapFunction]:
    """Yield a map function for the Dask scheduler at `address`, or for local threads if `address` is None."""
    if address is None:
        yield map_locally
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            FindingCode.CLUSTER, _("--scheduler needs Dask."), _('Install it with: pip install "gtkit[dask]".')
        ) from None
    with ExitStack() as stack:
        for logger in map(logging.getLogger, _CLIENT_LOGGERS):  # they repeat a lost connection, with tracebacks
            stack.callback(setattr, logger, "disabled", logger.disabled)
            logger.disabled = True
        try:
            _count_workers(address, CONNECT_TIMEOUT_SECONDS)  # the timeout of `Client` does not cover its handshake
            client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except OSError:
            remedy = _(
                "Give the address that `dask scheduler` prints, such as tcp://HOST:8786, or leave --scheduler out."
            )
            raise InputError(
                FindingCode.CLUSTER, _("No Dask scheduler answers at {address}.", format_value(address)), remedy
            ) from None
        stack.callback(_close_client, client)
        yield partial(_map_on_cluster, client, address)


def _count_workers(address: str, timeout: float) -> int:
    """Return the worker count of the scheduler at `address`. Raise `ConnectionError` if none replies in `timeout`."""
    from distributed import Security, rpc

    async def request_identity() -> Any:
        connection = rpc(address, timeout=timeout, connection_args=Security().get_connection_args("client"))
        async with connection, asyncio.timeout(timeout):
            return await connection.identity()

    try:
        with ThreadPoolExecutor(1) as pool:  # a notebook's thread already runs an event loop
            identity = pool.submit(asyncio.run, request_identity()).result()
        return int(identity["n_workers"])
    except Exception as error:  # the reply of another protocol can fail anywhere in Dask's decoder
        raise ConnectionError(address) from error


def _close_client(client: Any) -> None:
    with suppress(OSError):  # a lost scheduler does not acknowledge
        client.close(CONNECT_TIMEOUT_SECONDS)


def _map_on_cluster[Item, Value](
    client: Any, address: str, function: Callable[[Item], Value], items: Sequence[Item]
) -> Iterator[Value]:
    """Submit tasks of only standard library functions and bytes, so the scheduler can retry them without gtkit."""
    import cloudpickle

    with _convert_cluster_errors():
        task = client.submit(pickle.loads, cloudpickle.dumps(partial(_run_task, __version__, function)), pure=False)
        futures = deque(
            client.submit(operator.call, task, cloudpickle.dumps(item), pure=False, priority=-index)
            for index, item in enumerate(items)
        )
        while futures:
            yield pickle.loads(_wait_for_result(futures.popleft(), address))


def _run_task(version: str, function: Callable[[Any], Any], item: bytes) -> bytes:
    import cloudpickle

    if version != __version__:
        raise ImportError(f"its gtkit is {__version__}, not {version}")
    return bytes(cloudpickle.dumps(function(pickle.loads(item))))


def _wait_for_result(future: Any, address: str) -> Any:
    while True:
        with suppress(TimeoutError):
            return future.result(WORKER_TIMEOUT_SECONDS)
        if not _count_workers(address, WORKER_TIMEOUT_SECONDS):
            raise InputError(
                FindingCode.CLUSTER, _("The cluster has no workers."), _("Start some with `dask worker ADDRESS`.")
            )


@contextmanager
def _convert_cluster_errors() -> Iterator[None]:
    """Raise `InputError` in place of the exceptions of a worker or of a lost connection."""
    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        yield
    except ImportError as error:
        remedy = _("Install gtkit {version} on every worker.", __version__)
        raise InputError(FindingCode.CLUSTER, _("A worker cannot run this job: {error}.", error), remedy) from None
    except FileNotFoundError as error:
        remedy = _("Put the inputs where every worker finds them under the same path.")
        raise InputError(
            FindingCode.CLUSTER, _("A worker cannot find {path}.", format_value(error.filename)), remedy
        ) from None
    except KilledWorker:
        raise InputError(
            FindingCode.CLUSTER, _("Every worker that ran one of the tasks died."), _("Give the workers more memory.")
        ) from None
    except CancelledError, ClosedClientError, OSError:
        raise InputError(
            FindingCode.CLUSTER, _("The connection to the cluster was lost."), _("Check it, and run this again.")
        ) from None
