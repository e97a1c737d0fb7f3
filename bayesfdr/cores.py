"""Run fixed pieces of work on several cores. Results come back in order, so they do not depend on how many."""

import contextvars
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
from threadpoolctl import ThreadpoolController

from bayesfdr.errors import InputError


@dataclass
class _Team:
    """The threads of a `workers` block. A copy of the context, as in an asyncio task, can outlive the block."""

    pool: ThreadPoolExecutor | None  # None for the calling thread alone
    active: bool = True


class _OneBlasThread:
    """Holds BLAS to one thread. The limit is the whole process's, so the last to leave restores it."""

    def __init__(self) -> None:
        self.lock, self.users, self.limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limit.close()


_team = contextvars.ContextVar("team", default=_Team(None, active=False))  # noqa: B039 (never changed)
_libraries, _one_blas_thread = functools.cache(ThreadpoolController), _OneBlasThread()


def available() -> int:
    """The cores within the process's CPU affinity, where the platform has one."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def workers(threads: int | None = None) -> Iterator[None]:
    """Let `in_parallel` use this many threads: by default those of the enclosing block, or one for each core.

    Meanwhile BLAS keeps to one thread, and NumPy is silent about infinities.
    """
    if threads is None and _team.get().active:
        yield
        return
    if threads is not None and (not isinstance(threads, int | np.integer) or threads < 1):
        raise InputError(
            f"threads must be a whole number, at least 1, not {threads!r}. Leave it out to use every core."
        )
    # Freeing one large, untouched array makes glibc keep smaller ones for reuse, where it would hand them back to
    # the system. Faulting their pages in again makes threads wait for each other.
    np.empty(30 << 20, np.uint8)
    count = threads or available()
    with ThreadPoolExecutor(count) as pool, _one_blas_thread, np.errstate(all="ignore"):
        token = _team.set(team := _Team(pool if count > 1 else None))
        try:
            yield
        finally:
            team.active = False
            _team.reset(token)
            pool.shutdown(cancel_futures=True)


def in_parallel[Piece, Result](function: Callable[[Piece], Result], pieces: Iterable[Piece]) -> list[Result]:
    """Like ``map``, on the threads of `workers`."""

    def alone(piece: Piece) -> Result:
        _team.set(_Team(None))  # a piece that waited for pieces of its own could starve the pool
        return function(piece)

    with workers():
        pieces, pool = list(pieces), _team.get().pool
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
