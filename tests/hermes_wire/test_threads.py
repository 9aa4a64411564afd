import contextvars
import threading

import pytest

from hermes_wire import threads
from hermes_wire.threads import DaemonPool
from tests.support.waiting import WAIT_SECONDS, eventually


def test_jobs_run_side_by_side_on_daemon_threads():
    pool, meeting = DaemonPool(4), threading.Barrier(4)

    def meet():
        meeting.wait(WAIT_SECONDS)
        return threading.current_thread().daemon

    assert [job.result(WAIT_SECONDS) for job in [pool.submit(meet) for _ in range(4)]] == [True] * 4


def test_a_job_cancelled_while_it_waits_never_runs():
    pool, gate, ran = DaemonPool(1), threading.Event(), []
    pool.submit(gate.wait, WAIT_SECONDS)
    assert pool.submit(ran.append, "cancelled").cancel()
    last = pool.submit(ran.append, "last")
    gate.set()
    last.result(WAIT_SECONDS)
    assert ran == ["last"]


def test_a_job_sees_the_context_of_its_submitter():
    variable = contextvars.ContextVar("variable")
    variable.set("outer")
    assert DaemonPool(1).submit(variable.get).result(WAIT_SECONDS) == "outer"


def test_stop_iteration_becomes_an_error_that_asyncio_can_hold():
    with pytest.raises(RuntimeError, match="StopIteration"):
        DaemonPool(1).submit(next, iter(())).result(WAIT_SECONDS)


def test_an_idle_thread_ends_and_the_pool_still_works(monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0.01)
    pool = DaemonPool(1)
    thread = pool.submit(threading.current_thread).result(WAIT_SECONDS)
    eventually(lambda: not thread.is_alive())
    assert pool.submit(abs, -1).result(WAIT_SECONDS) == 1
