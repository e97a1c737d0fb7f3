import threading

import pytest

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


def test_no_threads_are_refused():
    with pytest.raises(bf.InputError, match="at least 1"), workers(0):
        pass
