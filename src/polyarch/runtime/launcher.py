"""One entry point on one device: checks a launch and hands it to the adapter.

Everything that depends on the kernel alone is worked out here once, and on the range alone once for each range.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from importlib import import_module
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from polyarch.errors import KernelError, LaunchError
from polyarch.fatbinary.signature import (
    APART_ALIGNMENT,
    IMPLICIT_KINDS,
    MAX_ALIGNMENT,
    Parameter,
    Signature,
    align_up,
    slots,
)
from polyarch.runtime.adapter import Device, Function, Launch, Report, Stream
from polyarch.runtime.arguments import array_of, binder, check_elements, check_host_array, refusal
from polyarch.runtime.array import DeviceArray, HostArray, copy_to_device, host_address
from polyarch.runtime.ranges import Range, check_range, in_language_order

_SUPPLIERS = {"print": "polyarch.runtime.printing", "checker": "polyarch.runtime.checking"}

Sizes = tuple[Any, Any, Any]  # global_size, local_size and global_offset, as a caller gave them


def visible_parameters(signature: Signature) -> tuple[Parameter, ...]:
    return tuple(each for each in signature.parameters if each.kind not in IMPLICIT_KINDS)


def failure(signature: Signature, device: Device, report: Report) -> KernelError | None:
    """The error in the status of a launch that has finished."""
    number, *details, x, y, z = report()
    if not number:
        return None
    if not 0 < number <= len(signature.checks):
        return KernelError(f"kernel '{signature.name}' on {device} left a damaged status; look for a stray write")
    check = signature.checks[number - 1]
    cause = check.subject.format(*details)
    ids = in_language_order(signature, (x, y, z), signature.rank or 3)
    where = f"in work-item {ids[0] if len(ids) == 1 else ids} of kernel '{signature.name}' on {device}"
    return KernelError(f"{check.place}: {cause}\n    {check.source.strip()}\n{where}")


def shortfall(signature: Signature, device: Device) -> str:
    """Why a device cannot run a kernel, if it cannot."""
    limits = device.limits
    if missing := sorted(set(signature.features) - limits.capabilities):
        return f"it needs {', '.join(missing)}, which the device lacks"
    if signature.sub_group_size not in (0, *limits.sub_group_sizes):
        sizes = ", ".join(map(str, sorted(limits.sub_group_sizes)))
        return f"it needs sub-groups of {signature.sub_group_size}, and the device has {sizes or 'no fixed size'}"
    if signature.local_bytes > limits.local_memory:
        return f"it declares {signature.local_bytes} bytes of local memory, but the limit is {limits.local_memory}"
    return ""


class Bound(NamedTuple):
    """A launch that has passed every check."""

    launcher: "Launcher"
    arguments: Sequence[Any]
    range: Range
    launch: Launch | None  # None if the range is empty
    fields: list[Any]
    local_bytes: int
    origin: "Launcher"  # the plain entry, which may have passed the launch to a special one

    def start(self, stream: Stream) -> "partial[KernelError | None] | None":
        """Gives what must be called once it has finished: that prints its output and gives its failure."""
        launcher, arguments, launch_range, launch, fields, local_bytes, _ = self
        if launch is None:
            return None
        signature, device = launcher.signature, launcher.device
        if not launcher.suppliers:
            report = launch.start(stream, fields, local_bytes)
            return partial(failure, signature, device, report) if report else None
        supplied = [each.prepare(signature, device, arguments, launch_range) for each in launcher.suppliers]
        report = launch.start(stream, fields + [array.memory.address for array, _ in supplied], local_bytes)
        return partial(self._finish, supplied, report)

    def _finish(self, supplied: Sequence[Any], report: Report | None) -> KernelError | None:
        error = failure(self.launcher.signature, self.launcher.device, report) if report else None
        try:
            for _, finish in supplied:
                finish()
        except KernelError as found:
            return found
        return error

    @property
    def details(self) -> dict[str, Any]:
        """What a trace says of it."""
        signature = self.launcher.signature
        return {"global_size": in_language_order(signature, self.range.global_size, self.range.work_dim)}


class Launcher:
    def __init__(self, device: Device, function: Function, special: "Launcher | None" = None) -> None:
        """`special` is a faster entry of the same kernel, which only some launches fit."""
        self.device, self.special = device, special
        self.specializer: Callable[[Bound], Bound] | None = None
        self.function = function
        self.signature = signature = function.signature
        self.parameters = visible_parameters(signature)
        self.suppliers = [import_module(_SUPPLIERS[each.kind]) for each in signature.parameters[len(self.parameters) :]]
        varying = tuple(each for each in self.parameters if each.kind != "constant")
        # A launch passes every parameter, or all but the constants.
        self.passed = {len(each): each for each in (varying, self.parameters)}
        self._binders = {
            count: [binder(parameter, signature, device) for parameter in parameters]
            for count, parameters in self.passed.items()
        }
        owners = [slot.parameter for slot in slots(signature) if slot.parameter]
        self._local_slots = [index for index, owner in enumerate(owners) if owner.kind == "local"]
        self._prepare = lru_cache(maxsize=64, typed=True)(
            partial(_prepare, function, special.function if special else None)
        )

    def bind(self, arguments: Sequence[Any], sizes: Sizes) -> Bound:
        try:
            binders = self._binders.get(len(arguments))
            if binders is None:
                raise self._wrong_count(len(arguments))
            fields: list[Any] = []
            for bind, argument in zip(binders, arguments):  # noqa: B905 (equal lengths, and the keyword is slow)
                fields += bind(argument)
            try:
                launch_range, launch, special = self._prepare(*sizes)
            except TypeError:  # a list cannot be a key
                launch_range, launch, special = self._prepare.__wrapped__(*sizes)
            local_bytes = self._place_local_memory(fields) if self._local_slots else 0
            if special and self.special and self.special._takes(arguments, local_bytes):
                return Bound(self.special, arguments, launch_range, special, fields, local_bytes, self)
            bound = Bound(self, arguments, launch_range, launch, fields, local_bytes, self)
            return self.specializer(bound) if self.specializer and launch else bound
        except LaunchError as error:
            raise self._named(error) from None

    def _takes(self, arguments: Sequence[Any], local_bytes: int) -> bool:
        is_safe = not self.signature.apart or are_apart(self.passed[len(arguments)], arguments)
        return is_safe and local_bytes <= self.function.local_memory

    def stage(self, arguments: Sequence[Any]) -> tuple[list[Any], list[tuple[DeviceArray, HostArray]]]:
        """Copy NumPy arrays to the device. Gives the new arguments, and the arrays to copy back afterwards."""
        try:
            if len(arguments) not in self.passed:
                raise self._wrong_count(len(arguments))
            hosted = {
                index: (parameter, array_of(arguments[index]))
                for index, parameter in enumerate(self.passed[len(arguments)])
                if parameter.kind in ("pointer", "array", "image")
                and isinstance(array_of(arguments[index]), np.ndarray)
            }
            _check_copies(list(hosted.values()))
        except LaunchError as error:
            raise self._named(error) from None
        staged, copies, written = list(arguments), {}, {}
        for index, (parameter, array) in hosted.items():
            if (view := _view(array)) not in copies:
                copies[view] = copy_to_device(self.device, array)
            staged[index] = copies[view] if array is arguments[index] else arguments[index].with_array(copies[view])
            if parameter.written:
                written[view] = copies[view], array
        return staged, list(written.values())

    def _place_local_memory(self, fields: list[Any]) -> int:
        end = 0
        for index in self._local_slots:
            offset = align_up(end, MAX_ALIGNMENT)
            fields[index], end = offset, offset + fields[index]
        if end > self.function.local_memory:
            raise LaunchError(
                f"the launch asks for {end} bytes of local memory, but the limit is {self.function.local_memory} "
                f"beside the kernel's own {self.signature.local_bytes}"
            )
        return end

    def _wrong_count(self, given: int) -> LaunchError:
        counts = " or ".join(map(str, self.passed))
        names = ", ".join(parameter.name for parameter in self.parameters)
        return LaunchError(f"it takes {counts} argument{'s' * (counts != '1')} ({names}), but was given {given}")

    def _named(self, error: LaunchError) -> LaunchError:
        return LaunchError(f"cannot launch '{self.signature.name}' on {self.device}: {error}")


def _prepare(
    function: Function, special: Function | None, global_size: Any, local_size: Any, global_offset: Any
) -> tuple[Range, Launch | None, Launch | None]:
    limits = function.max_group_size, function.max_group_shape
    launch = check_range(function.signature, *limits, global_size, local_size, global_offset)
    if not all(launch.global_size):
        return launch, None, None
    return launch, function.prepare(launch), special.prepare(launch) if special and special.fits(launch) else None


def rivals(parameters: Sequence[Parameter], arguments: Sequence[Any]) -> Iterator[tuple[int, int]]:
    """The positions of each two arrays of which the kernel writes at least one."""
    positions = [index for index, each in enumerate(arguments) if isinstance(array_of(each), DeviceArray)]
    return (pair for pair in combinations(positions, 2) if any(parameters[each].written for each in pair))


def overlap(first: DeviceArray, second: DeviceArray) -> bool:
    (start, end), (other_start, other_end) = first.bounds, second.bounds
    return start < other_end and other_start < end


def are_apart(parameters: Sequence[Parameter], arguments: Sequence[Any]) -> bool:
    arrays = list(map(array_of, arguments))
    if any(each.strides or each.memory.address % APART_ALIGNMENT for each in arrays if isinstance(each, DeviceArray)):
        return False
    return not any(overlap(arrays[first], arrays[second]) for first, second in rivals(parameters, arguments))


def _view(array: HostArray) -> tuple[object, ...]:
    return host_address(array), array.shape, array.strides, array.dtype


def _check_copies(hosted: Sequence[tuple[Parameter, HostArray]]) -> None:
    for index, (parameter, array) in enumerate(hosted):
        check_elements(parameter, array)
        check_host_array(parameter, array, takes_strides=parameter.kind == "array")
        for other, earlier in hosted[:index]:
            # Separate copies would hide the writes through one argument from the other.
            distinct = (parameter.written or other.written) and _view(array) != _view(earlier)
            if distinct and np.shares_memory(array, earlier):
                raise refusal(parameter, f"overlaps '{other.name}', and one is written: pass one array, or a copy")
