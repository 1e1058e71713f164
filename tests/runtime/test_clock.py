import signal
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from cliquewise.errors import Notice, no_notices, notify
from cliquewise.runtime import clock
from cliquewise.runtime.clock import Deadline, supervised
from cliquewise.runtime.interrupts import Stopped, defer_interrupts, stop_if_interrupted
from cliquewise.runtime.threads import parallel_map, thread_count, thread_limit


def test_a_share_is_of_what_is_left_and_knows_its_part_of_the_whole(wall):
    whole = Deadline(10)
    wall.seconds += 2
    part = whole.share(0.5, reserve=2).share(0.5)
    assert (part.left(), part.time_limit, part.fraction) == (1.5, 10, 0.25)
    wall.seconds += 1.5
    assert (part.passed(), whole.passed(), Deadline().share(0.1).passed()) == (True, False, False)


def test_the_clock_stands_still_during_a_pause(wall):
    deadline = Deadline(10)
    clock.pause()
    wall.seconds += 60
    assert deadline.left() == 10
    clock.resume()
    wall.seconds += 3
    assert deadline.left() == 7


@pytest.mark.parametrize(("taken", "said"), [(11.9, []), (12.5, ["This took 12.5 s, and time_limit is 10 s"])])
def test_an_overrun_of_more_than_a_fifth_gets_a_notice(wall, taken, said):
    with warnings.catch_warnings(record=True, action="always") as notices, supervised(10):
        wall.seconds += taken
    assert [str(notice.message).partition(":")[0] for notice in notices] == said


def test_ctrl_c_raises_until_there_is_a_result(ctrl_c):
    with pytest.raises(KeyboardInterrupt), supervised(None):
        ctrl_c()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_then_trips_every_deadline_of_the_call_and_no_other(ctrl_c):
    outside = Deadline()
    with pytest.warns(Notice, match="Interrupted"), supervised(None) as whole, thread_limit(2):  # noqa: PT031
        part = whole.share(0.5)
        defer_interrupts()
        ctrl_c()
        assert part.passed()
        assert parallel_map(lambda _: (Deadline(60).passed(), thread_count()), range(2)) == [(True, 1)] * 2
        assert not ThreadPoolExecutor().submit(lambda: Deadline().passed()).result()
        with pytest.raises(Stopped):
            stop_if_interrupted()
        with pytest.raises(KeyboardInterrupt):
            ctrl_c()
    assert not outside.passed()
    assert not Deadline().passed()


def test_a_programs_own_handler_keeps_its_say(ctrl_c):
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append("Ctrl-C"))
    with supervised(None) as deadline:
        defer_interrupts()
        ctrl_c()
    assert (heard, deadline.passed()) == (["Ctrl-C"], False)


def test_a_call_gives_each_notice_once_and_none_from_its_trials():
    with warnings.catch_warnings(record=True, action="always") as notices, thread_limit(2):
        for _ in range(2):
            with supervised(None):
                with no_notices():
                    parallel_map(notify, ["trial", "result"])
                notify("result")
                with supervised(None):
                    parallel_map(notify, ["result"] * 4)
    assert [str(notice.message) for notice in notices] == ["result"] * 2
