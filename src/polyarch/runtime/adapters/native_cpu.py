"""The host's processor as a device. Its streams run their work in the calling thread."""

import contextlib
import ctypes
import math
import mmap
import operator
import os
import struct
import time
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from polyarch.errors import DeviceError, OptionError
from polyarch.fatbinary.image import DeviceImage
from polyarch.fatbinary.signature import SCRATCH_PADDING, Signature, align_up
from polyarch.runtime.adapter import (
    Device,
    Function,
    Launch,
    Limits,
    Marker,
    Memory,
    MemoryKind,
    Module,
    Properties,
    Report,
    Stream,
)
from polyarch.runtime.arguments import parameter_format
from polyarch.runtime.array import host_address, view_of
from polyarch.runtime.lock import SETUP_LOCK
from polyarch.runtime.native import host, layout
from polyarch.runtime.native.loader import Library
from polyarch.runtime.native.pool import Pool
from polyarch.runtime.ranges import MAX_ITEMS, Range, Triple, preferred_group
from polyarch.targets.table import Target, targets_named
from polyarch.version import __version__

ARRAY_ALIGNMENT = 64
HUGE_PAGE = 2 << 20
TILES_PER_THREAD = 16
MAX_TILE_ITEMS = 1 << 14
SLIGHT_ITEMS = 1 << 16
NVIDIA_GROUP_DEPTH = 64


def discover() -> list[Device | str]:
    return [CpuDevice(0, host.host_target())]


def emulated_target() -> Target | None:
    if not (name := os.environ.get("POLYARCH_EMULATE")):
        return None
    try:
        target = targets_named(name)[0]
    except OptionError as error:
        raise OptionError(f"POLYARCH_EMULATE: {error}") from None
    if not target.local_memory:
        raise OptionError(f"POLYARCH_EMULATE={name} has no limits of its own: name an architecture, such as sm_80")
    return target


def choose_tile(global_size: Triple, threads: int, axes: Triple = (0, 1, 2)) -> Triple:
    """The group for a kernel that cannot tell how it is grouped.

    Rows are whole vectors, and come in eights so that they can be interleaved. There are enough tiles to balance
    the threads, and each is small enough to do so when work-items take unequal times.
    """
    width, height, depth = (global_size[axis] for axis in axes)
    items = min(MAX_TILE_ITEMS, max(1, math.prod(global_size) // (threads * TILES_PER_THREAD)))
    columns = min(width, align_up(max(1, items // min(height, 8)), 64))
    rows = min(height, align_up(max(1, items // columns), 8))
    tile = columns, rows, min(depth, max(1, items // (columns * rows)))
    return tuple(tile[axes.index(axis)] for axis in range(3))


class CpuFunction(Function):
    def __init__(self, device: "CpuDevice", library: Library, signature: Signature) -> None:
        self.signature, self.pool = signature, device.pool
        limits = device.limits
        self.local_memory = limits.local_memory - signature.local_bytes
        self.max_group_size, self.max_group_shape = limits.max_group_size, limits.max_group_shape
        self._library = library
        self._pace = ctypes.c_int64()  # the pool's note of how quick this kernel is
        # All of a request but its first word and the parameters depends on the range alone.
        self._fixed = struct.Struct(f"={len(layout.REQUEST) - 1 + len(signature.hidden)}q")
        self.request = struct.Struct(f"=q{self._fixed.size}s{parameter_format(signature)}")

    def prepare(self, launch: Range) -> Launch:
        signature = self.signature
        if not signature.uses_groups:
            tile = preferred_group(signature, launch.work_dim, MAX_ITEMS, (MAX_ITEMS,) * 3)
            launch = launch._replace(local_size=tile or choose_tile(launch.global_size, self.pool.size, signature.axes))
        header = {
            "first_group": 0,
            "pool": self.pool.state,
            "function": self._library[signature.symbol],
            "groups": math.prod(launch.num_groups),
            "items": math.prod(launch.global_size),
            "scratch_bytes": signature.scratch_bytes + SCRATCH_PADDING,
            "block_bytes": self.request.size - 8 * len(layout.REQUEST),
            "status_offset": 8 * signature.hidden.index("status") if "status" in signature.hidden else -1,
            "pace": ctypes.addressof(self._pace),
        }
        words = (*(header[name] for name in layout.REQUEST[1:]), *launch.hidden_slots(signature))
        return CpuLaunch(self, self._fixed.pack(*words), not signature.uses_groups and header["items"] <= SLIGHT_ITEMS)


class CpuLaunch(Launch):
    __slots__ = ("_fixed", "_function", "_is_slight")

    def __init__(self, function: CpuFunction, fixed: bytes, is_slight: bool) -> None:
        self._function, self._fixed, self._is_slight = function, fixed, is_slight

    def start(self, stream: Stream, fields: list[Any], local_bytes: int) -> Report | None:
        return self._function.pool.run(self._function.request.pack(local_bytes, self._fixed, *fields), self._is_slight)

    def template(self, local_bytes: int, status: int) -> Sequence[bytes]:
        return [struct.pack("=q", local_bytes) + self._fixed]


class CpuMarker(Marker):
    __slots__ = ("_time",)

    def __init__(self) -> None:
        self._time = time.perf_counter()

    def is_reached(self) -> bool:
        return True

    def seconds_since(self, earlier: Self) -> float:
        return self._time - earlier._time


class CpuStream(Stream):
    def copy(self, destination: int, source: int, nbytes: int) -> None:
        ctypes.memmove(destination, source, nbytes)

    def fill(self, address: int, pattern: bytes, nbytes: int) -> None:
        words = view_of(address, (nbytes // len(pattern),), np.dtype(f"u{len(pattern)}"), None, True)
        words[:] = np.frombuffer(pattern, words.dtype)[0]

    def mark(self) -> Marker:
        return CpuMarker()

    def finish(self) -> None:
        """Nothing is ever pending."""

    wait = finish


class CpuDevice(Device):
    adapter = "native_cpu"
    shares_host_memory = True

    def __init__(self, index: int, target: Target, part: str = "", cores: Sequence[int] = (), threads: int = 0) -> None:
        super().__init__(index, target, part)
        self._part, self._cores = part, frozenset(cores)
        self._threads = threads or host.usable_threads()
        self._pool: Pool | None = None
        self._partitions: dict[int, tuple[CpuDevice, ...]] = {}

    @property
    def cores(self) -> frozenset[int]:
        """The operating system's numbers for the cores that it runs on."""
        return self._cores or frozenset(os.sched_getaffinity(os.getpid()))

    @property
    def pool(self) -> Pool:
        with SETUP_LOCK:
            self._pool = self._pool or Pool(self._threads, self._cores or None)
            return self._pool

    def describe(self) -> Properties:
        name = host.processor_field("model name") or os.uname().machine
        name += f", {self._threads} thread{'s' * (self._threads > 1)}"
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return Properties(name, "cpu", host.processor_field("vendor_id"), __version__, self._threads, memory)

    @property
    def limits(self) -> Limits:
        target = emulated_target() or self.target
        size = target.max_group_size
        shape = size, size, NVIDIA_GROUP_DEPTH if target.family == "nvidia" else size
        return Limits(size, shape, target.local_memory, target.sub_group_sizes, target.capabilities)

    @property
    def build_target(self) -> Target:
        """Under emulation, source sees the other target's extensions, and kernels that need more are left out."""
        if emulated := emulated_target():
            return self.target._replace(capabilities=emulated.capabilities, private_memory=emulated.private_memory)
        return self.target

    def imposed_options(self) -> tuple[str, ...]:
        check, emulated = os.environ.get("POLYARCH_CHECK") or "0", emulated_target()
        if check not in ("0", "1"):
            raise OptionError(f"POLYARCH_CHECK={check} is neither 0 nor 1")
        words = (f"-sub-group-size={emulated.sub_group_sizes[0]}",) if emulated else ()
        return (*words, "-check") if check == "1" else words

    def partition(self, count: int) -> Sequence["CpuDevice"]:
        cores = host.cores_by_place(self.cores)
        if not isinstance(count, int | np.integer) or not 1 <= count <= len(cores):
            raise DeviceError(
                f"{self} has {len(cores)} core{'s' * (len(cores) > 1)}, so cannot be split into {count!r} devices"
            )
        count = operator.index(count)
        parts = []
        for number in range(count):
            own = cores[number * len(cores) // count : (number + 1) * len(cores) // count]
            part = f"{self._part}.{number}" + ("" if count == 2 else f"/{count}")
            parts.append(CpuDevice(self.index, self.target, part, own, max(1, self._threads * len(own) // len(cores))))
        return list(self._partitions.setdefault(count, tuple(parts)))

    @property
    def sub_devices(self) -> Sequence[Device]:
        return self.partition(2) if len(self.cores) > 1 else ()

    def load(self, image: DeviceImage) -> Module:
        return Module(partial(CpuFunction, self, Library(image.code, [kernel.symbol for kernel in image.kernels])))

    def allocate(self, nbytes: int, kind: MemoryKind) -> Memory:
        alignment = HUGE_PAGE if nbytes >= HUGE_PAGE else ARRAY_ALIGNMENT
        size = align_up(nbytes, alignment) + alignment
        try:
            owner = np.frombuffer(_huge_pages(size), np.uint8) if alignment == HUGE_PAGE else np.empty(size, np.uint8)
        except (MemoryError, OSError):
            raise DeviceError("the host has too little memory") from None
        return Memory(align_up(host_address(owner), alignment), owner)

    def new_stream(self) -> Stream:
        return CpuStream()


def _huge_pages(nbytes: int) -> mmap.mmap:
    pages = mmap.mmap(-1, nbytes, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    with contextlib.suppress(OSError):  # a system without huge pages refuses the advice
        pages.madvise(mmap.MADV_HUGEPAGE)
    return pages
