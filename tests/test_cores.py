import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import bayesfdr as bf
from bayesfdr.cores import in_parallel, workers


def test_results_keep_their_order_and_pieces_may_have_pieces():
    with workers(2):
        found = in_parallel(lambda i: in_parallel(lambda j: i * j, range(3)), range(6))
    assert found == [[0, i, 2 * i] for i in range(6)]


def test_pieces_run_at_the_same_time():
    meeting = threading.Barrier(3, timeout=30)
    with workers(3):
        assert sorted(in_parallel(lambda _: meeting.wait(), range(3))) == [0, 1, 2]


def test_an_inner_block_keeps_to_the_outer_limit():
    with workers(1), workers():
        assert set(in_parallel(lambda _: threading.get_ident(), range(8))) == {threading.get_ident()}


def test_a_context_that_outlives_its_block_still_works():
    with workers(2):
        context = contextvars.copy_context()
    assert context.run(in_parallel, abs, [-1, -2]) == [1, 2]


def test_overlapping_callers_give_blas_its_threads_back():
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def first():
        with workers(1):
            first_in.set()
            second_in.wait(30)
        first_out.set()

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        before = threadpool_info()
        other.submit(first)
        first_in.wait(30)
        with workers(1):
            second_in.set()
            first_out.wait(30)
        assert threadpool_info() == before


@pytest.mark.parametrize("threads", [0, 1.5, "2"])
def test_what_is_no_number_of_threads_is_refused(threads):
    with pytest.raises(bf.InputError, match="at least 1"), workers(threads):
        pass
