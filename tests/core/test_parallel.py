"""Work on threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from surrogate_uq.core.parallel import by_rows, check_interrupt, each, meanwhile, serial_blas


@pytest.fixture(autouse=True)
def _abandoned_tasks_end():
    before = set(threading.enumerate())
    yield
    for thread in set(threading.enumerate()) - before:
        if thread.name.startswith("ThreadPoolExecutor"):
            thread.join()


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


@pytest.mark.parametrize("inner_jobs", [1, 2])
@pytest.mark.parametrize("step", [check_interrupt, lambda: each(abs, [1, 2], 1)])
def test_ctrl_c_ends_the_running_tasks_however_deep(inner_jobs, step):
    started, left, ended, went_on = Event(), Event(), Event(), []

    def inner(k):
        started.set()
        left.wait(30)
        step()
        went_on.append(k)

    def outer(k):
        if not k:
            started.wait(30)
            raise KeyboardInterrupt
        try:
            each(inner, range(4), inner_jobs)
        finally:
            ended.set()

    with pytest.raises(KeyboardInterrupt):
        each(outer, range(2), 2)
    left.set()
    assert ended.wait(30) and not went_on
    assert each(abs, [-1, -2], 2) == [1, 2]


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


def test_blas_is_held_and_freed_whichever_thread_comes_first_or_last():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def unlimited():
        with serial_blas():
            pass
        with ThreadPoolExecutor(1) as other:
            theirs, ours = serial_blas(), serial_blas()
            other.submit(theirs.__enter__).result()
            held = threads()
            with ours:
                other.submit(theirs.__exit__, None, None, None).result()
                still = threads()
            return held, still, threads()

    with serial_blas():  # loads SciPy's BLAS
        pass
    before = threadpool_info()
    try:  # from threads that then end, since a live one would keep the limit to itself
        with ThreadPoolExecutor(1) as pool:
            pool.submit(threadpool_limits, 2, "blas").result()
        assert unlimited() == ({1}, {1}, {2})
    finally:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(threadpool_limits, before).result()
