"""Sharing jobs among threads."""

import os
import threading
from collections.abc import Callable, Iterator


def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share(work: Callable[[Iterator[int]], None], jobs: range, threads: int) -> None:
    """Let threads draw on one list of jobs. If this thread is interrupted, the rest stop soon."""
    if threads == 1:
        return work(iter(jobs))
    from concurrent.futures import ThreadPoolExecutor  # slow to import

    queue, stop = iter(jobs), threading.Event()
    with ThreadPoolExecutor(threads - 1) as pool:
        try:
            helpers = [
                pool.submit(work, (job for job in queue if not stop.is_set()))
                for _ in range(threads - 1)
            ]
            work(queue)
            for helper in helpers:
                helper.result()
        finally:
            stop.set()
    return None
