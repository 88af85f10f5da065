"""Plans for the launch stub: records of launches that Python has checked, by which the stub can repeat them.

A plan's steps say what made the launch right: each argument's type, an array's dtype, rank and flags, a number's range,
and the outside values that the kernel was built with. They also say where each value goes in the argument block.
"""

import ctypes
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import CellType, NoneType
from typing import Any, NamedTuple

import numpy as np

from polyarch.errors import DeviceError, Error
from polyarch.fatbinary.signature import APART_ALIGNMENT, Parameter, slots
from polyarch.runtime.adapter import Device
from polyarch.runtime.adapters.native_cpu import CpuFunction
from polyarch.runtime.arguments import alignment_on, float_limit, integer_limits, lanes_of, parameter_format
from polyarch.runtime.array import DATA_OFFSET, DeviceArray, LocalMemory
from polyarch.runtime.event import Check, Event, Timeline
from polyarch.runtime.kernel import Kernel
from polyarch.runtime.launcher import Bound, Launcher, Sizes, failure, overlap, rivals
from polyarch.runtime.lock import SETUP_LOCK
from polyarch.runtime.native import calling, layout, stub
from polyarch.runtime.native.layout import Operation, Step
from polyarch.runtime.native.loader import Library
from polyarch.runtime.native.stub import BYTES_DATA, SIZE, TYPE, offset_of, slot_offset
from polyarch.runtime.queue import Submit

MAX_PLANS, MAX_RANGES = 16, 1024  # for a kernel, and for a plan
_ALL, _INT = -1, 0xFFFFFFFF  # masks
_LARGEST = 2**63 - 1

# NumPy's C ABI: the fields that follow an array's data pointer, and its flags. A scalar's value follows its header.
_RANK, _SHAPE, _DTYPE, _FLAGS = (DATA_OFFSET + 8 * index for index in (1, 2, 5, 6))
_C_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400
_VALUE = object.__basicsize__
_probe = np.empty((1,) * 7, np.int8)
assert (offset_of(_probe, id(_probe.dtype)), ctypes.c_int.from_address(id(_probe) + _RANK).value) == (_DTYPE, 7)
assert offset_of(np.int64(12345), 12345) == offset_of(5e-324, 1) == _VALUE

_CELL = offset_of(CellType(_probe), id(_probe))
_LOCAL_BYTES = slot_offset(LocalMemory, "nbytes")
_ARRAY = {name: slot_offset(DeviceArray, name) for name in DeviceArray.__slots__}
_OBJECTS: dict[str, object] = {name: sys.intern(name) for name in (*layout.KEYWORDS, "__call__")}
_OBJECTS |= {"int": int, "numpy_int": np.int64, "none_type": NoneType, "str": str, "device_type": Device}
_OBJECTS |= {"tuple": tuple, "none": None, "false": False, "kernel_type": Kernel}


class Plan(NamedTuple):
    # The stub reads the first three.
    table: bytes
    ranges: dict[object, bytes]  # for the keywords of a launch, the head of each of its pieces
    follow_up: Callable[[bytes, int], None]  # takes the request and the outcome of a launch that did not simply pass
    identity: tuple[object, ...]
    keeps: object  # all that the table holds addresses of
    status: int  # on CUDA, the address of the status words of all its launches


class _Unplannable(Exception):
    """The stub has no step for an argument."""


def learn_call(kernel: Kernel, bound: Bound, sizes: Sizes, device: object) -> None:
    function = bound.launcher.function
    is_pinned = isinstance(function, CpuFunction) and function.pool.cores  # only Python moves a thread to other cores
    if not is_pinned and _learn(kernel, bound, (*sizes, device), None):
        calling.answer_calls(kernel, _stub()[layout.CALL])


def learn_submission(kernel: Kernel, bound: Bound, sizes: Sizes, submit: Submit) -> None:
    if _learn(kernel, bound, (*sizes, None), submit.timeline):
        calling.answer_calls(submit, _stub()[layout.SUBMIT])


def _learn(kernel: Kernel, bound: Bound, keywords: tuple[Any, ...], timeline: Timeline | None) -> bool:
    launcher = bound.launcher
    if not calling.IS_SUPPORTED or bound.launch is None or launcher.suppliers or launcher.signature.strided:
        return False
    if bound.launch.is_on_trial:
        return False
    key = keywords[0] if all(each is None for each in keywords[1:]) else keywords
    keeps: list[object] = []
    try:
        hash(key)
        steps = (*_guard_steps(kernel, keeps), *_argument_steps(bound, bool(timeline), keeps), *_apart_steps(bound))
        identity = launcher, timeline, len(bound.arguments), steps
        plan = next((each for each in kernel.plans if each.identity == identity), None)
        if plan is None:
            plan = _new_plan(bound, timeline, steps, identity, keeps)
            kernel.plans[:] = [plan, *kernel.plans[: MAX_PLANS - 1]]
        # Another thread may have rebuilt the kernel since this launch began.
        if kernel.launcher(launcher.device, False, bound.arguments) is not bound.origin:
            raise _Unplannable
    except (_Unplannable, TypeError, Error):
        kernel.plans[:] = [each for each in kernel.plans if each.ranges]
        return False
    if len(plan.ranges) >= MAX_RANGES:
        plan.ranges.clear()
    plan.ranges[key] = b"".join(bound.launch.template(bound.local_bytes, plan.status))
    return True


def _new_plan(
    bound: Bound, timeline: Timeline | None, steps: Sequence[Step], identity: tuple[object, ...], keeps: list[object]
) -> Plan:
    launcher = bound.launcher
    signature, device = launcher.signature, launcher.device
    if isinstance(launcher.function, CpuFunction):
        table = _table(bound, steps, {"run": launcher.function.pool.load()}, keeps)
        return Plan(table, {}, partial(_finish_on_cpu, launcher), identity, keeps, 0)
    from polyarch.runtime.adapters.grid import Status

    status, in_use = Status.take(device), ctypes.c_int64()
    check = partial(failure, signature, device, status.read)
    follow_up = partial(_finish_on_cuda, launcher, check)
    words = (timeline or device).stream.native_words() | {"status": status.address, "in_use": ctypes.addressof(in_use)}
    keeps += in_use, status
    if timeline is None:
        steps = (*steps, Step(Operation.CELL, at=ctypes.addressof(in_use)))
    else:
        words["burst"] = id(timeline.burst())
        if "status" in signature.hidden:
            timeline.watch(status.has_failed, check, follow_up)
    return Plan(_table(bound, steps, words, keeps), {}, follow_up, identity, keeps, status.address)


def _table(bound: Bound, steps: Sequence[Step], words: dict[str, int], keeps: list[object]) -> bytes:
    assert bound.launch
    signature, head_bytes = bound.launcher.signature, len(bound.launch.template(0, 0)[0])
    offsets = [head_bytes - 8 * len(signature.hidden) + slot.offset for slot in slots(signature)]
    parameters = struct.pack(f"={parameter_format(signature)}", *bound.fields)
    if head_bytes + len(parameters) > layout.MAX_BLOCK_BYTES or len(offsets) > layout.MAX_SLOTS:
        raise _Unplannable
    blobs = {
        "steps": _pack([word for step in steps for word in step]),
        "slots": _pack(offsets),
        "parameters": parameters,
    }
    keeps.append(blobs)
    words = words | {name: id(blob) + BYTES_DATA for name, blob in blobs.items()}
    words |= {"arguments": len(bound.arguments), "step_count": len(steps), "slot_count": len(offsets)}
    words |= {"head_bytes": head_bytes, "parameter_bytes": len(parameters)}
    return _pack([words.get(name, 0) for name in layout.PLAN])


def _pack(words: Sequence[int]) -> bytes:
    return struct.pack(f"={len(words)}q", *words)


def _guard_steps(kernel: Kernel, keeps: list[object]) -> Iterator[Step]:
    for read, _ in list(kernel.guards()):
        try:
            keeps += read, (value := read())
        except Exception:  # the next launch that goes through Python reports it
            raise _Unplannable from None
        function, arguments = (read.func, read.args) if isinstance(read, partial) else (None, ())
        if function is dict.get and type(arguments[0]) is dict:
            holder, name = arguments[:2]
            yield Step(Operation.ENTRY, at=id(holder), first=id(name), second=id(value) if name in holder else 0)
        elif function is getattr and isinstance(arguments[0], CellType):
            yield Step(Operation.CELL, at=id(arguments[0]) + _CELL, second=id(value))
        else:
            yield Step(Operation.READ, at=id(read), second=id(value))


def _argument_steps(bound: Bound, is_queued: bool, keeps: list[object]) -> Iterator[Step]:
    signature = bound.launcher.signature
    places = {slot.name: slot.offset - 8 * len(signature.hidden) for slot in slots(signature) if slot.parameter}
    parameters = bound.launcher.passed[len(bound.arguments)]
    for index, (parameter, value) in enumerate(zip(parameters, bound.arguments, strict=True)):
        keeps.append(type(value))
        steps = [_test(TYPE, id(type(value)))]
        if parameter.kind in ("pointer", "array") and value is not None:
            keeps.append(value.dtype)
            steps += _array_steps(parameter, value, places[parameter.name], bound.launcher, is_queued)
        elif parameter.kind == "value" and not isinstance(value, bool):
            steps += [_number_step(parameter, value)._replace(to=places[parameter.name])]
        elif value is not None:
            steps += [_unchanged(value)]
        yield from (step._replace(argument=index) for step in steps)


def _apart_steps(bound: Bound) -> Iterator[Step]:
    """What decides between an entry for arrays that are apart and the plain one."""
    special, arguments = bound.origin.special, bound.arguments
    if special is None or not special.signature.apart:
        return
    parameters, via = special.passed[len(arguments)], _ARRAY["slots"]
    for first, second in rivals(parameters, arguments):
        found = overlap(arguments[first], arguments[second])
        yield Step(Operation.OVERLAP, first, via, BYTES_DATA, to=second, second=found)
    for index, array in enumerate(arguments):
        if isinstance(array, DeviceArray):
            test = _test(BYTES_DATA, array.memory.address % APART_ALIGNMENT, APART_ALIGNMENT - 1, via)
            yield test._replace(argument=index)


def _test(at: int, expected: int, mask: int = _ALL, via: int = 0) -> Step:
    return Step(Operation.TEST, via=via, at=at, first=mask, second=expected)


def _array_steps(parameter: Parameter, array: Any, to: int, launcher: Launcher, is_queued: bool) -> Iterator[Step]:
    if type(array) is np.ndarray:
        flags = _C_CONTIGUOUS | _ALIGNED | (_WRITEABLE if parameter.written else 0)
        yield from (_test(_DTYPE, id(array.dtype)), _test(_FLAGS, flags, flags))
        address, rank = Step(Operation.WORD, at=DATA_OFFSET), _test(_RANK, parameter.rank, _INT)
        extent = Step(Operation.WORD, via=_SHAPE)
    elif type(array) is DeviceArray and array.device is launcher.device:
        via = _ARRAY["slots"]
        yield from (_test(_ARRAY["_dtype"], id(array.dtype)), _test(_ARRAY["_device"], id(array.device)))
        yield _test(BYTES_DATA, 0, alignment_on(launcher.device, parameter) - 1, via)
        if parameter.written:
            yield _test(_ARRAY["_writeable"], id(True))
        yield Step(Operation.USE, at=_ARRAY["last_use"]) if is_queued else _test(_ARRAY["last_use"], id(None))
        address, rank = Step(Operation.WORD, via=via, at=BYTES_DATA), _test(SIZE, len(array.slots), via=via)
        extent = address._replace(at=BYTES_DATA + 16)
    else:
        raise _Unplannable
    yield address._replace(to=to)
    if parameter.kind == "array":
        yield rank
        yield from (extent._replace(at=extent.at + 8 * axis, to=to + 8 * (axis + 1)) for axis in range(array.ndim))
        if lanes_of(parameter) > 1:
            yield _test(extent.at + 8 * (array.ndim - 1), array.shape[-1], via=extent.via)


def _number_step(parameter: Parameter, value: Any) -> Step:
    dtype = np.dtype(parameter.dtype)
    is_double, is_integer = type(value) in (float, np.float64), type(value) in (int, np.int64, np.int32)
    if type(value) is dtype.type or (is_double and dtype == np.float64):
        return Step(Operation.BYTES, at=_VALUE, size=dtype.itemsize)
    if is_double and dtype == np.float32:
        return Step(Operation.FLOAT32, at=_VALUE, first=_bits(float_limit(parameter.dtype)))
    if is_integer and dtype in (np.float32, np.float64):
        return Step(Operation.INTEGER_AS_FLOAT, size=dtype.itemsize, first=-_LARGEST, second=_LARGEST)
    if is_integer and dtype.kind in "biu":
        low, high = integer_limits(parameter.dtype)
        return Step(Operation.INTEGER, size=dtype.itemsize, first=low, second=min(high, _LARGEST))
    raise _Unplannable


def _unchanged(value: Any) -> Step:
    """For a value that the plan's own parameters, or its code, already hold."""
    if type(value) is bool:
        return Step(Operation.SAME, second=id(value))
    if type(value) is float:
        return _test(_VALUE, _bits(value))
    if type(value) is int and abs(value) <= _LARGEST:
        return Step(Operation.INTEGER, first=value, second=value)
    if type(value) is LocalMemory:
        return Step(Operation.INTEGER, via=_LOCAL_BYTES, first=value.nbytes, second=value.nbytes)
    raise _Unplannable


def _bits(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little", signed=True)


def _finish_on_cpu(launcher: Launcher, request: bytes, outcome: int) -> None:
    assert isinstance(launcher.function, CpuFunction)
    report = launcher.function.pool.follow_up(request, outcome)
    if report and (error := failure(launcher.signature, launcher.device, report)):
        raise error


def _finish_on_cuda(launcher: Launcher, check: Check, request: bytes, outcome: int) -> None:
    if outcome not in (0, layout.CUDA_NOT_READY):
        raise DeviceError(f"kernel '{launcher.signature.name}' failed on {launcher.device}: CUDA gave error {outcome}")
    launcher.device.stream.wait()
    if error := check():
        raise error


_loaded: list[Library] = []  # never unloaded


def _stub() -> Library:
    with SETUP_LOCK:
        if not _loaded:
            offsets = {
                "kernel_plans": slot_offset(Kernel, "plans"),
                "submit_timeline": slot_offset(Submit, "timeline"),
                "submit_timing": slot_offset(Submit, "timing"),
                "open_burst": slot_offset(Timeline, "open_burst"),
                "event_timeline": slot_offset(Event, "timeline"),
            }
            _loaded.append(stub.load(_OBJECTS, **offsets))
        return _loaded[0]
