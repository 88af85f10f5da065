"""NVIDIA GPUs, through the driver API. Each uses its primary context, which other CUDA libraries share."""

import contextlib
import ctypes
import os
import struct
import weakref
from functools import cache, cached_property, partial
from typing import Any, Self

from polyarch.errors import DeviceError, missing_extra
from polyarch.fatbinary.image import DeviceImage
from polyarch.fatbinary.signature import Signature
from polyarch.runtime.adapter import Device, Limits, Marker, Memory, MemoryKind, Module, Properties, Stream
from polyarch.runtime.adapters.grid import Grid, GridFunction
from polyarch.targets.table import Target, nvidia_target

try:
    from cuda.bindings import driver
except ImportError:
    raise DeviceError(missing_extra("running on NVIDIA GPUs", "cuda")) from None

MIN_DRIVER_VERSION = 13000  # the cubins come from CUDA 13's linker
_NOT_READY = driver.CUresult.CUDA_ERROR_NOT_READY
_STUB_CALLS = {
    "run": "cuLaunchKernel",
    "query_stream": "cuStreamQuery",
    "get_context": "cuCtxGetCurrent",
    "push_context": "cuCtxPushCurrent_v2",
    "pop_context": "cuCtxPopCurrent_v2",
}


def discover() -> list[Device | str]:
    """Each GPU, or the reason why it cannot be used."""
    try:
        version = _call(driver.cuDriverGetVersion)
    except (RuntimeError, OSError) as error:  # how the bindings report that there is no driver library
        raise DeviceError(f"the NVIDIA driver cannot be loaded: {error}") from None
    if version < MIN_DRIVER_VERSION:
        raise DeviceError(f"the NVIDIA driver is for CUDA {version // 1000}.{version % 1000 // 10}; 13.0 is needed")
    _call(driver.cuInit, 0)
    found: list[Device | str] = []
    for index in range(_call(driver.cuDeviceGetCount)):
        handle = _call(driver.cuDeviceGet, index)
        major, minor = (_attribute(handle, f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
        target = nvidia_target(major, minor)
        unknown = f"cuda:{index} is sm_{major}{minor}, which runs none of those that `polyarch targets` lists"
        found.append(CudaDevice(index, target, handle) if target else unknown)
    return found or ["the NVIDIA driver found no GPU"]


def _call(function: Any, *arguments: Any) -> Any:
    """Call the driver, which gives a status and then the result, if any."""
    return _checked(function, function(*arguments))


def _checked(function: Any, result: Any) -> Any:
    if result[0]:
        text = driver.cuGetErrorString(result[0])[1] or b"unknown error"
        raise DeviceError(f"{function.__name__} failed: {text.decode()} ({result[0].name})")
    return result[-1]


def _attribute(handle: Any, name: str) -> int:
    attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(_call(driver.cuDeviceGetAttribute, attribute, handle))


class _Context:
    """Makes a context current for a `with` block, and leaves the thread as other libraries had it."""

    def __init__(self, device: Any) -> None:
        self.handle = _call(driver.cuDevicePrimaryCtxRetain, device)

    def __enter__(self) -> None:
        _call(driver.cuCtxPushCurrent, self.handle)

    def __exit__(self, *exception: object) -> None:
        driver.cuCtxPopCurrent()

    def call(self, function: Any, *arguments: Any) -> Any:
        with self:
            return _call(function, *arguments)

    def is_ready(self, query: Any, handle: Any) -> bool:
        with self:
            result = query(handle)
        if result[0] == _NOT_READY:
            return False
        _checked(query, result)
        return True


class _Resource:
    """A driver object that is released when it is dropped.

    The runtime keeps no record of the launch stub's work, so what that may be using waits until the device is idle.
    """

    def __init__(self, context: _Context, handle: Any, release: Any, after_work: bool = True) -> None:
        self.handle = handle
        weakref.finalize(self, self._release, context, handle, release, after_work, os.getpid()).atexit = False

    @staticmethod
    def _release(context: _Context, handle: Any, release: Any, after_work: bool, process: int) -> None:
        # After a fault the context is gone, and the object with it. The next real call reports that.
        if process == os.getpid():
            with contextlib.suppress(DeviceError), context:
                if after_work:
                    _call(driver.cuCtxSynchronize)
                if release:
                    _call(release, handle)


class CudaMarker(Marker):
    """Events are reused and never destroyed: a finaliser could run on one that its marker has just handed back."""

    __slots__ = ("_device", "handle")

    def __init__(self, device: "CudaDevice", stream: Any) -> None:
        self._device, self.handle = device, None
        with device.context:
            try:
                self.handle = device.spare_events.pop()
            except IndexError:
                self.handle = _call(driver.cuEventCreate, int(driver.CUevent_flags.CU_EVENT_DEFAULT))
            _call(driver.cuEventRecord, self.handle, stream)

    def __del__(self) -> None:
        if self.handle is not None:
            self._device.spare_events.append(self.handle)

    def is_reached(self) -> bool:
        return self._device.context.is_ready(driver.cuEventQuery, self.handle)

    def seconds_since(self, earlier: Self) -> float:
        return float(self._device.context.call(driver.cuEventElapsedTime, earlier.handle, self.handle)) / 1000


class CudaStream(Stream):
    def __init__(self, device: "CudaDevice", foreign: int | None = None) -> None:
        self._device, self._context = device, device.context
        if foreign is None:
            # This kind is ordered with the default stream, where PyTorch and CuPy work unless told otherwise.
            self.handle = self._context.call(driver.cuStreamCreate, int(driver.CUstream_flags.CU_STREAM_DEFAULT))
            # The driver itself keeps a destroyed stream until its work has finished.
            self._owner = _Resource(self._context, self.handle, driver.cuStreamDestroy, after_work=False)
        else:
            self.handle = driver.CUstream(foreign)
        self._words = _stub_calls() | {"stream": int(self.handle), "context": int(self._context.handle)}

    def copy(self, destination: int, source: int, nbytes: int) -> None:
        # With unified addressing the driver knows where each address is.
        self._context.call(driver.cuMemcpyAsync, destination, source, nbytes, self.handle)

    def fill(self, address: int, pattern: bytes, nbytes: int) -> None:
        size, call = len(pattern), self._context.call
        if size <= 4:
            memset = getattr(driver, f"cuMemsetD{8 * size}Async")
            call(memset, address, int.from_bytes(pattern, "little"), nbytes // size, self.handle)
            return
        # CUDA has no wider fill, so write one element and double what has been written.
        for offset, half in zip((0, 4), struct.unpack("<2I", pattern), strict=True):
            call(driver.cuMemsetD32Async, address + offset, half, 1, self.handle)
        while size < nbytes:
            self.copy(address + size, address, min(size, nbytes - size))
            size *= 2

    def mark(self) -> Marker:
        return CudaMarker(self._device, self.handle)

    def follow(self, marker: Marker) -> bool:
        if isinstance(marker, CudaMarker):
            self._context.call(driver.cuStreamWaitEvent, self.handle, marker.handle, 0)
        return isinstance(marker, CudaMarker)

    def finish(self) -> None:
        self._context.call(driver.cuStreamSynchronize, self.handle)

    def native_words(self) -> dict[str, int]:
        return self._words


@cache
def _stub_calls() -> dict[str, int]:
    library = ctypes.CDLL("libcuda.so.1")
    return {name: ctypes.cast(library[symbol], ctypes.c_void_p).value or 0 for name, symbol in _STUB_CALLS.items()}


class CudaFunction(GridFunction):
    def __init__(self, device: "CudaDevice", module: _Resource, signature: Signature) -> None:
        super().__init__(device, signature)
        self._context, self._module, self.max_groups = device.context, module, device.max_groups
        attributes = driver.CUfunction_attribute
        with device.context:
            self.handle = handle = _call(driver.cuModuleGetFunction, module.handle, signature.symbol.encode())
            get = partial(_call, driver.cuFuncGetAttribute)
            self.max_group_size = get(attributes.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, handle)
            dynamic = device.local_memory - get(attributes.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle)
            # Local arrays too large to be static come first in dynamic memory, and `scratch_bytes` is their size.
            self.local_memory = dynamic - signature.scratch_bytes
            if signature.scratch_bytes or any(parameter.kind == "local" for parameter in signature.parameters):
                # Without this a launch is held to 48 KiB.
                limit = attributes.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                _call(driver.cuFuncSetAttribute, handle, limit, dynamic)
        addresses = [ctypes.addressof(self.block) + slot.offset for slot in self.slots]
        self.pointers = (ctypes.c_void_p * (len(addresses) + 1))(*addresses)

    def resident_groups(self, threads: int) -> int:
        query = driver.cuOccupancyMaxActiveBlocksPerMultiprocessor
        return int(self._context.call(query, self.handle, threads, self.signature.scratch_bytes))

    def enqueue(self, stream: CudaStream, grid: Grid, local_bytes: int) -> None:
        shape = *grid.groups, *grid.group_size, self.signature.scratch_bytes + local_bytes
        self._context.call(
            driver.cuLaunchKernel, self.handle, *shape, stream.handle, ctypes.addressof(self.pointers), 0
        )

    def head(self, grid: Grid, local_bytes: int) -> bytes:
        shape = *grid.groups, *grid.group_size, self.signature.scratch_bytes + local_bytes
        return struct.pack("=8Q", int(self.handle), *shape)


class CudaDevice(Device):
    adapter = "cuda"

    def __init__(self, index: int, target: Target, handle: Any) -> None:
        super().__init__(index, target)
        self._handle = handle
        self.max_groups = tuple(_attribute(handle, f"MAX_GRID_DIM_{axis}") for axis in "XYZ")
        self.spare_events: list[Any] = []

    @cached_property
    def context(self) -> _Context:
        """Made on first use, since it takes time and memory on the GPU."""
        return _Context(self._handle)

    def describe(self) -> Properties:
        name = _call(driver.cuDeviceGetName, 256, self._handle).partition(b"\0")[0].decode()
        major, minor = divmod(_call(driver.cuDriverGetVersion) // 10, 100)
        units, memory = _attribute(self._handle, "MULTIPROCESSOR_COUNT"), _call(driver.cuDeviceTotalMem, self._handle)
        return Properties(name, "gpu", "NVIDIA", f"CUDA {major}.{minor}", units, memory)

    @cached_property
    def limits(self) -> Limits:
        get = partial(_attribute, self._handle)
        shape = tuple(get(f"MAX_BLOCK_DIM_{axis}") for axis in "XYZ")
        local_memory = get("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        return Limits(get("MAX_THREADS_PER_BLOCK"), shape, local_memory, (get("WARP_SIZE"),), self.target.capabilities)

    def load(self, image: DeviceImage) -> Module:
        # An address, because the bindings try to read any other argument as a number first.
        code = ctypes.create_string_buffer(image.code)
        handle = self.context.call(driver.cuModuleLoadData, ctypes.addressof(code))
        return Module(partial(CudaFunction, self, _Resource(self.context, handle, driver.cuModuleUnload)))

    def allocate(self, nbytes: int, kind: MemoryKind) -> Memory:
        allocate, flags, release = {
            "device": (driver.cuMemAlloc, (), driver.cuMemFree),
            "host": (
                driver.cuMemHostAlloc,
                (driver.CU_MEMHOSTALLOC_PORTABLE | driver.CU_MEMHOSTALLOC_DEVICEMAP,),
                driver.cuMemFreeHost,
            ),
            "shared": (
                driver.cuMemAllocManaged,
                (int(driver.CUmemAttach_flags.CU_MEM_ATTACH_GLOBAL),),
                driver.cuMemFree,
            ),
        }[kind]
        address = int(self.context.call(allocate, nbytes, *flags))
        return Memory(address, _Resource(self.context, address, release))

    def hold_until_idle(self, memory: Memory) -> Memory:
        return Memory(memory.address, _Resource(self.context, memory.owner, None))

    def can_copy(self, other: Device) -> bool:
        return isinstance(other, CudaDevice)

    def new_stream(self) -> Stream:
        return CudaStream(self)

    def adopt_stream(self, handle: int) -> Stream:
        return CudaStream(self, handle)
