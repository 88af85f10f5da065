import time

import numpy as np
import pytest

import polyarch as poly


def test_an_event_can_be_waited_for_twice(queue, program):
    event = queue.submit(program["value"], queue.empty(4, np.int32), global_size=4)
    event.wait()
    event.wait()
    assert event.done and event.seconds >= 0


def test_its_time_is_its_own_works(queue, program, delay, executed):
    x = queue.zeros(2, np.uint32)
    for _ in range(100):  # launches whose events are dropped must not leave the next untimed
        queue.submit(program["churn"], x, 1, global_size=1)
    began = time.perf_counter()
    long, short = delay(queue, x), queue.submit(program["churn"], x, 1, global_size=1)
    executed()
    assert 0 < short.seconds < long.seconds / 2
    assert 0.005 < long.seconds < 1.05 * (time.perf_counter() - began)


def test_an_untimed_event_says_so(dev):
    queue = poly.Queue(dev, timing=False)
    with pytest.raises(poly.OptionError, match="timing=True"):
        _ = queue.fill(queue.empty(4), 1).seconds


def test_work_follows_an_event_of_another_queue(dev, queue, program, delay, executed):
    other = poly.Queue(dev)
    x, y = queue.zeros(2, np.uint32), other.zeros(2, np.uint32)

    def overlaps():
        first = delay(queue, x)
        second = other.submit(program["churn"], y, 1, global_size=1, after=[first])
        was_running = not first.done
        second.wait()
        assert first.done
        executed()
        return was_running

    # A dependency that blocked the caller would do so every time. A busy machine or a kernel's loading does so once.
    assert any(overlaps() for _ in range(5))


def test_work_follows_an_event_of_every_other_device(dev, queue, program, delay):
    for other in map(poly.Queue, poly.devices()):
        first = delay(other, other.zeros(2, np.uint32))
        queue.submit(program["value"], queue.empty(1, np.int32), global_size=1, after=[first])
        queue.fill(queue.empty(1), 0).wait()
        assert first.done


def test_an_array_orders_queues_and_direct_calls(dev, queue, program, delay, expect):
    x = queue.zeros(2, np.uint32)
    delay(queue, x)
    poly.Queue(dev).submit(program["step"], x, 10, 2, global_size=2)
    program["step"](x, 10, 3, global_size=2)
    expect(x.numpy()[1], 123)


def test_after_takes_a_list_of_events(queue, program):
    x = queue.zeros(1, np.int32)
    with pytest.raises(poly.LaunchError, match="`after` takes a list of events"):
        queue.submit(program["value"], x, global_size=1, after=queue.fill(x, 0))
