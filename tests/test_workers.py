"""Whole fits as tasks, on threads and on a user's executor."""

import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pandas as pd
import pytest
import threadpoolctl
from support import small_study

import q2_dmsel as dmsel
from q2_dmsel._options import Resources
from q2_dmsel._sampling.workers import serial_blas, spread
from q2_dmsel._trust import power

TABLE, METADATA = small_study()
OPTIONS = {"model": "dm", "sample_sizes": 20, "effect_sizes": 2, "replicates": 4, "associations": 3, "warmup": 20}


def test_a_pool_of_processes_gives_the_local_result_and_stays_open():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        remote = dmsel.power(TABLE, draws=20, executor=pool, **OPTIONS)
        assert pool.submit(abs, -1).result() == 1
    pd.testing.assert_frame_equal(remote, dmsel.power(TABLE, draws=20, **OPTIONS), check_exact=True)


def test_the_error_is_that_of_the_first_item_whichever_fails_first():
    second_failed = threading.Event()

    def fail(shared, item, resources):
        if item == 0:
            second_failed.wait(60)
        second_failed.set()
        raise dmsel.InputError(f"{shared} {item}")

    with pytest.raises(dmsel.InputError, match="fold 0"):
        spread(fail, "fold", [0, 1], Resources(threads=2), "")


@pytest.mark.timeout(60)
def test_an_interrupt_ends_fits_that_would_run_for_hours(monkeypatch):
    refit, before = power.refit, set(threading.enumerate())

    def interrupted(*arguments):
        threading.Timer(0.3, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
        return refit(*arguments)

    monkeypatch.setattr(power, "refit", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            dmsel.power(TABLE, draws=10**9, threads=1, **OPTIONS)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not [thread for thread in set(threading.enumerate()) - before if "Pool" in thread.name]


def test_blas_stays_on_one_thread_until_the_last_task_leaves():
    def threads():
        return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}

    with serial_blas():
        if not threads():
            pytest.skip("this BLAS has no threads to control")
    with threadpoolctl.threadpool_limits(2, "blas"):
        before, first, second = threads(), serial_blas(), serial_blas()
        first.__enter__(), second.__enter__(), first.__exit__()
        during = threads()
        second.__exit__()
        assert (during, threads()) == ({1}, before)


def test_a_scheduler_and_an_executor_exclude_each_other():
    with ThreadPoolExecutor(1) as pool, pytest.raises(dmsel.InputError, match="not both"):
        dmsel.fit(TABLE, METADATA, "dose", scheduler="", executor=pool)


def test_a_scheduler_without_dask_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(dmsel.InputError, match=r"q2-dmsel\[dask\]"):
        dmsel.fit(TABLE, METADATA, "dose", scheduler="")
