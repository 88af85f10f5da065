"""The types that are made of several numbers: complex numbers, short vectors and structs."""

import json
import sys
from functools import cache
from typing import Any, Literal, NamedTuple, TypeAlias

from polyarch.errors import did_you_mean
from polyarch.frontends.python.diagnostics import Refusal
from polyarch.frontends.python.scalars import FLOAT32, FLOAT64, SCALARS, WEAK_FLOAT, Scalar, promote, scalar_named
from polyarch.language.annotations import VectorAnnotation

MAX_LANES = 16
_WIDEST_ACCESS = 16  # in bytes, on any GPU


class Packed:
    """A complex number or a vector, compared with `is`."""

    def __init__(self, kind: Literal["complex", "vector"], element: Scalar, count: int) -> None:
        self.kind = kind
        self.element = element
        self.count = count
        self.weak = element.weak
        self.name = f"complex{2 * element.bits}" if kind == "complex" else f"Vector[{element.name}, {count}]"
        self.itemsize = element.itemsize * count
        # What a contiguous array promises a GPU.
        self.align = min(self.itemsize & -self.itemsize, _WIDEST_ACCESS)

    def __repr__(self) -> str:
        return "complex" if self.weak else self.name

    @property
    def type(self) -> "Packed":
        return self

    @property
    def strong(self) -> "Packed":
        return complex_of(FLOAT64) if self.weak else self


class Field(NamedTuple):
    dtype: "DataType"
    offset: int
    shape: tuple[int, ...]


class Struct:
    """A structured dtype, with NumPy's layout."""

    weak = False

    def __init__(self, dtype: Any) -> None:
        self.fields: dict[str, Field] = {}
        for name in dtype.names:
            member, offset = dtype.fields[name][:2]
            self.fields[name] = Field(element_type(member.base), offset, member.shape)
        self.itemsize: int = dtype.itemsize
        if not self.itemsize:
            raise Refusal("this struct is empty: give it a field")
        self.align: int = min(max(field.dtype.align for field in self.fields.values()), self.itemsize & -self.itemsize)
        self.name = json.dumps(_description(dtype))  # from which the runtime rebuilds the dtype

    def __repr__(self) -> str:
        return f"struct({', '.join(self.fields)})"

    @property
    def strong(self) -> "Struct":
        return self

    def field(self, name: str) -> Field:
        if name not in self.fields:
            raise Refusal(f"{self} has no field '{name}'{did_you_mean(name, self.fields)}")
        return self.fields[name]


DataType: TypeAlias = Scalar | Packed | Struct
_packed, _struct = cache(Packed), cache(Struct)


def _description(dtype: Any) -> object:
    if not dtype.names:
        return dtype.name
    formats, offsets = ([dtype.fields[name][index] for name in dtype.names] for index in (0, 1))
    return {
        "names": list(dtype.names),
        "formats": [(_description(each.base), each.shape) for each in formats],
        "offsets": offsets,
        "itemsize": dtype.itemsize,
    }


def complex_of(part: Scalar) -> Packed:
    """The smallest complex type that holds a real one."""
    return _packed("complex", WEAK_FLOAT if part.weak else promote(part, FLOAT32), 2)


def vector_of(element: Scalar, lanes: object) -> Packed:
    if type(lanes) is not int or not 2 <= lanes <= MAX_LANES:
        raise Refusal(f"a vector has 2 to {MAX_LANES} lanes, not {lanes!r}: write Vector[{element.name}, 3]")
    return _packed("vector", element.strong, lanes)


def type_named(dtype: object) -> DataType | None:
    """The type that a Python or NumPy type, a dtype or a vector annotation stands for."""
    if isinstance(dtype, Packed | Struct):
        return dtype
    if dtype is complex:
        return complex_of(WEAK_FLOAT)
    if isinstance(dtype, VectorAnnotation):
        element = element_type(dtype.dtype)
        if not isinstance(element, Scalar):
            raise Refusal(f"a vector holds real numbers, not {element}: use a struct")
        return vector_of(element, dtype.lanes)
    if numpy := sys.modules.get("numpy"):
        if isinstance(dtype, numpy.dtype) and dtype.names is not None:
            return _struct(dtype)
        is_numpy = isinstance(dtype, numpy.dtype) or dtype is numpy.complex64 or dtype is numpy.complex128
        if is_numpy and (part := {"complex64": FLOAT32, "complex128": FLOAT64}.get(str(numpy.dtype(dtype)))):
            return complex_of(part)
    return scalar_named(dtype)


def element_type(dtype: object) -> DataType:
    found = SCALARS.get(dtype) if isinstance(dtype, str) else type_named(dtype)
    if found is None:
        raise Refusal(f"{dtype!r} is not an element type: write a type such as poly.float32 or poly.int32")
    return found.strong
