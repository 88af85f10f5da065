"""Check and time the workloads on one implementation. `compare.py` runs this once for each, in its own process.

Data stays on the device, and each timing is a launch and its wait. The last line printed is one JSON object.
"""

import argparse
import copy
import json
import re
import sys
import time

import numpy as np
from workloads import cases, fields

SUITES = {"core": cases, "fields": fields}
KERNEL = re.compile(r"(?ms)^kernel void (\w+)\(.*?^}\n")


class Polyarch:
    def __init__(self, source, selector, fat_binary, tunes=False):
        import polyarch as poly

        self.poly, self.source, self.tunes, self.kernels = poly, source, tunes, {}
        self.queue = poly.Queue(poly.device(selector))
        self.program = poly.load(fat_binary) if fat_binary else poly.Program.from_file(source)
        self.program.build([self.queue.device])
        self.description = f"{self.queue.device.name} ({self.program.builds[self.queue.device].image.target.name})"

    def prepare(self, name, case):
        """What launches a kernel and waits, and what reads its output."""
        if name not in self.kernels:
            self.kernels[name] = self.tuned(name, case) if self.tunes else (self.program[name], case.local_size)
        kernel, local_size = self.kernels[name]
        arguments = [self.queue.to_device(each) if isinstance(each, np.ndarray) else each for each in case.args]

        def launch():
            kernel(*arguments, global_size=case.global_size, local_size=local_size)

        return launch, arguments[case.output].numpy

    def tuned(self, name, case):
        """The kernel after `poly.tune`, and its local size. That is searched too if the kernel cannot tell it."""
        signatures = (each for image in self.program.builds[self.queue.device].images for each in image.kernels)
        local_size = case.local_size if any(each.name == name and each.uses_groups for each in signatures) else None
        # Each trial builds the whole program, so the other kernels are left out.
        text = KERNEL.sub(lambda match: match[0] * (match[1] == name), self.source.read_text())
        kernel = self.poly.Program.from_source(text)[name]
        sizes = {"global_size": case.global_size, "local_size": local_size}
        result = self.poly.tune(kernel, *case.args, **sizes, device=self.queue.device, seconds=0.01)
        print(f"{name}: {result.options or 'the defaults'} ({len(result.trials)} trials)", file=sys.stderr)
        return result.kernel, local_size


class OpenCL:
    def __init__(self, source, platform_index, device_index):
        import pyopencl as cl

        self.cl = cl
        device = cl.get_platforms()[platform_index].get_devices()[device_index]
        self.context = cl.Context([device])
        self.queue = cl.CommandQueue(self.context)
        self.program = cl.Program(self.context, source.read_text()).build()
        self.description = f"{device.name.strip()} ({device.platform.name}, {device.driver_version})"

    def prepare(self, name, case):
        cl = self.cl
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        arguments = [
            cl.Buffer(self.context, flags, hostbuf=each) if isinstance(each, np.ndarray) else each for each in case.args
        ]
        kernel = cl.Kernel(self.program, name)
        kernel.set_args(*arguments)

        def launch():
            cl.enqueue_nd_range_kernel(self.queue, kernel, case.global_size, case.local_size).wait()

        def read():
            output = np.empty_like(case.args[case.output])
            cl.enqueue_copy(self.queue, output, arguments[case.output])
            return output

        return launch, read


def find_opencl_devices(kind, ordinal):
    """On each platform, its device of a kind ("cpu" or "gpu") that has the same number as Polyarch's."""
    import pyopencl as cl

    try:
        platforms = cl.get_platforms()
    except cl.Error:  # the loader reports that there is none as an error
        return []
    found = []
    for platform_index, platform in enumerate(platforms):
        wanted = getattr(cl.device_type, kind.upper())
        indices = [index for index, device in enumerate(platform.get_devices()) if device.type & wanted]
        if ordinal < len(indices):
            found.append({"name": platform.name, "address": [platform_index, indices[ordinal]]})
    return found


def best_seconds(launch, budget):
    """The longest launch is outside the budget. It may pause for a build, and leave no time for what that made."""
    times, spent, longest = [], 0, 0
    while len(times) < 3 or spent - longest < budget:
        start = time.perf_counter()
        launch()
        times.append(time.perf_counter() - start)
        spent, longest = spent + times[-1], max(longest, times[-1])
    return min(times)


def measure(contender, name, case, budget):
    """A kernel's best time, or None if its answer is wrong, before or after: it may be built again as it runs."""
    seconds = None
    for _ in range(2):
        launch, read = contender.prepare(name, copy.deepcopy(case))
        launch()
        if not case.error(read()) <= case.tolerance:
            return None
        seconds = seconds or best_seconds(launch, budget)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    role = parser.add_mutually_exclusive_group(required=True)
    role.add_argument("--polyarch", metavar="DEVICE")
    role.add_argument("--opencl", nargs=2, type=int, metavar=("PLATFORM", "DEVICE"))
    role.add_argument("--find", nargs=2, metavar=("KIND", "NUMBER"))
    parser.add_argument("--suite", choices=SUITES, default="core")
    parser.add_argument("--fat-binary")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--seconds", type=float, default=0.25)
    parser.add_argument("kernels", nargs="*")
    options = parser.parse_args()
    if options.find:
        print(json.dumps(find_opencl_devices(options.find[0], int(options.find[1]))))
        return
    suite = SUITES[options.suite]
    if options.opencl:
        contender = OpenCL(suite.SOURCE, *options.opencl)
    else:
        contender = Polyarch(suite.SOURCE, options.polyarch, options.fat_binary, options.tune)
    seconds = {}
    for name in options.kernels:
        case = suite.CASES[name](np.random.default_rng(0), *(suite.SMALL[name] if options.small else ()))
        seconds[name] = measure(contender, name, case, options.seconds)
    print(json.dumps({"description": contender.description, "seconds": seconds}))


if __name__ == "__main__":
    main()
