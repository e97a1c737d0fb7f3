"""Run fixed pieces of work on several cores. Results come back in order, so they do not depend on how many."""

import contextvars
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager

import numpy as np
from threadpoolctl import ThreadpoolController

from bayesfdr.errors import InputError

# The threads of the innermost `workers` block. None stands for the calling thread alone.
_pool: contextvars.ContextVar[ThreadPoolExecutor | None] = contextvars.ContextVar("pool")
_libraries = functools.cache(ThreadpoolController)


def available() -> int:
    """The cores within the process's CPU affinity, where the platform has one."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def workers(threads: int | None = None) -> Iterator[None]:
    """Let `in_parallel` use this many threads: by default those of the enclosing block, or one for each core.

    Meanwhile BLAS keeps to one thread, and NumPy is silent about infinities.
    """
    if threads is None and _pool in contextvars.copy_context():
        yield
        return
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}. Leave it out to use every core.")
    # Freeing one large, untouched array makes glibc keep smaller ones for reuse, where it would hand them back to
    # the system. Faulting their pages in again makes threads wait for each other.
    np.empty(30 << 20, np.uint8)
    count = threads or available()
    pool = ThreadPoolExecutor(count)
    token = _pool.set(pool if count > 1 else None)
    try:
        with _libraries().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
            yield
    finally:
        _pool.reset(token)
        pool.shutdown(cancel_futures=True)


def in_parallel[Piece, Result](function: Callable[[Piece], Result], pieces: Iterable[Piece]) -> list[Result]:
    """Like ``map``, on the threads of `workers`."""

    def alone(piece: Piece) -> Result:
        _pool.set(None)  # a piece that waited for pieces of its own could starve the pool
        return function(piece)

    with workers():
        pieces, pool = list(pieces), _pool.get()
        if pool is None or len(pieces) == 1:
            return [function(piece) for piece in pieces]
        futures = [pool.submit(contextvars.copy_context().run, alone, piece) for piece in pieces]
        wait(futures, return_when=FIRST_EXCEPTION)  # waking for each result would contend for the GIL
        return [future.result() for future in futures]


def slices(length: int, most: int) -> list[slice]:
    """Cut a range into nearly equal pieces of at most this size: an even number of them, if more than one."""
    count = -(-length // max(1, most))
    count = min(length, count + (count > 1 and count % 2))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
