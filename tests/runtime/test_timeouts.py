"""`timeout=` against each way to hang, and the waits that `RetryLater` reads."""

import os
import pickle
import sys
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from curupira_sdk import RetryLater
from curupira_sdk._runtime.deadline import Deadline, TimedOut
from curupira_sdk._runtime.runner import Runner
from tests.support.tools import is_running


def spend(deadline, call):
    return deadline.spend(call, pytest.fail)


def test_a_backtracking_regular_expression_is_ended(spawn):
    child = spawn(r"""
        import re
        @app.trigger(timeout=0.2)
        def items():
            re.match(r"(\w+\s?)+$", "a" * 60 + "!")
    """)
    assert "timeout of 0.2 s" in child.poll(preview=True)
    assert child.close() == 0


PIPELINE = "sh -c 'trap \"\" TERM; echo $$ > hung; exec sleep 60' | sort"


@pytest.mark.slow
@pytest.mark.parametrize(
    "hang",
    [
        "subprocess.run(PIPELINE, shell=True)",
        "with subprocess.Popen(PIPELINE, shell=True, start_new_session=True): time.sleep(60)",
        "os.system(PIPELINE)",  # no signal ends this, so the watching thread answers
    ],
)
def test_the_programs_of_hung_code_end_and_earlier_ones_stay(hang, spawn, tmp_path):
    child = spawn(f"""
        import subprocess
        PIPELINE = {PIPELINE!r}
        tunnel = subprocess.Popen(["sleep", "60"])
        app.on_shutdown(tunnel.kill)
        @app.trigger(timeout=1)
        def items():
            yield {{"tunnel": tunnel.pid}}
            {hang}
    """)
    tunnel = child.poll(preview=True)["tunnel"]
    assert "timeout of 1 s" in child.poll(preview=True)
    assert is_running(tunnel)
    assert not is_running((tmp_path / "hung").read_text().strip())


def test_ps_and_proc_agree_on_a_child(spawn):
    from curupira_sdk._base.system import posix

    child = spawn("")
    pid = b"%d" % child.process.pid
    readers = [posix._from_ps, posix._from_proc][: 1 + (sys.platform == "linux")]
    for read in readers:
        assert [int(parent) for one, _, parent in read() if one == pid] == [os.getpid()]


def test_an_authors_own_alarm_is_left_alone(spawn):
    child = spawn("""
        import signal
        signal.signal(signal.SIGALRM, lambda *_: print("alarm"))
        @app.trigger(timeout=0.3)
        def items():
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            time.sleep(60)
    """)
    assert "timeout of 0.3 s" in child.poll(preview=True)
    assert child.stderr.splitlines().count("alarm") == 1


def test_only_the_time_inside_calls_is_spent():
    deadline = Deadline(0.3, Runner())
    assert spend(deadline, lambda: spend(deadline, lambda: 1)) == 1
    time.sleep(0.4)
    assert spend(deadline, lambda: 2) == 2
    for call in (lambda: time.sleep(60), lambda: 3):
        with pytest.raises(TimedOut):
            spend(deadline, call)


def test_an_error_in_the_clean_up_is_still_the_timeout():
    def hang():
        try:
            time.sleep(60)
        finally:
            raise BrokenPipeError

    outer, inner = Deadline(0.05, Runner()), Deadline(60, Runner())
    with pytest.raises(TimedOut, match=r"0\.05 s"):
        spend(outer, lambda: spend(inner, hang))


def test_calls_in_a_row_share_a_watcher():
    deadline, threads = Deadline(60, Runner()), set()
    for _ in range(1000):
        threads.update(spend(deadline, threading.enumerate))
    assert len(threads) < 50


NOW = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    ("said", "seconds"),
    [
        (120, 120),
        (" 1.5 ", 1.5),
        (b"120", 120),
        (-5, 0),
        (timedelta(minutes=2), 120),
        (NOW + timedelta(minutes=2), 120),
        ("Fri, 02 Jan 2026 03:06:05 GMT", 120),
        ("Friday, 02-Jan-26 03:06:05 GMT", 120),
        ("Fri Jan  2 03:06:05 2026", 120),
        ("Thu, 01 Jan 2026 00:00:00 GMT", 0),
        ("2026-01-02T05:06:05+02:00", 120),
        (NOW.timestamp() + 120, 120),
        (f"{NOW.timestamp() + 120:.0f}000", 120),
        (None, 60),
    ],
    ids=str,
)
def test_retry_later_takes_what_a_service_says(said, seconds, monkeypatch):
    monkeypatch.setattr(time, "time", NOW.timestamp)
    error = pickle.loads(pickle.dumps(RetryLater(said)))
    assert (error.seconds, str(error)) == (seconds, f"asked to wait {seconds} s")


@pytest.mark.parametrize(
    "said", ["soon", "", "nan", "1e999", b"\xff", [1], "Fri, 32 Jan 2026 03:06:05 GMT"], ids=repr
)
def test_a_wait_that_cannot_be_read_is_a_minute_and_is_named(said):
    error = RetryLater(said, "rate limit")
    assert (error.seconds, str(error)) == (60, f"rate limit ({said!r} is not a duration or a date)")
