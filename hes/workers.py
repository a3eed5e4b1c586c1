"""Running tasks: through joblib on this machine's cores, or on a Dask cluster."""

import ctypes
import logging
import os
import platform
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing import resource_tracker
from pkgutil import resolve_name
from typing import Any

from hes.errors import SettingError, needs_extra
from hes.version import VERSION

Task = tuple[Callable[..., Any], tuple[Any, ...]]

_SECONDS_TO_QUEUE = 0.1  # joblib's own thread ends in a KeyError if it is stopped before it has queued the tasks.
_SECONDS_TO_ANSWER = 3
_SECONDS_FOR_A_WORKER = 10
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # As in glibc's malloc.h.
_KEPT_BYTES, _LARGEST_FROM_HEAP = 2**28, 2**25
_USUAL_MMAP_THRESHOLD = 2**17


def run_all(tasks: Sequence[Task], jobs: int = 1, scheduler: str | None = None) -> Iterator[Any]:
    """Each task's result, in order."""
    if scheduler is not None:
        yield from _on_cluster(tasks, scheduler)
        return
    from joblib import Parallel, delayed

    calls = [delayed(work)(*arguments) for work, arguments in tasks]
    if jobs == 1 or len(calls) < 2:
        yield from Parallel(1, return_as="generator")(calls)
        return
    with ExitStack() as stack:
        with _interrupts_held():
            results = Parallel(jobs, return_as="generator")(calls)
            stack.callback(_abandon, results)
            time.sleep(_SECONDS_TO_QUEUE)
        for result in results:  # noqa: UP028 - `yield from` would close it before `_abandon` can.
            yield result


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ctrl-C waits until the end of this block, and never reaches the processes that are started in it.

    A terminal sends it to the workers too, and each would print a traceback. It is for this process to stop them.
    """
    if not hasattr(signal, "pthread_sigmask") or threading.current_thread() is not threading.main_thread():
        yield
        return
    resource_tracker.ensure_running()  # Starting it would lift the mask.
    held: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: held.append(number))  # Other threads have no mask.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)


def _abandon(results: Generator[Any, None, None]) -> None:
    """Stop any tasks that are left, without joblib's warning that they were."""
    with warnings.catch_warnings(action="ignore"):
        results.close()


def _on_cluster(tasks: Sequence[Task], address: str) -> Iterator[Any]:
    """Each task carries its own arguments, so Dask can run it again if its worker dies.

    joblib's back end for Dask would leave large arguments on a worker, and wait for ever for a task that Dask gave up.
    """
    with _cluster(address) as client:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = [
                client.submit(partial(_keeping_memory, work, *arguments), pure=False) for work, arguments in tasks
            ]
        for future in futures:
            yield future.result()


def _keeping_memory(work: Callable[..., Any], *arguments: Any) -> Any:
    """Dask has glibc give freed memory back at once. Asking for it again would double the CPU time of a fit."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim.isdigit() or platform.libc_ver()[0] != "glibc":
        return work(*arguments)
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_TRIM_THRESHOLD, _KEPT_BYTES)
    mallopt(_MMAP_THRESHOLD, _LARGEST_FROM_HEAP)
    try:
        return work(*arguments)
    finally:
        mallopt(_TRIM_THRESHOLD, int(trim))
        mallopt(_MMAP_THRESHOLD, _USUAL_MMAP_THRESHOLD)


@contextmanager
def _cluster(address: str) -> Iterator[Any]:
    """A client whose cluster is ready. A fault of the cluster becomes one message."""
    with needs_extra("dask"):
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError

    try:
        client = Client(address, timeout=_SECONDS_TO_ANSWER, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise SettingError(
            f"No Dask scheduler answers at {address}. Check that it is running, and that its address has "
            "the form tcp://HOST:PORT."
        ) from error
    with _muted("distributed.client"), client:
        try:
            _check_workers(client, address)
            yield client
        except KilledWorker as error:
            raise SettingError(
                f"Workers of the Dask cluster at {address} kept dying on the same fit. They may need more memory."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise SettingError(f"The Dask cluster at {address} stopped before the work was done.") from error


@contextmanager
def _muted(name: str) -> Iterator[None]:
    """The client would log a traceback for the fault that we report."""
    log = logging.getLogger(name)
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        log.setLevel(level)


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
    except TimeoutError as error:
        raise SettingError(f"The Dask cluster at {address} has no workers. Start some with dask worker.") from error
    for worker, version in client.run(resolve_name, "hes.version:VERSION", on_error="return").items():
        if isinstance(version, str | ImportError) and version != VERSION:
            raise SettingError(f"The Dask worker at {worker} does not have hes {VERSION}. Install it there.")
