"""The contract between the runtime and a kind of device.

The runtime checks every launch before an adapter sees it, orders work between queues, and keeps memory and code alive
until the work queued on them has finished.
"""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

from polyarch.errors import DeviceError
from polyarch.fatbinary.image import DeviceImage
from polyarch.fatbinary.signature import Signature
from polyarch.runtime.ranges import Range, Triple
from polyarch.targets.table import Target

# Gives a launch's status words. Call it once, after the launch has finished.
Report = Callable[[], Sequence[int]]
MemoryKind = Literal["device", "host", "shared"]

_SPIN_SECONDS = 0.005


def poll(is_done: Callable[[], bool]) -> None:
    """Wait in Python, where Ctrl-C is heard. Sleeping adds at most a fiftieth to the wait."""
    began = time.perf_counter()
    while not is_done():
        if (waited := time.perf_counter() - began) > _SPIN_SECONDS:
            time.sleep(min(waited / 100, 0.01))
        else:
            os.sched_yield()


class Memory(NamedTuple):
    address: int
    owner: object  # frees the memory when it is dropped


class Properties(NamedTuple):
    name: str
    kind: str  # "cpu", "gpu" or "fpga"
    vendor: str
    driver_version: str
    compute_units: int
    memory: int


class Limits(NamedTuple):
    """What a kernel may ask of a device."""

    max_group_size: int
    max_group_shape: Triple
    local_memory: int
    sub_group_sizes: tuple[int, ...]
    capabilities: frozenset[str]


class Marker(ABC):
    """A point in a stream."""

    __slots__ = ()

    @abstractmethod
    def is_reached(self) -> bool: ...

    @abstractmethod
    def seconds_since(self, earlier: Self) -> float:
        """The device's time between two points that have been reached."""


class Stream(ABC):
    """Work that runs in order."""

    @abstractmethod
    def copy(self, destination: int, source: int, nbytes: int) -> None:
        """Either address may be the host's. There is at least one byte."""

    @abstractmethod
    def fill(self, address: int, pattern: bytes, nbytes: int) -> None:
        """Repeat a pattern of 1, 2, 4 or 8 bytes, at least once, from an address aligned to it."""

    @abstractmethod
    def mark(self) -> Marker: ...

    @abstractmethod
    def finish(self) -> None:
        """Block until all work has finished."""

    def follow(self, marker: Marker) -> bool:
        """Hold later work until another stream's marker is reached. False if only the host can wait for it."""
        return False

    def wait(self) -> None:
        """Like `finish`, but Ctrl-C interrupts it."""
        poll(self.mark().is_reached)

    def write(self, address: int, host: int, nbytes: int) -> None:
        """Copy, and block until that has finished."""
        if nbytes:
            self.copy(address, host, nbytes)
            self.finish()

    read = write

    def zero(self, address: int, nbytes: int) -> None:
        if nbytes:
            self.fill(address, b"\0", nbytes)
            self.finish()

    def native_words(self) -> dict[str, int]:
        """What the launch stub needs to submit to this stream, by the names in `native.layout.PLAN`; or nothing."""
        return {}


class Launch(ABC):
    """A function and a range: all the work that does not depend on the arguments has been done."""

    __slots__ = ()

    @property
    def is_on_trial(self) -> bool:
        """Whether the runtime must see the next launch like it, so the launch stub may not repeat it yet."""
        return False

    @abstractmethod
    def start(self, stream: Any, fields: list[Any], local_bytes: int) -> Report | None:
        """Queue it, given the parameters' slots and the local memory to add. No report means that no check fails."""

    @abstractmethod
    def template(self, local_bytes: int, status: int) -> Sequence[bytes]:
        """For the launch stub: what precedes the parameters in each of its pieces."""


class Function(ABC):
    """A kernel's entry point, loaded on a device."""

    signature: Signature
    local_memory: int  # the bytes that a launch may add
    max_group_size: int
    max_group_shape: Triple

    def fits(self, launch: Range) -> bool:
        """For a kernel's second entry: whether it can run a range that the first can."""
        return False

    @abstractmethod
    def prepare(self, launch: Range) -> Launch:
        """The range is not empty."""


class Module(NamedTuple):
    """An image, loaded on a device."""

    find: Callable[[Signature], Function]
    log: str = ""


class Device(ABC):
    """A processor that runs kernels. `poly.devices()` lists them."""

    adapter: ClassVar[str]
    # If so it takes NumPy arrays, and its streams run their work in the calling thread.
    shares_host_memory: ClassVar[bool] = False
    # If so its driver compiles an image as it loads it, which may fail.
    finishes_builds: ClassVar[bool] = False
    # If not, it can allocate only memory of the kind "device".
    has_host_memory = True

    def __init__(self, index: int, target: Target, part: str = "") -> None:
        self.index = index
        self.target = target
        self._selector = f"{self.adapter}:{index}{part}"
        self._process = os.getpid()

    def __str__(self) -> str:
        return self._selector

    def __repr__(self) -> str:
        return f"<Device {self} ({self.target.name})>"

    def __reduce__(self) -> tuple[Any, ...]:
        from polyarch.runtime.discovery import device

        return device, (str(self),)

    # What an adapter gives

    @abstractmethod
    def describe(self) -> Properties: ...

    @property
    @abstractmethod
    def limits(self) -> Limits: ...

    @abstractmethod
    def load(self, image: DeviceImage) -> Module:
        """Raises CompileError with the driver's log if the driver cannot finish the image."""

    @abstractmethod
    def allocate(self, nbytes: int, kind: MemoryKind) -> Memory:
        """Memory aligned to at least 64 bytes. The host may use it too, unless its kind is "device"."""

    @abstractmethod
    def new_stream(self) -> Stream: ...

    # What an adapter may change

    @property
    def build_target(self) -> Target:
        """What a program is compiled for if it holds no image for this device."""
        return self.target

    def imposed_options(self) -> tuple[str, ...]:
        """Words that the environment adds to every build for this device."""
        return ()

    def can_copy(self, other: "Device") -> bool:
        """Whether this device's streams can copy to and from the other's own memory."""
        return other is self

    def adopt_stream(self, handle: int) -> Stream:
        raise DeviceError(f"{self} cannot use another library's stream; only CUDA devices can")

    def hold_until_idle(self, memory: Memory) -> Memory:
        """Another library's memory, kept until the launches that the runtime has no record of have finished."""
        return memory

    def partition(self, count: int) -> Sequence["Device"]:
        """Split the CPU into `count` devices on disjoint cores."""
        raise DeviceError(f"{self} cannot be partitioned; only Native CPU devices can")

    @property
    def sub_devices(self) -> Sequence["Device"]:
        """What a selector such as `level_zero:0.*` names."""
        return ()

    # What follows from those

    @cached_property
    def stream(self) -> Stream:
        """The stream of direct calls and of blocking copies."""
        return self.new_stream()

    def check_process(self) -> None:
        """A vendor's driver hangs or crashes in the child of a process that started it."""
        if not self.shares_host_memory and self._process != os.getpid():
            raise DeviceError(
                f"{self} cannot be used in a process forked after its driver started; "
                "use multiprocessing's 'spawn' or 'forkserver' method"
            )

    @cached_property
    def properties(self) -> Properties:
        return self.describe()

    @property
    def name(self) -> str:
        return self.properties.name

    @property
    def kind(self) -> str:
        return self.properties.kind

    @property
    def vendor(self) -> str:
        return self.properties.vendor

    @property
    def driver_version(self) -> str:
        return self.properties.driver_version

    @property
    def compute_units(self) -> int:
        return self.properties.compute_units

    @property
    def memory(self) -> int:
        return self.properties.memory

    @property
    def max_group_size(self) -> int:
        return self.limits.max_group_size

    @property
    def local_memory(self) -> int:
        return self.limits.local_memory

    @property
    def sub_group_sizes(self) -> tuple[int, ...]:
        return self.limits.sub_group_sizes

    @property
    def capabilities(self) -> frozenset[str]:
        return self.limits.capabilities
