"""Running independent tasks: in this process, or on an executor."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, wait
from contextlib import contextmanager
from typing import TypeVar

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.progress import Progress

__all__ = ["Progress", "dask_executor", "run_tasks"]

Item = TypeVar("Item")
Result = TypeVar("Result")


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
