"""The rules for arguments. Each parameter gets a binder, which checks a value and gives its slots' contents."""

import json
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from polyarch.errors import LaunchError
from polyarch.fatbinary.signature import Parameter, Signature, slots
from polyarch.runtime.adapter import Device
from polyarch.runtime.array import DeviceArray, HostArray, LocalMemory, host_address
from polyarch.runtime.ranges import MAX_PYTHON_INDEX

Binder = Callable[[Any], Sequence[Any]]

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)


@lru_cache(maxsize=256)
def dtype_of(text: str) -> np.dtype[Any]:
    """A parameter's dtype is a NumPy name, a Python struct's description in JSON, or nothing for raw bytes."""
    dtype: np.dtype[Any] = np.dtype(json.loads(text, object_hook=_struct) if text.startswith("{") else text or "uint8")
    return dtype


def _struct(description: dict[str, Any]) -> dict[str, Any]:
    return description | {"formats": [(base, tuple(shape)) for base, shape in description["formats"]]}


def lanes_of(parameter: Parameter) -> int:
    """For a Python array of short vectors, the extent of its last axis; otherwise 1."""
    return max(1, parameter.size // dtype_of(parameter.dtype).itemsize)


def parameter_format(signature: Signature) -> str:
    """The `struct` format, in mode `=`, of the part of the argument block that follows the hidden slots."""
    codes, end = [], 8 * len(signature.hidden)
    for slot in slots(signature):
        if slot.parameter is None:
            continue
        # An address may have its top bit set, and a stride may be negative.
        code = f"{slot.size}s" if slot.parameter.kind == "record" else "Q" if slot.name == slot.parameter.name else "q"
        if slot.parameter.kind == "value":
            scalar = np.dtype(slot.parameter.dtype)
            code = {"l": "q", "L": "Q"}.get(scalar.char, scalar.char)
        codes.append("x" * (slot.offset - end) + code)
        end = slot.offset + slot.size
    return "".join(codes)


def binder(parameter: Parameter, signature: Signature, device: Device) -> Binder:
    match parameter.kind:
        case "value" if parameter.dtype.startswith("float"):
            return _float_binder(parameter)
        case "value":
            return _integer_binder(parameter, takes_bits=signature.language != "python")
        case "record" if signature.language == "python":
            return _python_record_binder(parameter)
        case "record":
            return _record_binder(parameter)
        case "local":
            return _local_binder(parameter)
        case "constant":
            return _constant_binder(parameter)
        case "image":
            return _image_binder(parameter, device)
        case "sampler":
            return _sampler_binder(parameter)
    return _array_binder(parameter, signature.strided, device)


def refusal(parameter: Parameter, problem: str) -> LaunchError:
    return LaunchError(f"argument '{parameter.name}' ({parameter.declaration}) {problem}")


def describe(value: object) -> str:
    if isinstance(value, np.ndarray | DeviceArray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return "None" if value is None else f"a value of type {type(value).__name__}"


def array_of(argument: Any) -> Any:
    """The array in an image. Any other argument is given back."""
    return argument.array if hasattr(argument, "with_array") else argument


def constant_value(value: object) -> bool | int | float | None:
    """The plain Python number that `value` holds, if any."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return int(value)
    return float(value) if isinstance(value, float | np.floating) else None


def check_elements(parameter: Parameter, array: HostArray | DeviceArray) -> None:
    """Refuse an array of the wrong dtype or rank."""
    if parameter.kind == "array":
        dtype, lanes = dtype_of(parameter.dtype), lanes_of(parameter)
        if array.dtype != dtype or array.ndim != parameter.rank:
            raise refusal(parameter, f"takes an array of {dtype} with rank {parameter.rank}, not {describe(array)}")
        if lanes > 1 and (array.shape[-1] != lanes or (array.size and _strides(array)[-1] != dtype.itemsize)):
            raise refusal(
                parameter, f"takes an array whose last axis is {lanes} adjacent values, not {describe(array)}"
            )
    elif array.dtype.hasobject:
        raise refusal(parameter, "cannot take an array of Python objects")
    elif parameter.kind == "pointer" and parameter.size != 1 and not _holds(parameter, array.dtype):
        raise refusal(parameter, f"takes an array of {parameter.dtype}, not {describe(array)}")


def check_host_array(parameter: Parameter, array: HostArray, takes_strides: bool) -> None:
    """Refuse a NumPy array whose memory the kernel cannot use."""
    flags = array.flags
    if parameter.written and not flags.writeable:
        raise refusal(parameter, "is written by the kernel, but the array is read-only")
    if not flags.c_contiguous and not takes_strides:
        raise refusal(parameter, "takes a C-contiguous array: pass np.ascontiguousarray of it")
    if not flags.c_contiguous and max(array.shape) >= MAX_PYTHON_INDEX:
        raise refusal(parameter, "takes an array whose extents are below 2**48")
    if not flags.aligned:
        raise refusal(parameter, f"takes an array whose elements are aligned to {array.dtype.alignment} bytes: copy it")


def alignment_on(device: Device, parameter: Parameter) -> int:
    """CPU code assumes only that scalars are aligned, since NumPy promises no more."""
    scalar = dtype_of(parameter.dtype).alignment
    return scalar if device.shares_host_memory else max(scalar, parameter.align)


def _check_device_array(parameter: Parameter, array: DeviceArray, device: Device, takes_strides: bool) -> None:
    if array.device is not device and not (device.shares_host_memory and array.kind != "device"):
        raise refusal(parameter, f"is an array on {array.device}, but the launch is on {device}")
    if parameter.written and not array.writeable:
        raise refusal(parameter, "is written by the kernel, but the array is read-only")
    if array.strides and not takes_strides:
        raise refusal(parameter, "takes a C-contiguous array: pass a contiguous copy")
    if array.memory.address & 63 and array.memory.address % (alignment := alignment_on(device, parameter)):
        raise refusal(parameter, f"takes an array aligned to {alignment} bytes on {device}: copy it")


def _holds(parameter: Parameter, dtype: np.dtype[Any]) -> bool:
    """Whether an OpenCL C type is made of `dtype`, ignoring sign. A struct or void is made of any."""
    if not parameter.dtype:
        return True
    wanted = np.dtype(parameter.dtype)
    kinds = "iuf" if wanted == np.float16 else "iu" if wanted.kind in "iu" else wanted.kind
    return dtype.kind in kinds and dtype.itemsize == wanted.itemsize and dtype.isnative


def _array_binder(parameter: Parameter, strided: bool, device: Device) -> Binder:
    is_pointer, rank, shares_memory = parameter.kind == "pointer", parameter.rank, device.shares_host_memory
    # An array of vectors has no common case.
    usual = dtype_of(parameter.dtype) if is_pointer or lanes_of(parameter) == 1 else None

    def bind(value: Any) -> Sequence[Any]:
        # The common case first, with nothing that the general rules below would refuse.
        if type(value) is np.ndarray and value.dtype is usual and shares_memory and value.flags.carray and not strided:
            if is_pointer:
                return (host_address(value),)
            if value.ndim == rank:
                return (host_address(value), *value.shape)
        if isinstance(value, DeviceArray):
            _check_device_array(parameter, value, device, strided)
            address = value.memory.address
        elif isinstance(value, np.ndarray):
            if not shares_memory:
                raise refusal(parameter, f"is a NumPy array, which {device} cannot reach: use queue.to_device")
            check_host_array(parameter, value, strided)
            address = host_address(value)
        elif value is None and is_pointer:
            return (0,)
        else:
            raise refusal(parameter, f"takes a NumPy array, a DeviceArray or a DLPack array, not {describe(value)}")
        if value.dtype is not usual or not (is_pointer or value.ndim == rank):
            check_elements(parameter, value)
        if is_pointer:
            return (address,)
        return (address, *value.shape, *_strides(value)) if strided else (address, *value.shape)

    return bind


def _strides(array: HostArray | DeviceArray) -> Sequence[int]:
    """In bytes."""
    return array.strides or [math.prod(array.shape[axis + 1 :]) * array.dtype.itemsize for axis in range(array.ndim)]


def float_limit(dtype: str) -> float:
    """Half a step past the largest number is where rounding first gives infinity."""
    info = np.finfo(dtype)
    return float(float(info.max) + 2.0 ** (info.maxexp - info.nmant - 2))


def integer_limits(dtype: str) -> tuple[int, int]:
    return (0, 1) if np.dtype(dtype).kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _float_binder(parameter: Parameter) -> Binder:
    limit = float_limit(parameter.dtype)

    def bind(value: Any) -> Sequence[Any]:
        if type(value) is float and -limit < value < limit:
            return (value,)
        if not isinstance(value, _NUMBERS):
            raise refusal(parameter, f"takes a number, not {describe(value)}")
        try:
            if abs(number := float(value)) < limit or not math.isfinite(number):
                return (number,)
        except OverflowError:
            pass
        raise refusal(parameter, f"is too large to fit in {parameter.dtype}")

    return bind


def _integer_binder(parameter: Parameter, takes_bits: bool) -> Binder:
    dtype = np.dtype(parameter.dtype)
    low, high = integer_limits(parameter.dtype)

    def bind(value: Any) -> Sequence[Any]:
        if type(value) is int and low <= value <= high:
            return (value,)
        if not isinstance(value, int | np.integer | np.bool_):
            raise refusal(parameter, f"takes {'a bool' if high == 1 else 'an integer'}, not {describe(value)}")
        if low <= (number := int(value)) <= high:
            return (number,)
        if takes_bits and isinstance(value, np.integer) and value.itemsize == dtype.itemsize:
            return (int(value.view(dtype)),)
        shown = number if number.bit_length() <= 128 else f"an integer of {number.bit_length()} bits"
        raise refusal(parameter, f"holds {low} to {high}, so {shown} does not fit")

    return bind


def _record_binder(parameter: Parameter) -> Binder:
    sizes, wanted = [parameter.size], f"a NumPy record or array of {parameter.size} bytes"
    if parameter.dtype:
        step = np.dtype(parameter.dtype).itemsize
        if parameter.size == 4 * step and parameter.declaration.endswith("3"):
            sizes.append(3 * step)  # a vector of three is stored as one of four
        wanted = f"a NumPy array of {sizes[-1] // step} {parameter.dtype} values"

    def bind(value: Any) -> Sequence[Any]:
        if isinstance(value, np.ndarray | np.void) and value.nbytes in sizes and not value.dtype.hasobject:
            fields = value.dtype.fields
            members = [field[0].base for field in fields.values()] if fields else [value.dtype]
            if all(_holds(parameter, member) for member in members):
                return (value.tobytes(),)
        raise refusal(parameter, f"takes {wanted}, not {describe(value)}")

    return bind


def _python_record_binder(parameter: Parameter) -> Binder:
    """A complex number, a short vector or a struct."""
    dtype, lanes = dtype_of(parameter.dtype), lanes_of(parameter)
    if dtype.names:
        wanted, bind_member = f"a NumPy record of {dtype}", None
    else:
        wanted = "a number" if dtype.kind == "c" else f"{lanes} {dtype} values"
        scalar = parameter._replace(dtype=np.finfo(dtype).dtype.name if dtype.kind == "c" else parameter.dtype)
        bind_member = _float_binder(scalar) if dtype.kind in "fc" else _integer_binder(scalar, takes_bits=False)

    def bind(value: Any) -> Sequence[Any]:
        if isinstance(value, np.ndarray | np.void) and value.dtype == dtype and value.size == lanes:
            return (value.tobytes(),)
        members: Sequence[Any] | None
        if dtype.kind == "c":
            members = (value.real, value.imag) if isinstance(value, (*_NUMBERS, complex, np.complexfloating)) else None
        else:
            members = value if isinstance(value, tuple | list) and len(value) == lanes else None
        if members is None or bind_member is None:
            raise refusal(parameter, f"takes {wanted}, not {describe(value)}")
        return (np.array([bind_member(each)[0] for each in members], scalar.dtype).tobytes(),)

    return bind


def _image_binder(parameter: Parameter, device: Device) -> Binder:
    from polyarch.runtime.images import Image

    bind_pixels = _array_binder(parameter._replace(kind="pointer", size=1), False, device)

    def bind(value: Any) -> Sequence[Any]:
        if not isinstance(value, Image):
            raise refusal(parameter, f"takes poly.Image(array), not {describe(value)}")
        return (*bind_pixels(value.array), *value.fields(parameter))

    return bind


def _sampler_binder(parameter: Parameter) -> Binder:
    from polyarch.runtime.images import Sampler

    def bind(value: Any) -> Sequence[Any]:
        if not isinstance(value, Sampler):
            raise refusal(parameter, f"takes poly.Sampler(), not {describe(value)}")
        return (value.bits,)

    return bind


def _local_binder(parameter: Parameter) -> Binder:
    def bind(value: Any) -> Sequence[Any]:
        if not isinstance(value, LocalMemory):
            raise refusal(parameter, f"takes poly.LocalMemory(nbytes), not {describe(value)}")
        return (value.nbytes,)  # the launcher turns sizes into offsets

    return bind


def _constant_binder(parameter: Parameter) -> Binder:
    def bind(value: Any) -> Sequence[Any]:
        number = constant_value(value)
        if number != parameter.value and repr(number) != repr(parameter.value):  # NaN has only its repr in common
            given = describe(value) if number is None else number
            raise refusal(
                parameter, f"was built as {parameter.value}, not {given}: build with -D{parameter.name}=VALUE"
            )
        return ()

    return bind
