"""Run fixed pieces of work on several threads. Results come back in order, so they do not depend on how many."""

import contextvars
import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from bayesfdr.cores import available
from bayesfdr.errors import InputError

type Run = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

_libraries = functools.cache(ThreadpoolController)


@contextmanager
def workers(threads: int | None) -> Iterator[Run]:
    """Give a parallel ``map``. Meanwhile BLAS keeps to one thread, and NumPy is silent about infinities."""
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}. Leave it out to use every core.")
    pool = ThreadPoolExecutor(count := threads or available())

    def run(function: Callable[[Any], Any], pieces: Iterable[Any]) -> list[Any]:
        pieces = list(pieces)
        if count == 1 or len(pieces) == 1:
            return [function(piece) for piece in pieces]
        futures = [pool.submit(contextvars.copy_context().run, function, piece) for piece in pieces]
        return [future.result() for future in futures]

    try:
        with _libraries().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
            yield run
    finally:
        pool.shutdown(cancel_futures=True)


def slices(length: int, most: int) -> list[slice]:
    """Cut a range into nearly equal pieces of at most this size: an even number of them, if more than one."""
    count = -(-length // max(1, most))
    count = min(length, count + (count > 1 and count % 2))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
