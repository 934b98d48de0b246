"""Work on threads."""

from threading import Barrier, Event

import numpy as np
import pytest

from surrogate_uq.core.parallel import by_rows, each, meanwhile


def test_tasks_run_at_once_in_order_and_under_the_callers_error_state():
    both = Barrier(2, timeout=30)

    def task(k):
        both.wait()
        return k, np.geterr()["over"]

    with np.errstate(over="ignore"):
        assert each(task, range(4), 2) == [(k, "ignore") for k in range(4)]


def test_an_error_waits_for_no_other_task():
    release, ended = Event(), []

    def task(k):
        if not k:
            raise KeyError(k)
        ended.append(release.wait(30))

    with pytest.raises(KeyError):
        each(task, range(8), 2)
    assert not ended
    release.set()


@pytest.mark.parametrize("n", [0, 1, 9, 64, 65, 200])
def test_blocks_of_rows_are_bounded_and_the_same_on_any_number_of_threads(n):
    def sized(block):
        return np.column_stack([block, np.full(len(block), len(block))])

    alone, shared = (by_rows(sized, np.arange(n), 64, n_jobs) for n_jobs in (1, 3))
    assert np.array_equal(alone, shared) and np.array_equal(alone[:, 0], np.arange(n))
    assert (alone[:, 1] <= 64).all()


def test_work_goes_on_meanwhile_only_where_there_is_a_second_thread():
    started = Event()
    with meanwhile(lambda: started.set() or 1, 1) as result:
        assert not started.is_set() and result() == 1
    started.clear()
    with meanwhile(lambda: started.set() or 2, 2) as result:
        assert started.wait(30) and result() == 2
