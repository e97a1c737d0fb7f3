"""Run the independent parts of a study: here, on an executor or on a Dask cluster, keeping finished parts."""

import multiprocessing
import os
import pickle
import signal
import threading
import warnings
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, as_completed
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from bayesfdr.cores import workers
from bayesfdr.errors import BayesFDRWarning, InputError
from bayesfdr.output.atomic import PathLike, check_destination, replacing
from bayesfdr.progress import PATIENCE, Meter, duration, reporting
from bayesfdr.studies.fingerprint import fingerprint

type Workers = Executor | str | int | None

_CANNOT_PICKLE = (pickle.PicklingError, TypeError, AttributeError, ValueError, RecursionError)


class _CannotLoad(Exception):
    """A worker lacks a module that the task needs."""


def run_parts[Part, Result](
    function: Callable[[Part], Result],
    parts: Iterable[Part],
    *,
    threads: int | None = None,
    executor: Workers = None,
    checkpoint: PathLike | None = None,
    progress: Callable[[str], None] | None = None,
) -> list[Result]:
    """Return ``[function(part) for part in parts]``, however and wherever the parts are run.

    Parameters
    ----------
    function
        A pure function of its part, which carries any seed. Closures, partials and functions from a notebook
        cell all travel to workers.
    parts
        Small descriptions of the work.
    threads
        For each part: by default one on a worker, and all the cores in this process.
    executor
        Any `concurrent.futures.Executor`, the address of a Dask scheduler, or a number of local processes.
        Parts that the workers cannot run, because the pool broke or the task cannot travel, are run in this
        process, with a warning.
    checkpoint
        A folder for finished parts. Each is filed under a digest of the code, the data and the part, so a
        second call resumes and another study's parts are never used. The files are pickles: use only a
        folder that you trust.
    progress
        Called with a short text after each part, which gives the time left if that is long.
    """
    parts = list(parts)
    files = _checkpoint_files(function, parts, Path(checkpoint)) if checkpoint is not None else []
    done: dict[int, Result] = {}
    for index, file in enumerate(files):
        with suppress(FileNotFoundError, zlib.error):  # a damaged part is run again
            done[index] = pickle.loads(zlib.decompress(file.read_bytes()))
    if done and progress:
        progress(f"Resuming: {len(done)} of {len(parts)} parts were finished earlier")

    meter = Meter("Running the study", len(parts) - len(done))

    def finish(index: int, result: Result) -> None:
        done[index] = result
        if files:
            with replacing(files[index]) as draft:
                draft.write_bytes(zlib.compress(cloudpickle.dumps(result), 1))
        if progress:
            meter.done += 1
            left = f"; about {duration(meter.left)} left" if meter.left > PATIENCE else ""
            progress(f"Finished {len(done)} of {len(parts)} parts{left}")
        else:
            meter.advance()

    def remaining() -> dict[int, Part]:
        return {index: part for index, part in enumerate(parts) if index not in done}

    with workers(threads), reporting(progress):
        if executor not in (None, 1) and remaining():
            with (
                _opened(executor) as pool,
                closing(_on_workers(function, remaining(), pool, threads or 1)) as results,
            ):
                for index, result in results:
                    finish(index, result)
        for index, part in remaining().items():
            finish(index, function(part))
    return [done[index] for index in range(len(parts))]


def repetition_seeds(seed: int, repetitions: int) -> list[int]:
    """A seed for each repetition. It stays when more are asked for, so that a checkpoint still serves."""
    if repetitions < 2:
        raise InputError(f"A mean and its standard error need at least 2 repetitions, not {repetitions}.")
    return np.random.SeedSequence(seed).generate_state(repetitions).tolist()


def _checkpoint_files(function: Callable, parts: list, folder: Path) -> list[Path]:
    check_destination(folder / "part")
    try:
        study = fingerprint(function)
        return [folder / f"{fingerprint((study, part))}.part" for part in parts]
    except _CANNOT_PICKLE as error:
        raise InputError(
            f"This study cannot be told apart from others, so it cannot resume: {error}. "
            "Leave out the checkpoint, or keep that object out of the model and its settings."
        ) from error


def _on_workers(
    function: Callable, parts: dict[int, Any], pool: Executor, threads: int
) -> Generator[tuple[int, Any]]:
    """Yield (index, result) as parts finish, leaving out those that the workers could not run."""
    try:
        task = cloudpickle.dumps(function)
        packed = {index: cloudpickle.dumps(part) for index, part in parts.items()}
    except _CANNOT_PICKLE as error:
        _notice(f"The study cannot be sent to workers ({error})")
        return
    futures: dict[Future, int] = {}
    trouble: Exception | None = None
    try:
        try:
            for index, part in packed.items():
                futures[pool.submit(_work, task, part, threads)] = index
        except BrokenExecutor as error:
            trouble = error
        for future in as_completed(futures):
            try:
                yield futures[future], pickle.loads(future.result())
            except (BrokenExecutor, _CannotLoad) as error:
                trouble = error
    finally:
        for future in futures:
            future.cancel()
    if trouble:
        _notice(f"The workers could not finish the study ({str(trouble).rstrip('.')})")


def _work(task: bytes, part: bytes, threads: int) -> bytes:
    try:
        function, argument = pickle.loads(task), pickle.loads(part)
    except (ImportError, AttributeError) as error:
        raise _CannotLoad(str(error)) from None
    with workers(threads):
        return cloudpickle.dumps(function(argument))


def _notice(cause: str) -> None:
    warnings.warn(f"{cause}, so the remaining parts run in this process.", BayesFDRWarning, stacklevel=2)


def _end_with_parent() -> None:
    """Make a worker stop at Ctrl-C without a traceback, and not wait for work for ever if its parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _opened(executor: Workers) -> Iterator[Executor]:
    if isinstance(executor, Executor):
        yield executor
    elif isinstance(executor, str):
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("A Dask scheduler needs the extra: pip install 'dask[distributed]'.") from error
        try:
            client = Client(executor, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {executor!r}: {error}") from error
        with client:
            yield client.get_executor(pure=False)
    elif isinstance(executor, int) and executor > 0:
        with ProcessPoolExecutor(executor, multiprocessing.get_context("spawn"), _end_with_parent) as pool:
            yield pool
    else:
        raise InputError(
            f"executor={executor!r} is not a concurrent.futures executor, a Dask address or a number of "
            "processes. For a Dask client, pass client.get_executor()."
        )
