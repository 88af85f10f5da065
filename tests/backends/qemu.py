"""A device that runs aarch64 objects under qemu-user, with one process for each launch.

Its memory is a file that the tests and the emulated process both map.
"""

import ctypes
import math
import mmap
import struct
import subprocess
from functools import partial
from types import SimpleNamespace

from polyarch.fatbinary.signature import SCRATCH_PADDING, STATUS_WORDS, align_up
from polyarch.runtime.adapter import Device, Function, Limits, Memory, Module, Properties
from polyarch.runtime.adapters.native_cpu import CpuStream
from polyarch.runtime.arguments import parameter_format
from polyarch.runtime.ranges import fits_exact_entry
from polyarch.targets.table import TARGETS
from polyarch.targets.tools import ZIG

ARM = TARGETS["aarch64"]
BASE, SIZE = 0x10_0000_0000, 1 << 30
# With no C library, this builds in a tenth of a second. The memory starts with the launch to run.
HARNESS = """
typedef int Kernel(void *arguments, void *scratch, long first, long end);
extern Kernel NAMES;
static Kernel *const kernels[] = {NAMES};

static long call(long number, long a, long b, long c, long d, long e) {
    register long x8 asm("x8") = number, x0 asm("x0") = a, x1 asm("x1") = b, x2 asm("x2") = c, x3 asm("x3") = d,
        x4 asm("x4") = e, x5 asm("x5") = 0;
    asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}
void *memset(char *to, int byte, unsigned long n) { while (n--) to[n] = byte; return to; }
void *memmove(char *to, char *from, unsigned long n) {
    for (unsigned long i = 0; i < n; i++) to[to < from ? i : n - 1 - i] = from[to < from ? i : n - 1 - i];
    return to;
}
void *memcpy(char *to, char *from, unsigned long n) { return memmove(to, from, n); }
void _start(void) {
    enum { MMAP = 222, EXIT = 93, READ_WRITE = 3, SHARED_FIXED = 0x11, STANDARD_INPUT = 0 };
    long *launch = (long *)call(MMAP, BASE, SIZE, READ_WRITE, SHARED_FIXED, STANDARD_INPUT);
    kernels[launch[0]]((void *)launch[1], (void *)launch[2], 0, launch[3]);
    call(EXIT, 0, 0, 0, 0, 0);
}
"""


class QemuStream(CpuStream):
    def __init__(self, shift):
        self.shift = shift

    def here(self, address):
        return address + self.shift if BASE <= address < BASE + SIZE else address

    def copy(self, destination, source, nbytes):
        super().copy(self.here(destination), self.here(source), nbytes)

    def fill(self, address, pattern, nbytes):
        super().fill(self.here(address), pattern, nbytes)


class QemuFunction(Function):
    def __init__(self, device, executable, symbols, signature):
        self.device, self.executable, self.signature = device, executable, signature
        self.number = symbols.index(signature.symbol)
        self.local_memory = device.target.local_memory - signature.local_bytes
        self.max_group_size, self.max_group_shape = device.limits[:2]

    def fits(self, launch):
        return fits_exact_entry(launch, self.signature.exact_group)

    def prepare(self, launch):
        launch = launch if launch.local_size else launch._replace(local_size=(64, 8, 1))
        return SimpleNamespace(start=partial(self.start, launch))

    def start(self, launch, stream, fields, local_bytes):
        device, signature = self.device, self.signature
        status = device.allocate(8 * STATUS_WORDS).address
        values = zip(signature.hidden, launch.hidden_slots(signature), strict=True)
        hidden = [status if name == "status" else value for name, value in values]
        block = struct.pack(f"={len(hidden)}q{parameter_format(signature)}", *hidden, *fields)
        arguments = device.allocate(len(block)).address
        scratch = device.allocate(signature.scratch_bytes + local_bytes + 2 * SCRATCH_PADDING).address + SCRATCH_PADDING
        device.arena[arguments - BASE : arguments - BASE + len(block)] = block
        struct.pack_into("=4q", device.arena, 0, self.number, arguments, scratch, math.prod(launch.num_groups))
        with device.file.open("r+b") as memory:
            subprocess.run(["qemu-aarch64", "-cpu", "cortex-a53", self.executable], stdin=memory, check=True)
        return lambda: struct.unpack_from(f"={STATUS_WORDS}q", device.arena, status - BASE)


class QemuDevice(Device):
    adapter, has_host_memory = "qemu", False
    limits = Limits(1024, (1024,) * 3, ARM.local_memory, ARM.sub_group_sizes, ARM.capabilities)

    def __init__(self, folder):
        super().__init__(0, ARM)
        self.folder, self.file, self.used, self.images = folder, folder / "memory", mmap.PAGESIZE, 0
        with self.file.open("w+b") as file:
            file.truncate(SIZE)
            self.arena = mmap.mmap(file.fileno(), SIZE)

    def describe(self):
        return Properties("Cortex-A53 under qemu-user", "cpu", "QEMU", "", 1, SIZE)

    def load(self, image):
        self.images += 1
        name, symbols = f"image{self.images}", [kernel.symbol for kernel in image.kernels]
        (self.folder / "kernels.o").write_bytes(image.code)
        (self.folder / "harness.c").write_text(HARNESS)
        macros = [f"-DNAMES={','.join(symbols)}", f"-DBASE={BASE}", f"-DSIZE={SIZE}"]
        flags = ["-target", "aarch64-linux-none", "-ffreestanding", "-fno-stack-protector", "-w", *macros]
        ZIG.run("building the harness", ["clang", *flags, "-c", "harness.c", "-o", "harness.o"], self.folder)
        ZIG.run("linking the harness", ["ld.lld", "-static", "harness.o", "kernels.o", "-o", name], self.folder)
        return Module(partial(QemuFunction, self, self.folder / name, symbols))

    def allocate(self, nbytes, kind="device"):
        """Nothing is freed, so new memory is zero."""
        start, self.used = self.used, align_up(self.used + nbytes, 128)
        return Memory(BASE + start, None)

    def new_stream(self):
        return QemuStream(ctypes.addressof(ctypes.c_char.from_buffer(self.arena)) - BASE)
