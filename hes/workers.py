"""Running tasks through joblib: here, on several cores, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from hes.errors import SettingError
from hes.extras import needs_extra

Task = tuple[Callable[..., Any], tuple[Any, ...]]


def run_all(tasks: Sequence[Task], jobs: int = 1, scheduler: str | None = None) -> Iterator[Any]:
    """Each task's result, in order."""
    from joblib import Parallel, delayed, parallel_config

    calls = [delayed(work)(*arguments) for work, arguments in tasks]
    if scheduler is None:
        yield from Parallel(jobs if len(calls) > 1 else 1, return_as="generator")(calls)
        return
    with needs_extra("dask"):
        from distributed import Client
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise SettingError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    with client, parallel_config("dask"):
        results = Parallel(-1, batch_size=1)(calls)
    yield from results
