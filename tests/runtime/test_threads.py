"""Threads that meet a kernel for the first time together. Each test forces the switches that are otherwise rare."""

import gc
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import polyarch as poly
from polyarch.frontends.python import load_kernels

THREADS = 6


def together(work):
    gate = threading.Barrier(THREADS)

    def start(number):
        gate.wait()
        return work(number)

    with ThreadPoolExecutor(THREADS) as threads:
        return list(threads.map(start, range(THREADS)))


@pytest.fixture
def switching_collector():
    """A finaliser lets another thread run in the middle of a collection. So does this, in every collection."""

    def pause(*_):
        time.sleep(0)

    threshold, interval = gc.get_threshold(), sys.getswitchinterval()
    gc.set_threshold(20, 1000, 1000)
    sys.setswitchinterval(1e-5)
    gc.callbacks.append(pause)
    yield
    gc.callbacks.remove(pause)
    sys.setswitchinterval(interval)
    gc.set_threshold(*threshold)


def test_threads_read_kernels_files_at_once(tmp_path, request):
    kernels = []
    for number in range(THREADS):
        path = tmp_path / f"kernel{number}.py"
        filler = "def unused(a): return [a + 1, (a, {a: a * 2})]\n" * 200
        path.write_text(f"import polyarch as poly\n{filler}@poly.kernel\ndef fill(x): x[0].a = {number}\n")
        kernels += load_kernels(path)

    def launch(number):
        kernels[number](x := np.zeros(1, [("a", "i4"), (f"b{number}", "u1", (2, 3))]), global_size=1)
        return x["a"][0]

    request.getfixturevalue("switching_collector")
    assert together(launch) == list(range(THREADS))
    assert gc.isenabled()


def test_a_kernel_is_built_once_for_all_threads(monkeypatch):
    builds, build = [], poly.Program.build

    def slow_build(*arguments):
        builds.append(time.sleep(0.05))
        return build(*arguments)

    @poly.kernel
    def fill(x):
        x[0] = 7

    def launch(_):
        fill(x := np.zeros(1), global_size=1)
        return x[0]

    monkeypatch.setattr(poly.Program, "build", slow_build)
    assert together(launch) == [7] * THREADS
    assert len(builds) == 1


def test_a_launch_checks_its_captures_while_another_thread_adds_some():
    class Settings:
        during_read = None

        @property
        def first(self):
            interruption, self.during_read = self.during_read, None
            if interruption:
                with ThreadPoolExecutor(1) as thread:
                    thread.submit(interruption).result()
            return 1

    settings, second = Settings(), 2

    @poly.kernel
    def fill(x, takes_first: poly.Constant[bool]):
        if takes_first:
            x[0] = settings.first
        else:
            x[0] = second

    x, y = np.zeros(1), np.zeros(1)
    fill(np.zeros(1), True, global_size=1)
    settings.during_read = lambda: fill(y, False, global_size=1)
    fill(x, True, global_size=1)
    assert (x[0], y[0]) == (1, 2)
