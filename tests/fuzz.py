"""Run seeded random kernels at width 1, at each CPU level and on a peer, and compare them all with a Python model.

A long hunt: `python tests/fuzz.py 0 5000`. Add `--peer` where PyOpenCL finds an OpenCL runtime for the CPU.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from unittest.mock import patch

import numpy as np
from random_kernels import COUNTERS, INPUT_SIZE, OUTPUTS, RandomKernel

import polyarch as poly
from polyarch.backends.cpu import whole_group
from polyarch.runtime.adapters.native_cpu import CpuDevice
from polyarch.targets.table import cpu_levels

KERNELS_IN_BATCH = 3
SHAPES = ["-vector-width=4 -interleave=2", "-vector-width=16 -interleave=1", "-vector-width=2 -interleave=8", "-O0"]
RANGES = [((77, 5), (64, 4)), ((21, 9), (16, 8)), ((9, 9), (8, 8)), ((3, 2), (2, 1))]
# Groups that divide the range, for entries that are built for one size. Such a group may run as a single gang.
EXACT_RANGES = [((128, 2), (64, 1)), ((32, 6), (16, 2)), ((96, 1), (48, 1)), ((16, 8), (8, 4))]
HOST = poly.device("native_cpu:0")
LEVELS = [CpuDevice(level.level, level) for level in cpu_levels() if level.level <= HOST.target.level]


def on_polyarch(source, device, options):
    program = poly.Program.from_source(source).build([device], options=f"-w {options}")
    return lambda name, arguments, sizes: program[name](
        *arguments, global_size=sizes[0], local_size=sizes[1], device=device
    )


def specialized(source, device, rng):
    """Builds each kernel for its group size. Chance, not cost, says which steps the group runs as one gang."""
    run = on_polyarch(source, device, "")

    def heavy(shapes, *_):
        return [shapes.graph.order[index] for index in rng.integers(0, len(shapes.graph.order), rng.integers(2))]

    def launch(*arguments):
        with patch.dict(os.environ, POLYARCH_SPECIALIZE="always"), patch.object(whole_group, "_heavy_blocks", heavy):
            run(*arguments)

    return launch


def on_peer(source, context):
    import pyopencl as cl

    queue = cl.CommandQueue(context)
    program = cl.Program(context, source).build("-w -cl-std=CL3.0", cache_dir=False)

    def run(name, arguments, sizes):
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        buffers = [cl.Buffer(context, flags, hostbuf=each) for each in arguments[:3]]
        cl.Kernel(program, name)(queue, *sizes, *buffers, *map(np.uint32, arguments[3:]))
        for array, buffer in zip(arguments[1:3], buffers[1:], strict=True):
            cl.enqueue_copy(queue, array, buffer)

    return run


def peer_context():
    """A context on Intel's CPU runtime, or None."""
    import pyopencl as cl

    try:
        devices = [device for each in cl.get_platforms() if "Intel" in each.name for device in each.get_devices()]
    except cl.Error:  # the loader reports that there is no platform as an error
        return None
    return next((cl.Context([each]) for each in devices if each.type & cl.device_type.CPU), None)


def disagreements(batch, peer=None, is_quick=False):
    """Gives each contender that differs from the model, with the range and the kernel."""
    kernels = [RandomKernel(batch * KERNELS_IN_BATCH + index) for index in range(KERNELS_IN_BATCH)]
    source, rng = "".join(kernel.source for kernel in kernels), np.random.default_rng(batch)
    levels = [LEVELS[batch % len(LEVELS)]] if is_quick else LEVELS
    everyone = {device.target.name: on_polyarch(source, device, "") for device in levels}
    for options in ("-vector-width=1", SHAPES[batch % len(SHAPES)])[: 2 - is_quick]:
        everyone[options] = on_polyarch(source, HOST, options)
    strict = {}
    if conforming := "".join(kernel.source for kernel in kernels if kernel.conforms):
        strict |= {"-check": on_polyarch(conforming, HOST, "-check")} if not is_quick and batch % 4 == 0 else {}
        strict |= {"peer": on_peer(conforming, peer)} if peer else {}
    for kernel in kernels:
        yield from compare_with_model(kernel, everyone | strict if kernel.conforms else everyone, RANGES, rng)
    device, sizes = LEVELS[batch % len(LEVELS)], EXACT_RANGES[batch // len(LEVELS) % len(EXACT_RANGES)]
    rival = {f"{device.target.name}, specialised": specialized(source, device, rng)}
    for kernel in (each for each in kernels if each.has_barriers):
        yield from compare_with_model(kernel, rival, [sizes], rng)


def compare_with_model(kernel, contenders, ranges, rng):
    for sizes in ranges:
        data = rng.integers(0, 1 << 32, INPUT_SIZE, np.uint32) >> rng.integers(0, 32, INPUT_SIZE, np.uint32)
        u0, u1 = map(int, rng.integers(0, 50, 2))
        expected = kernel.expected(data, u0, u1, *sizes)
        for name, run in contenders.items():
            got = [np.zeros(OUTPUTS * np.prod(sizes[0]), np.uint32), np.zeros(COUNTERS, np.uint32)]
            run(kernel.name, [data, *got, u0, u1, 0], sizes)
            if not all(map(np.array_equal, got, expected)):
                yield name, sizes, kernel


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "batches", nargs="+", type=int, help=f"start, stop and step; each has {KERNELS_IN_BATCH} kernels"
    )
    parser.add_argument("--peer", action="store_true", help="also run Intel's CPU runtime")
    parser.add_argument("--quick", action="store_true", help="only width 1, and the CPU levels in turn")
    options = parser.parse_args()
    peer = peer_context() if options.peer else None
    if options.peer and not peer:
        sys.exit("PyOpenCL finds no Intel CPU runtime")
    wrong = Counter()
    for done, batch in enumerate(range(*options.batches), 1):
        for name, sizes, kernel in disagreements(batch, peer, options.quick):
            print(f"{kernel.name} differs on {name} at {sizes}", flush=True)
            wrong[name] += 1
        if done % 25 == 0 or batch == range(*options.batches)[-1]:
            print(f"{done * KERNELS_IN_BATCH} kernels, to batch {batch}; differences: {dict(wrong)}", flush=True)
    sys.exit(bool(wrong.keys() - {"peer"}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["POLYARCH_CACHE_DIR"]:
        main()
