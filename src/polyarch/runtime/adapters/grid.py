"""What adapters share when their driver launches a grid of equal groups, with one argument for each slot."""

import ctypes
import math
import operator
import struct
import threading
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from polyarch.errors import LaunchError
from polyarch.fatbinary.image import DeviceImage
from polyarch.fatbinary.signature import STATUS_WORDS, Signature, slots
from polyarch.runtime.adapter import Device, Function, Launch, Report
from polyarch.runtime.arguments import parameter_format
from polyarch.runtime.array import DeviceArray
from polyarch.runtime.ranges import DEFAULT_GROUP_SIZE, ORIGIN, Range, Triple, occupying_group, preferred_group, split
from polyarch.targets.options import parse_options, split_words

_DEFAULT_SIZES = tuple(DEFAULT_GROUP_SIZE >> halvings for halvings in range(3))  # the first wins a tie


class Status:
    """The status words of a launch. In host memory where a device has it, so that reading them costs no copy."""

    def __init__(self, slab: DeviceArray, row: int) -> None:
        self._slab = slab
        self.address = slab.memory.address + row * _STATUS_BYTES

    @classmethod
    def take(cls, device: Device) -> "Status":
        try:
            return _spare_statuses[device].pop()
        except IndexError:  # pinning memory is slow, so they are made many at a time
            slab = DeviceArray(
                device, (_SLAB_ROWS, STATUS_WORDS), np.int64, "host" if device.has_host_memory else "device"
            )
            _clear(slab, slab.memory.address, slab.nbytes)
            _spare_statuses[device] += [cls(slab, row) for row in range(1, _SLAB_ROWS)]
            return cls(slab, 0)

    def has_failed(self) -> bool:
        return bool(ctypes.c_int64.from_address(self.address).value)

    def read(self) -> list[int]:
        """Leaves it clear for another launch."""
        words = ctypes.c_int64 * STATUS_WORDS
        if self._slab.is_on_host:
            found = words.from_address(self.address)[:]
        else:
            self._slab.device.stream.read(ctypes.addressof(copy := words()), self.address, _STATUS_BYTES)
            found = copy[:]
        if found[0]:
            _clear(self._slab, self.address, _STATUS_BYTES)
        return found

    def report(self) -> list[int]:
        """Read it, and give it back."""
        words = self.read()
        _spare_statuses[self._slab.device].append(self)
        return words


def _clear(slab: DeviceArray, address: int, nbytes: int) -> None:
    if slab.is_on_host:
        ctypes.memset(address, 0, nbytes)
    else:
        slab.device.stream.zero(address, nbytes)


_STATUS_BYTES, _SLAB_ROWS = 8 * STATUS_WORDS, 256
_spare_statuses: defaultdict[Device, list[Status]] = defaultdict(list)


class Grid(NamedTuple):
    hidden: bytes
    groups: Triple
    group_size: Triple
    offset: Triple = ORIGIN  # only another compiler's kernels take their offset from the driver
    rank: int = 3


class GridFunction(Function):
    max_groups: Triple

    def __init__(self, device: Device, signature: Signature) -> None:
        self.device, self.signature = device, signature
        self.max_group_shape = device.limits.max_group_shape
        self._merge = (*signature.merge, 1, 1, 1)[:3]
        self.slots = slots(signature)
        self.hidden = struct.Struct(f"={len(signature.hidden)}q")
        self.layout = struct.Struct(f"={self.hidden.size}s{parameter_format(signature)}")
        self.status_offset = 8 * signature.hidden.index("status") if "status" in signature.hidden else None
        # Drivers copy the arguments during the call, so one block serves every launch.
        self.block = ctypes.create_string_buffer(self.layout.size)
        self.lock = threading.Lock()

    @abstractmethod
    def enqueue(self, stream: Any, grid: Grid, local_bytes: int) -> None:
        """Launch with the arguments in `block`."""

    def head(self, grid: Grid, local_bytes: int) -> bytes:
        """If the launch stub can submit to this adapter's streams, the words that `native.layout.GRID` names."""
        return b""

    def group_size_of(self, shape: Triple) -> Triple:
        """What the driver is told of a group."""
        return shape

    def resident_groups(self, threads: int) -> int:
        """How many groups of a size one compute unit holds at once, if the driver tells; else zero."""
        return 0

    def fits(self, launch: Range) -> bool:
        if not launch.local_size:
            return True
        merge, exact = self._merge, self.signature.exact_group
        if exact and not launch.has_only(exact):
            return False
        # Where the kernel can tell its groups, each must be made of whole threads, those at the edges too.
        sizes = (launch.local_size, launch.global_size) if self.signature.uses_groups else (launch.local_size,)
        is_whole = not any(extent % count for each in sizes for extent, count in zip(each, merge, strict=True))
        return is_whole and math.prod(launch.local_size) <= self.max_group_size * math.prod(merge)

    def prepare(self, launch: Range) -> Launch:
        signature, merge = self.signature, self._merge
        if not launch.local_size:
            launch = launch._replace(local_size=tuple(map(operator.mul, self._default_threads(launch), merge)))
        covered = launch
        if signature.merge and not signature.uses_groups:  # its code skips the ids past the end
            covered = launch._replace(global_size=tuple(map(operator.mul, launch.num_groups, launch.local_size)))
        pieces = split(covered, self.max_groups)
        if signature.language == "spirv":
            if len(pieces) > 1 or pieces[0].local_size != launch.local_size:
                raise LaunchError(
                    "another compiler's SPIR-V needs a local_size that divides global_size, and a range of one grid"
                )
            return GridLaunch(self, [Grid(b"", *pieces[0][1:], launch.global_offset, launch.work_dim)])
        grids = []
        for first, count, shape in pieces:
            threads = self.group_size_of(tuple(map(operator.floordiv, shape, merge)))
            grids.append(Grid(self.hidden.pack(*launch.hidden_slots(signature, first)), count, threads))
        return GridLaunch(self, grids)

    def _default_threads(self, launch: Range) -> Triple:
        device, shape = self.device, self.max_group_shape
        threads = tuple(-(-size // count) for size, count in zip(launch.global_size, self._merge, strict=True))
        chosen = preferred_group(self.signature, launch.work_dim, self.max_group_size, shape)
        return chosen or occupying_group(threads, self._fullest_size, shape, device.compute_units, device.kind == "gpu")

    @cached_property
    def _fullest_size(self) -> int:
        """The group that keeps most threads resident. With many registers, large groups leave some unused."""
        sizes = [min(size, self.max_group_size) for size in _DEFAULT_SIZES]
        return max(sizes, key=lambda size: size * self.resident_groups(size))


class GridLaunch(Launch):
    __slots__ = ("_function", "_grids")

    def __init__(self, function: GridFunction, grids: Sequence[Grid]) -> None:
        self._function, self._grids = function, grids

    def start(self, stream: Any, fields: list[Any], local_bytes: int) -> Report | None:
        function = self._function
        status = None if function.status_offset is None else Status.take(function.device)
        with function.lock:
            for grid in self._grids:
                function.layout.pack_into(
                    function.block, 0, self._hidden(grid, status.address if status else 0), *fields
                )
                function.enqueue(stream, grid, local_bytes)
        return status.report if status else None

    def template(self, local_bytes: int, status: int) -> Sequence[bytes]:
        return [self._function.head(grid, local_bytes) + self._hidden(grid, status) for grid in self._grids]

    def _hidden(self, grid: Grid, status: int) -> bytes:
        if (offset := self._function.status_offset) is None:
            return grid.hidden
        return grid.hidden[:offset] + struct.pack("=Q", status) + grid.hidden[offset + 8 :]


class Argument(NamedTuple):
    """An argument of a SPIR-V kernel: a pointer or a value in the block, or local memory of some size."""

    kind: str
    address: int
    size: int


class SpirvFunction(GridFunction):
    def group_size_of(self, shape: Triple) -> Triple:
        # Some drivers form sub-groups row by row, so a kernel that has them takes its group as one row.
        return (math.prod(shape), 1, 1) if self.signature.sub_group_size else shape

    def arguments(self, local_bytes: int) -> list[Argument]:
        found, start = [], ctypes.addressof(self.block)
        for slot in self.slots:
            kind = slot.parameter.kind if slot.parameter else "pointer" if slot.name == "status" else "value"
            is_address = kind in ("pointer", "array", "image", "print") and (
                not slot.parameter or slot.name == slot.parameter.name
            )
            found.append(Argument("pointer" if is_address else "value", start + slot.offset, slot.size))
        places = [index for index, slot in enumerate(self.slots) if slot.parameter and slot.parameter.kind == "local"]
        if self.signature.language != "spirv":
            return [*found, Argument("local", 0, local_bytes)] if places else found
        # Another compiler's kernel takes each part of the launch's local memory as an argument of its own.
        offsets = [*(ctypes.c_int64.from_address(found[index].address).value for index in places), local_bytes]
        for index, begin, end in zip(places, offsets, offsets[1:], strict=False):
            found[index] = Argument("local", 0, end - begin)
        return found


def driver_options(image: DeviceImage, rounds_correctly: bool) -> list[str]:
    """The words for the driver's compiler that finishes a SPIR-V image."""
    options = parse_options(image.target, split_words(image.options))
    words = [*options.device, *["-cl-opt-disable"] * (options.optimization == 0)]
    return [*words, "-cl-fp32-correctly-rounded-divide-sqrt"] if rounds_correctly else words
