"""Another compiler's SPIR-V: read its kernels' parameters, and set its specialisation constants."""

import operator
import struct
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from polyarch.errors import FormatError, OptionError, did_you_mean
from polyarch.fatbinary.image import DeviceImage
from polyarch.fatbinary.signature import Parameter, Signature, align_up
from polyarch.targets.options import Options, constant_number
from polyarch.targets.table import SPIRV

MAGIC = b"\x03\x02\x23\x07"
_HEADER_WORDS = 5

# Opcodes and operands, by their names in the specification.
_NAME, _MEMORY_MODEL, _ENTRY_POINT, _EXECUTION_MODE, _CAPABILITY = 5, 14, 15, 16, 17
_BOOL, _INT, _FLOAT, _VECTOR, _ARRAY, _STRUCT, _POINTER = 20, 21, 22, 23, 28, 30, 32
_CONSTANT, _SPEC_TRUE, _SPEC_FALSE, _SPEC_CONSTANT = 43, 48, 49, 50
_FUNCTION, _FUNCTION_PARAMETER, _DECORATE, _GROUP_DECORATE = 54, 55, 71, 74
_KERNEL_MODEL, _PHYSICAL_64 = 6, 2
_LOCAL_SIZE, _SUB_GROUP_SIZE = 17, 35
_SPEC_ID, _PACKED, _BY_VALUE, _NO_WRITE = 1, (10,), (38, 2), (38, 6)
_SPACES = {0: "constant", 4: "local", 5: "global"}
_FEATURES = {9: "fp16", 10: "fp64", 12: "atomics64"}


class _Type(NamedTuple):
    dtype: str = ""
    size: int = 0
    align: int = 1
    opcode: int = 0
    storage: int = -1  # a pointer's storage class; the other fields then describe what it points to


class SpirvModule:
    def __init__(self, code: bytes, name: str) -> None:
        if not code.startswith(MAGIC) or len(code) % 4:
            raise FormatError(f"{name} is not a SPIR-V module: it lacks the magic number, or is cut short")
        self.code, self.name = code, name
        self._names: dict[int, str] = {}
        self._decorations: defaultdict[int, list[tuple[int, ...]]] = defaultdict(list)
        self._types: defaultdict[int, _Type] = defaultdict(_Type)
        self._instructions: defaultdict[int, list[tuple[int, ...]]] = defaultdict(list)
        self._parameters: dict[int, list[tuple[int, ...]]] = {}
        self._constants: dict[str, tuple[int, str]] = {}  # by name and by id: its place in words, and its dtype
        try:
            self._read()
            self.kernels = tuple(self._signature(*each) for each in self._instructions[_ENTRY_POINT])
        except (IndexError, KeyError, TypeError, ValueError):
            raise FormatError(f"{name} is a damaged SPIR-V module") from None

    def image(self, options: Options) -> DeviceImage:
        for word in options.words:
            if word not in options.device and not word.startswith(("-constant=", "-O0", "-cl-opt-disable")):
                raise OptionError(f"'{word}' would have no effect: {self.name} is finished SPIR-V")
        code = bytearray(self.code)
        for name, _, text in (each.partition("=") for each in options.constants):
            if name not in self._constants:
                raise OptionError(
                    f"{self.name} has no specialisation constant '{name}'{did_you_mean(name, self._constants)}; "
                    f"it has {', '.join(self._constants) or 'none'}"
                )
            place, dtype = self._constants[name]
            try:
                value = constant_number(text, dtype.startswith("float"))
                if dtype == "bool":
                    struct.pack_into("<H", code, 4 * place, (_SPEC_FALSE, _SPEC_TRUE)[(0, 1).index(value)])
                else:
                    data = _encode(value, np.dtype(dtype)).ljust(4, b"\0")
                    code[4 * place + 12 : 4 * place + 12 + len(data)] = data
            except (ValueError, OverflowError):
                raise OptionError(
                    f"the specialisation constant '{name}' is a {dtype}, which cannot hold {text}"
                ) from None
        return DeviceImage(SPIRV, str(options), self.kernels, bytes(code))

    def _read(self) -> None:
        words, place, function = memoryview(self.code).cast("I"), _HEADER_WORDS, 0
        lengths: dict[int, int] = {}
        while place < len(words):
            count, opcode = divmod(words[place], 1 << 16)
            if not 0 < count <= len(words) - place:
                raise ValueError
            operands = tuple(words[place + 1 : place + count])
            if opcode in (_MEMORY_MODEL, _ENTRY_POINT, _EXECUTION_MODE, _CAPABILITY):
                self._instructions[opcode].append(operands)
            elif opcode == _NAME:
                self._names[operands[0]] = _text(operands[1:])
            elif opcode == _DECORATE:
                self._decorations[operands[0]].append(operands[1:])
            elif opcode == _GROUP_DECORATE:
                for each in operands[1:]:
                    self._decorations[each] += self._decorations[operands[0]]
            elif _BOOL <= opcode <= _POINTER:
                self._types[operands[0]] = self._type(opcode, operands, lengths)
            elif opcode == _CONSTANT:
                lengths[operands[1]] = operands[2]
            elif opcode in (_SPEC_TRUE, _SPEC_FALSE, _SPEC_CONSTANT):
                for number in (each[1] for each in self._decorations[operands[1]] if each[0] == _SPEC_ID):
                    for name in (str(number), self._names.get(operands[1], str(number))):
                        self._constants[name] = place, self._types[operands[0]].dtype
            elif opcode == _FUNCTION:
                self._parameters[function := operands[1]] = []
            elif opcode == _FUNCTION_PARAMETER:
                self._parameters[function].append(operands)
            place += count
        if self._instructions[_MEMORY_MODEL][0][0] != _PHYSICAL_64:
            raise FormatError(f"{self.name} is not SPIR-V for 64-bit OpenCL; build it for spir64 or spirv64")

    def _type(self, opcode: int, operands: tuple[int, ...], lengths: dict[int, int]) -> _Type:
        if opcode == _BOOL:
            return _Type("bool", 1, 1, opcode)
        if opcode in (_INT, _FLOAT):
            size = operands[1] // 8
            return _Type(f"{'int' if opcode == _INT else 'float'}{operands[1]}", size, max(size, 1), opcode)
        if opcode == _POINTER:
            return self._stored(operands[2])._replace(storage=operands[1])
        if opcode == _VECTOR:
            element = self._stored(operands[1])
            size = element.size * (4 if operands[2] == 3 else operands[2])
            return _Type(element.dtype, size, max(size, 1), opcode)
        if opcode == _ARRAY:
            element = self._stored(operands[1])
            return element._replace(size=element.size * lengths.get(operands[2], 0), opcode=opcode)
        if opcode != _STRUCT:
            return _Type()
        is_packed, size, align = _PACKED in self._decorations[operands[0]], 0, 1
        for member in map(self._stored, operands[1:]):
            own = 1 if is_packed else member.align
            size, align = align_up(size, own) + member.size, max(align, own)
        return _Type("", align_up(size, align), align, opcode)

    def _stored(self, number: int) -> _Type:
        return _Type("", 8, 8, _POINTER) if self._types[number].storage >= 0 else self._types[number]

    def _signature(self, model: int, function: int, *rest: int) -> Signature:
        name = _text(rest)
        if model != _KERNEL_MODEL:
            raise FormatError(f"'{name}' in {self.name} is a shader; only OpenCL kernels can be launched")
        modes = {each[1]: each[2:] for each in self._instructions[_EXECUTION_MODE] if each[0] == function}
        parameters = (self._parameter(name, index, *each) for index, each in enumerate(self._parameters[function]))
        return Signature(
            name,
            name,
            "spirv",
            tuple(parameters),
            required_group_size=modes.get(_LOCAL_SIZE, ()),
            sub_group_size=modes.get(_SUB_GROUP_SIZE, (0,))[0],
            features=tuple(_FEATURES[each] for (each,) in self._instructions[_CAPABILITY] if each in _FEATURES),
        )

    def _parameter(self, kernel: str, index: int, type_number: int, number: int) -> Parameter:
        dtype, size, align, opcode, storage = self._types[type_number]
        name, decorations = self._names.get(number) or f"arg{index}", self._decorations[number]
        declaration = (dtype or "void") + (f" x {size // np.dtype(dtype).itemsize}" if opcode == _VECTOR else "")
        if space := _SPACES.get(storage):
            is_written = space == "global" and _NO_WRITE not in decorations
            declaration = f"{space} {declaration}*"
            return Parameter(
                name, "local" if space == "local" else "pointer", declaration, dtype, size, align, space, 0, is_written
            )
        if not size or (storage >= 0 and _BY_VALUE not in decorations):
            raise FormatError(
                f"'{name}' of '{kernel}' in {self.name} is an image, sampler or pipe; build from the source"
            )
        return Parameter(name, "value" if opcode in (_INT, _FLOAT) else "record", declaration, dtype, size, align)


def _text(words: tuple[int, ...]) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode()


def _encode(value: Any, dtype: np.dtype[np.generic]) -> bytes:
    """SPIR-V's integers have no sign."""
    if dtype.kind == "f":
        return struct.pack(f"<{dtype.char}", value)
    return operator.index(value).to_bytes(dtype.itemsize, "little", signed=value < 0)
