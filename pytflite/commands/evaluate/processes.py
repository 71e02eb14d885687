"""Worker processes that leave Ctrl-C to their parent, and never outlive it."""

import _thread
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing.connection import wait
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_ON_WINDOWS = 61  # Python waits for them all at once, and Windows limits such a wait
_cancelled = threading.Event()  # in a worker


class ProcessPool(ProcessPoolExecutor):
    """Shutting it down abandons the tasks that are under way."""

    def __init__(self, jobs: int) -> None:
        self.size = min(jobs, _MOST_ON_WINDOWS) if sys.platform == "win32" else jobs
        # A forked child would inherit the locks of the BLAS's threads.
        context = multiprocessing.get_context("spawn")
        # Nothing is sent: the workers see our end close, as it does even if we are killed.
        workers_end, self._lifeline = context.Pipe(duplex=False)
        super().__init__(self.size, context, _start_worker, (workers_end,))

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        if sys.platform == "win32":
            return super().submit(_run_task, fn, *args, **kwargs)
        # A worker starts here, and so inherits this before it imports anything.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return super().submit(_run_task, fn, *args, **kwargs)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        self._lifeline.close()
        super().shutdown(wait, cancel_futures=cancel_futures)


def _start_worker(lifeline: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_watch_parent, args=[lifeline], daemon=True).start()


def _watch_parent(lifeline: Any) -> None:
    wait([lifeline])
    # Exiting now could cut a result short, and a living parent would wait for the rest of it.
    _cancelled.set()
    _thread.interrupt_main()
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run_task(task: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if _cancelled.is_set():
            raise KeyboardInterrupt
        return task(*args, **kwargs)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
