"""Worker processes on this machine."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager

from verdict_analytics.garbage_collection import collect_seldom_from_now_on, skip_the_collections_at_exit

MAX_LOCAL_WORKERS = 8  # each holds a few hundred MB
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # the numbers of two settings in glibc's malloc.h

_owns_the_process = False


def allow_forking() -> None:
    """For the command line. In a user's program, a fork could copy a lock that another library's thread holds."""
    global _owns_the_process
    _owns_the_process = True


def local_workers() -> int:
    from loky import cpu_count

    return min(int(cpu_count()), MAX_LOCAL_WORKERS)


def local_pool() -> AbstractContextManager[Executor]:
    """A forked worker starts with the libraries that its parent has imported, which saves over a second."""
    # Only Linux's system libraries survive a fork. The threads that obstore starts for a bucket do not.
    may_fork = _owns_the_process and sys.platform == "linux" and "obstore" not in sys.modules
    return _forked_pool() if may_fork else _spawned_pool()


@contextmanager
def _forked_pool() -> Iterator[Executor]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(local_workers(), context, initializer=_start_worker, initargs=(os.getpid(),))
    try:
        yield pool
    except BaseException:
        for worker in multiprocessing.active_children():
            worker.kill()
        raise
    finally:
        pool.shutdown()


@contextmanager
def _spawned_pool() -> Iterator[Executor]:
    """Unlike multiprocessing's, loky's workers need no `__main__` guard in the user's script."""
    import loky

    settings = {"OPENBLAS_NUM_THREADS": "1"}  # no worker does linear algebra
    pool = loky.ProcessPoolExecutor(local_workers(), initializer=_start_worker, initargs=(os.getpid(),), env=settings)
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

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the coordinator too, which ends the workers
    collect_seldom_from_now_on()
    skip_the_collections_at_exit()
    _keep_freed_memory()
    if sys.platform != "win32":
        threading.Thread(target=watch, daemon=True).start()


def _keep_freed_memory() -> None:
    """A worker's next task needs as much memory as its last, and taking it from the system again is slow."""
    import ctypes

    import pyarrow as pa

    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        set_option(_M_TRIM_THRESHOLD, 2**28)
        set_option(_M_MMAP_THRESHOLD, 2**25)
        pa.set_memory_pool(pa.system_memory_pool())
