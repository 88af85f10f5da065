"""The CUDA adapter and the launch stub, through NVIDIA's bindings, against a mock driver that executes nothing."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from processes import run_python

pytest.importorskip("cuda.bindings")
HERE = Path(__file__).parent
PROLOGUE = """
        import ctypes, os, numpy as np, polyarch as poly
        from polyarch.fatbinary.signature import slots
        from test_kernels import scale
        mock, queue = ctypes.CDLL("libcuda.so.1"), poly.Queue()
        events = ctypes.c_long.in_dll(mock, "events_recorded")
        x = queue.zeros(1000, np.int64)
        signature = scale.launcher(queue.device, False, (x, 1)).signature
"""


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler for the mock driver")
    folder = tmp_path_factory.mktemp("mock")
    flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", folder / "libcuda.so.1"]
    subprocess.run(["cc", HERE / "mock_cuda.c", *flags], check=True)
    (folder / "test_kernels.py").write_text(
        "import polyarch as poly\n"
        "@poly.kernel\n"
        "def scale(x: poly.Array[poly.int64], factor: poly.int64):\n"
        "    x[poly.global_id(0)] *= factor\n"
    )
    path = os.pathsep.join([str(folder), *sys.path])
    return {"LD_LIBRARY_PATH": str(folder), "PYTHONPATH": path, "ONEAPI_DEVICE_SELECTOR": "cuda:*"}


def test_the_conformance_suite_makes_only_valid_calls(mock):
    script = "import sys, pytest; sys.exit(pytest.main([sys.argv[1], '-q', '-pno:cacheprovider', '-k', 'not interop']))"
    summary = run_python(script, HERE / "conformance", POLYARCH_TEST_SIMULATED="cuda", **mock).splitlines()[-1]
    assert int(re.match(r"(\d+) passed", summary)[1]) >= 45


def test_fills_and_copies_move_the_right_bytes(mock):
    script = """
        for dtype, value in [("u1", 3), ("i2", -300), ("f4", 0.1), ("f8", 0.1), ("c16", 1j)]:
            queue.fill(array := queue.empty(1001, dtype), value)
            print((queue.to_device(array).numpy() == np.array(value, dtype)).all())
    """
    assert run_python(PROLOGUE + script, **mock).split() == ["True"] * 5


@pytest.mark.parametrize(("registers", "group"), [(32, 256), (64, 256), (72, 128), (168, 128), (200, 64)])
def test_the_default_group_keeps_most_threads_resident(mock, registers, group):
    script = """
        os.environ["MOCK_SLOTS"] = "0"
        scale(x, 2, global_size=1 << 20)
    """
    launch = run_python(PROLOGUE + script, MOCK_REGISTERS=str(registers), **mock).split()
    assert launch[2:8] == [str(each) for each in ((1 << 20) // group, 1, 1, group, 1, 1)]


def test_the_stub_launches_as_python_does_and_records_no_event(mock):
    script = """
        def launch(factor):
            return queue.submit(scale, x, factor, global_size=1000, local_size=256)
        for _ in range(3):
            launch(1)
        os.environ["MOCK_SLOTS"] = str(len(slots(signature)))
        before = events.value
        launch(-7)
        print(events.value - before, 9 + signature.hidden.index("status"), flush=True)
        print(launch(-7).seconds)
    """
    *fast, counts, slow_whole, slow_edge, seconds = (
        each.split() for each in run_python(PROLOGUE + script, **mock).splitlines()
    )
    assert (counts[0], seconds) == ("0", ["0.001"])
    for own, slow in zip(fast, (slow_whole, slow_edge), strict=True):
        del own[int(counts[1])], slow[int(counts[1])]  # each has a status of its own
        assert own == slow and own[-2:] == ["3e8", "fffffffffffffff9"]
    assert [each[2:6] for each in fast] == [["3", "1", "1", "256"], ["1", "1", "1", "232"]]


def test_a_failure_in_a_launch_of_the_stubs_is_raised_by_the_next_wait(mock):
    script = """
        for _ in range(3):
            queue.submit(scale, x, 1, global_size=256)
        os.environ["MOCK_SLOTS"] = str(len(slots(signature)))
        queue.submit(scale, x, 1, global_size=256)
        status = (ctypes.c_long * 64).in_dll(mock, "last_arguments")[signature.hidden.index("status")]
        (ctypes.c_long * 3).from_address(status)[:] = 1, 77, 5
        try:
            x.numpy()
        except poly.KernelError as error:
            print(error)
        queue.wait()
    """
    assert "index 77 is out of bounds" in run_python(PROLOGUE + script, **mock)


def test_the_stub_never_overtakes_work_that_waits_for_the_host(mock):
    script = """
        import threading
        from polyarch.runtime.event import Command
        for _ in range(3):
            queue.submit(scale, x, 1, global_size=256)
        gate = threading.Event()
        held = poly.Queue().timeline.submit(Command(lambda stream: gate.wait() and None, blocks=True))
        os.environ["MOCK_SLOTS"] = str(len(slots(signature)))
        queue.submit(scale, x, 2, global_size=256, after=[held])
        queue.submit(scale, x, 3, global_size=256)
        print("released", flush=True)
        gate.set()
        queue.wait()
    """
    assert [each.split()[-1] for each in run_python(PROLOGUE + script, **mock).splitlines()] == ["released", "2", "3"]


def test_a_gpu_array_goes_out_and_in_by_dlpack(mock):
    script = """
        class Foreign:
            __dlpack__, __dlpack_device__ = staticmethod(x.__dlpack__), staticmethod(x.__dlpack_device__)
        again = poly.from_dlpack(Foreign())
        print(x.__dlpack_device__(), again.device, again.memory.address == x.memory.address, again.shape, flush=True)
        os.environ["MOCK_SLOTS"] = str(len(slots(signature)))
        scale(Foreign(), 2, global_size=256)
        print(f"{x.memory.address:x}")
        try:
            np.from_dlpack(x)
        except (BufferError, RuntimeError) as error:
            print("device" in str(error))
    """
    described, launch, address, refused = run_python(PROLOGUE + script, **mock).splitlines()
    assert (described, launch.split()[-3], refused) == ("(2, 0) cuda:0 True (1000,)", address, "True")


@pytest.mark.parametrize("busy", [{}, {"MOCK_BUSY": "1"}], ids=["brief", "long"])
def test_the_stub_makes_a_direct_call_and_raises_its_failure(mock, busy):
    script = """
        for _ in range(3):
            scale(x, 1, global_size=256)
        os.environ["MOCK_SLOTS"] = str(len(slots(signature)))
        type(scale).launcher = None  # Python's path would need it
        scale(x, 5, global_size=256)
        status = (ctypes.c_long * 64).in_dll(mock, "last_arguments")[signature.hidden.index("status")]
        (ctypes.c_long * 3).from_address(status)[:] = 1, 77, 5
        del os.environ["MOCK_SLOTS"]
        try:
            scale(x, 5, global_size=256)
        except poly.KernelError as error:
            print("index 77" in str(error), scale(x, 5, global_size=256))
    """
    launch, outcome = run_python(PROLOGUE + script, **mock, **busy).splitlines()
    assert (launch.split()[-1], outcome) == ("5", "True None")


def test_the_entry_for_arrays_that_are_apart_serves_no_others(mock):
    script = """
        from polyarch.runtime.adapter import Memory
        text = "kernel void k(global float *a, global float *b) { int i = get_local_id(0); b[i] = *a; b[9] = *a; }"
        kernel, start = poly.Program.from_source(text)["k"], x.memory.address
        def part(offset):
            return poly.DeviceArray(queue.device, 64, np.float32, memory=Memory(start + offset, x))
        os.environ["MOCK_SLOTS"] = "0"
        for _ in range(3):
            for offset in (256, 0, 240, 260, 512):
                queue.submit(kernel, part(0), part(offset), global_size=32)
                kernel(part(offset), part(0), global_size=32)
    """
    functions = [each.split()[0] for each in run_python(PROLOGUE + script, **mock).splitlines()]
    assert [each == functions[0] for each in functions] == [*[True] * 2, *[False] * 6, *[True] * 2] * 3


def test_the_entry_for_one_group_size_serves_no_other(mock):
    script = """
        text = "kernel void k(global long *a) { a[get_local_id(0)] = get_local_size(0); }"
        kernel = poly.Program.from_source(text).build([queue.device], "-group-size=64")["k"]
        os.environ["MOCK_SLOTS"] = "0"
        for size, group in [(128, 64), (128, None), (128, 32), (96, 64)] * 3:
            queue.submit(kernel, x, global_size=size, local_size=group)
    """
    functions = [each.split()[0] for each in run_python(PROLOGUE + script, **mock).splitlines()]
    assert [each == functions[0] for each in functions] == [True, True, False, False, False] * 3
