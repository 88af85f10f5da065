"""The kernel ABI: what a kernel takes, and the one layout of its arguments that every device uses."""

from typing import Any, Literal, NamedTuple

Kind = Literal["value", "record", "pointer", "array", "local", "constant", "image", "sampler", "print", "checker"]
# Pointers to global memory that the runtime supplies. They come last, and callers never see them.
IMPLICIT_KINDS = ("print", "checker")
IMAGE_FIELDS = ("width", "height", "depth", "format")
# A CPU thread's scratch memory has this much spare at each end, so that inactive lanes may touch it.
SCRATCH_PADDING = 1024
MAX_ALIGNMENT = 128  # of the widest vector type
EXACT_ID_LIMIT = 1 << 31  # a CPU's entry for one group size takes only ids and sizes that an `int` holds
APART_ALIGNMENT = 16  # what an `apart` entry may assume of each array


class Parameter(NamedTuple):
    """A kernel's parameter.

    Its kind is `value` (a scalar), `record` (a vector or struct by value), `pointer` (OpenCL C), `array` (Python,
    with a shape), `local` (memory sized at launch) `constant` (fixed at compile time, with no slot), `image`,
    `sampler`, or one of the implicit kinds.
    """

    name: str
    kind: Kind
    declaration: str  # the type as its author wrote it
    dtype: str = ""  # NumPy's name for the scalar type; empty for a struct or void
    size: int = 0  # bytes in the value, or in the element pointed to
    align: int = 1
    space: str | None = None
    rank: int = 0
    written: bool = False
    value: bool | int | float | None = None  # a constant's value


class Check(NamedTuple):
    """A run-time test in a kernel. A failure reports the test's number and two integers."""

    place: str
    source: str
    kind: Literal["index", "other"]
    subject: str


class Signature(NamedTuple):
    """One entry point. A Python kernel has two under one name: contiguous and strided."""

    name: str
    symbol: str
    language: Literal["opencl", "python", "sycl", "spirv"]
    parameters: tuple[Parameter, ...]
    rank: int = 0  # the rank that a launch must have; 0 for any
    strided: bool = False
    required_group_size: tuple[int, ...] = ()
    checks: tuple[Check, ...] = ()
    uses_groups: bool = True  # if not, the kernel cannot tell how a launch is grouped
    local_bytes: int = 0
    scratch_bytes: int = 0  # what each CPU thread needs, before local memory sized at launch
    hidden: tuple[str, ...] = ()
    sub_group_size: int = 0  # from a front end, the size required, if any; in an image, the size built, if it is used
    features: tuple[str, ...] = ()  # the capabilities that it needs of a target
    prints: tuple[str, ...] = ()  # the formats that records in the print buffer refer to by number
    default_group_size: tuple[int, ...] = ()  # by axis, for a launch that gives no `local_size`
    axes: tuple[int, ...] = (0, 1, 2)  # the order in which a CPU's code runs through a group, fastest first
    # An image may hold a second entry for a kernel, with any of these set.
    merge: tuple[int, ...] = ()  # the work-items that each thread runs, by axis
    apart: bool = False  # it serves only launches whose written arrays overlap no other
    exact_group: tuple[int, ...] = ()  # it serves only launches whose groups all have this size, by axis

    @property
    def is_second_entry(self) -> bool:
        return bool(self.merge or self.apart or self.exact_group)

    @property
    def exact_threads(self) -> tuple[int, ...]:
        return tuple(extent // count for extent, count in zip(self.exact_group, (*self.merge, 1, 1, 1), strict=False))

    def to_json(self) -> dict[str, Any]:
        lists = {name: [entry._asdict() for entry in getattr(self, name)] for name in ("parameters", "checks")}
        return self._asdict() | lists

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Signature":
        return cls(**_known(cls._fields, fields))._replace(
            parameters=tuple(Parameter(**_known(Parameter._fields, entry)) for entry in fields["parameters"]),
            checks=tuple(Check(**_known(Check._fields, entry)) for entry in fields.get("checks", ())),
        )


def _known(names: tuple[str, ...], fields: dict[str, Any]) -> dict[str, Any]:
    """A later Polyarch may add fields that a reader can do without. An absent one takes its default."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items() if name in names}


# Hidden slots are 64 bits each. `local_size` is the size asked for, which an edge group may fall short of.
# An adapter that splits a launch gives each piece its first group as `group_offset`.
RANGE_FIELDS = ("global_size", "local_size", "num_groups", "global_offset", "group_offset")
HIDDEN_SLOTS = (*(f"{field}.{axis}" for field in RANGE_FIELDS for axis in range(3)), "work_dim", "status")

CHECK_DETAILS = 5
# The status buffer is 64-bit words: the failed check's number plus one, its details, and the global id.
STATUS_WORDS = 1 + CHECK_DETAILS + 3


class Slot(NamedTuple):
    """A field of the argument block."""

    name: str
    offset: int
    size: int
    align: int
    parameter: Parameter | None = None  # None for a hidden slot


def slots(signature: Signature) -> list[Slot]:
    """The argument block: hidden slots, then parameters, each at its natural alignment.

    An array is its address, then its extents, then, in the strided variant, its strides in bytes.
    Local memory is an offset into the memory that the launch adds. An image is its address, then its fields.
    """
    block = [Slot(name, 8 * index, 8, 8) for index, name in enumerate(signature.hidden)]
    end = 8 * len(block)
    for parameter in signature.parameters:
        if parameter.kind == "constant":
            continue
        size, align = (parameter.size, parameter.align) if parameter.kind in ("value", "record") else (8, 8)
        fields = ("shape", "stride") if signature.strided else ("shape",)
        suffixes = [f".{field}.{axis}" for field in fields for axis in range(parameter.rank)]
        for suffix in ("", *([f".{field}" for field in IMAGE_FIELDS] if parameter.kind == "image" else suffixes)):
            offset = align_up(end, align)
            block.append(Slot(parameter.name + suffix, offset, size, align, parameter))
            end = offset + size
    return block


def align_up(offset: int, align: int) -> int:
    return -(-offset // align) * align
