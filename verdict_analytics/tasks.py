"""Running independent tasks: in this process, on a local pool, or on the caller's executor."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, wait
from contextlib import contextmanager
from typing import TypeVar

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.garbage_collection import collect_seldom_from_now_on, skip_the_collections_at_exit
from verdict_analytics.progress import Progress

__all__ = ["Progress", "dask_executor", "local_pool", "local_workers", "run_tasks"]

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_LOCAL_WORKERS = 8  # each holds a few hundred MB
# A worker's next task needs as much memory as its last, so Arrow's and glibc's allocators are told to keep what is
# freed. Taking it from the system again costs a twentieth of an ingest. No worker does linear algebra.
_WORKER_SETTINGS = {
    "MIMALLOC_PURGE_DELAY": "-1",
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "OPENBLAS_NUM_THREADS": "1",
}


def run_tasks(
    task: Callable[[Item], Result], items: Sequence[Item], executor: Executor | None, label: str
) -> Iterator[Result]:
    """Each item's result, in order. With no executor, the tasks run here, one at a time."""
    progress = Progress(label, len(items))
    futures: list[Future[Result]] = []
    try:
        if executor is None:
            for item in items:
                yield task(item)
                progress.advance()
            return
        futures = [executor.submit(task, item) for item in items][::-1]
        while futures:
            while not wait(futures[-1:], timeout=0.5).done and not futures[-1].cancelled():
                progress.advance(0)
            yield futures.pop().result()
            progress.advance()
    except Exception as error:
        # Dask's own class is matched by name, as Dask is optional.
        if isinstance(error, BrokenExecutor | CancelledError) or type(error).__name__ == "KilledWorker":
            raise VerdictAnalyticsError(
                f"{label} stopped: a worker was lost ({type(error).__name__}). The archive is unchanged. "
                "Check the workers' memory and run it again."
            ) from error
        raise
    finally:
        for future in futures:
            future.cancel()
        progress.close()


def local_workers() -> int:
    from loky import cpu_count

    return min(int(cpu_count()), MAX_LOCAL_WORKERS)


@contextmanager
def local_pool() -> Iterator[Executor]:
    """Worker processes that, unlike multiprocessing's, need no `__main__` guard in the user's script."""
    from loky import ProcessPoolExecutor

    settings = {name: value for name, value in _WORKER_SETTINGS.items() if name not in os.environ}
    pool = ProcessPoolExecutor(local_workers(), initializer=_start_worker, initargs=(os.getpid(),), env=settings)
    try:
        yield pool
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown(wait=False)


def _start_worker(parent: int) -> None:
    def watch() -> None:
        # A killed coordinator cannot stop its workers, so each one watches for that.
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    collect_seldom_from_now_on()
    skip_the_collections_at_exit()
    if sys.platform != "win32":
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def dask_executor(address: str | None) -> Iterator[Executor | None]:
    """The cluster at `address`, or None where there is no address."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise VerdictAnalyticsError('--scheduler needs Dask. Install it with: pip install ".[dask]"') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise VerdictAnalyticsError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, or omit --scheduler."
        ) from None
    with client:
        yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]
