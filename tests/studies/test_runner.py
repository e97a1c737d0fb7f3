import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from bayesfdr import BayesFDRWarning, InputError
from bayesfdr.studies.runner import run_parts


def cell(source, **names):
    """The function `part` as a notebook cell would define it: importable from nowhere."""
    namespace = {"__name__": "__main__", "np": np, "os": os, **names}
    exec(source, namespace)
    return namespace["part"]


DRAW = "def part(seed): return np.random.default_rng(seed).normal() * scale"
EXPECTED = [np.random.default_rng(seed).normal() * 3 for seed in range(6)]
DIES_ONCE = """
def part(seed):
    if seed == 2 and os.getpid() != parent and not os.path.exists(mark):
        open(mark, "w").close()
        os._exit(1)
    return np.random.default_rng(seed).normal() * 3, os.getpid()
"""


def test_threads_give_the_serial_results_in_order():
    with ThreadPoolExecutor(3) as pool:
        assert run_parts(cell(DRAW, scale=3), range(6), executor=pool) == EXPECTED
    assert run_parts(cell(DRAW, scale=3), range(6)) == EXPECTED


def test_spawned_workers_run_a_notebook_function_and_a_killed_one_is_survived(tmp_path):
    part = cell(DIES_ONCE, parent=os.getpid(), mark=str(tmp_path / "died"))
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with pool, pytest.warns(BayesFDRWarning, match="remaining parts run in this process"):
        values, pids = zip(*run_parts(part, range(6), executor=pool), strict=True)
    assert list(values) == EXPECTED
    assert pids[0] != os.getpid() == pids[2]


def test_a_dask_cluster_by_address_survives_a_killed_worker(tmp_path):
    from distributed import LocalCluster

    part = cell(DIES_ONCE, parent=os.getpid(), mark=str(tmp_path / "died"))
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # its usual port may be taken
    with LocalCluster(
        n_workers=1, threads_per_worker=1, scheduler_kwargs=no_dashboard, host="127.0.0.1"
    ) as cluster:
        values, pids = zip(*run_parts(part, range(6), executor=cluster.scheduler_address), strict=True)
    assert list(values) == EXPECTED
    assert (tmp_path / "died").exists()
    assert os.getpid() not in pids


def test_a_script_without_a_main_guard_finishes(tmp_path):
    script = tmp_path / "study.py"
    script.write_text(
        "from bayesfdr.studies.runner import run_parts\nprint(run_parts(abs, [-1, -2], executor=2))"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert done.stdout == "[1, 2]\n"
    assert "remaining parts run in this process" in done.stderr


KILLS_ITS_PARENT = """
import os, signal
from bayesfdr.studies.runner import run_parts
if __name__ == "__main__":
    run_parts(lambda parent: os.kill(parent, signal.SIGTERM), [os.getpid()], executor=2)
"""


def test_workers_end_when_the_study_is_killed(tmp_path):
    (tmp_path / "study.py").write_text(KILLS_ITS_PARENT)
    # The pipes close only when the last worker has gone.
    done = subprocess.run([sys.executable, tmp_path / "study.py"], capture_output=True, timeout=120)
    assert done.returncode not in (0, 1)


def test_a_task_that_cannot_travel_runs_here():
    part = cell("def part(x):\n with lock: return -x", lock=threading.Lock())
    with ThreadPoolExecutor(1) as pool, pytest.warns(BayesFDRWarning, match="cannot be sent"):
        assert run_parts(part, [1, 2], executor=pool) == [-1, -2]


def test_an_error_in_a_part_is_raised():
    with ThreadPoolExecutor(1) as pool, pytest.raises(ZeroDivisionError):
        run_parts(lambda x: 1 / x, [1, 0], executor=pool)


def test_an_interrupted_study_resumes_and_a_damaged_part_is_run_again(tmp_path, capsys):
    part = cell("def part(seed):\n print(seed, end=' ')\n return seed * 2")

    def interrupt(text):
        if text.startswith("Finished 3"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_parts(part, range(5), checkpoint=tmp_path, progress=interrupt)
    assert capsys.readouterr().out == "0 1 2 "
    assert run_parts(part, range(5), checkpoint=tmp_path) == [0, 2, 4, 6, 8]
    assert capsys.readouterr().out == "3 4 "
    file = next(tmp_path.iterdir())
    file.write_bytes(file.read_bytes()[:-1])
    assert run_parts(part, range(5), checkpoint=tmp_path) == [0, 2, 4, 6, 8]
    assert len(capsys.readouterr().out.split()) == 1


def test_studies_that_share_a_folder_are_never_mixed(tmp_path):
    first = run_parts(cell(DRAW, scale=3), range(6), checkpoint=tmp_path)
    assert run_parts(cell(DRAW, scale=-3), range(6), checkpoint=tmp_path) == [-x for x in first]
    assert run_parts(cell(DRAW + " * 0", scale=3), range(6), checkpoint=tmp_path) == [0] * 6
    assert run_parts(cell(DRAW, scale=3), [5, 4], checkpoint=tmp_path) == [first[5], first[4]]


@pytest.mark.parametrize("executor", [0, object()])
def test_what_is_not_an_executor_is_refused(executor):
    with pytest.raises(InputError, match="not a concurrent.futures executor"):
        run_parts(abs, [1], executor=executor)
