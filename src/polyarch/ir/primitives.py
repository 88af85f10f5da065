"""What portable IR may call: a fixed set of primitives, LLVM's portable intrinsics, and the library.

These names are stored in portable images, so they are part of the file format.
"""

from collections.abc import Iterable

from polyarch.ir.model import DIVISIONS, ELEMENTWISE_OPS, Constant, Instruction, Value, integer_value
from polyarch.targets.table import MAX_GROUP_SIZE

# void(): waits for the work-group, and orders its local and global memory accesses.
BARRIER = "poly.barrier"
# void(i1 passed, i32 number, i64, i64): on failure, fills the status buffer and does not return.
CHECK = "poly.check"
# i64(), like every query.
WORK_DIM = "poly.work_dim"

# A sub-group is a run of consecutive linear local ids. The last one of a work-group may be short.
# i64(): the size of a whole sub-group, which the driver replaces with a constant.
SUB_GROUP_SIZE = "poly.sub_group.size"
# i32(i32 value, i32 lane): `value` in another lane, which must be active.
SHUFFLE = "poly.sub_group.shuffle"
# i64(i1): a bit for each active lane in which the operand is true.
BALLOT = "poly.sub_group.ballot"
# void(): waits for the sub-group's active lanes, and orders their memory accesses.
SUB_GROUP_BARRIER = "poly.sub_group.barrier"
SUB_GROUP_OPERATIONS = frozenset([SHUFFLE, BALLOT, SUB_GROUP_BARRIER])

# i32(ptr addrspace(4)): the space that a generic pointer points into. `spaces.py` answers it after inlining.
ADDRESS_SPACE = "poly.address_space"
# ptr addrspace(1)(): the launch's print buffer. The driver makes it the kernel's `print` parameter.
PRINT_BUFFER = "poly.print_buffer"
# T(T default), followed by a name: a specialisation constant, which the driver replaces.
SPECIALIZATION_PREFIX = "poly.constant."

_HUGE = 1 << 62
_SIZE = (1, MAX_GROUP_SIZE + 1)
_QUERY_RANGES = {
    "global_id": (0, _HUGE),
    "global_size": (1, _HUGE),
    "global_offset": (0, _HUGE),
    "local_id": (0, MAX_GROUP_SIZE),
    "local_size": _SIZE,
    "enqueued_local_size": _SIZE,
    "group_id": (0, _HUGE),
    "num_groups": (1, _HUGE),
}
GROUP_QUERIES = frozenset(["local_id", "local_size", "enqueued_local_size", "group_id", "num_groups"])


def query_name(query: str, axis: int) -> str:
    """The primitive that gives an id or a size. Axis 0 moves fastest."""
    return f"poly.{query}.{axis}"


QUERIES = {query_name(query, axis): (query, axis) for query in _QUERY_RANGES for axis in range(3)}
QUERIES[WORK_DIM] = ("work_dim", 0)

# Every back end can generate these for every type, element by element.
ELEMENTWISE_INTRINSICS = frozenset(
    f"llvm.{name}"
    for name in """
        abs smax smin umax umin scmp ucmp ctpop ctlz cttz bswap bitreverse fshl fshr
        sadd.sat uadd.sat ssub.sat usub.sat fabs copysign sqrt fma fmuladd minnum maxnum
        floor ceil trunc rint nearbyint roundeven round is.fpclass
    """.split()  # noqa: SIM905
)
LDEXP = "llvm.ldexp"  # not portable: only a back end that has an instruction for it may call it
# Their last operand is a literal that stays scalar.
LITERAL_LAST = frozenset(["llvm.abs", "llvm.ctlz", "llvm.cttz", "llvm.is.fpclass"])
OVERFLOW_INTRINSICS = frozenset(f"llvm.{sign}{op}.with.overflow" for sign in "su" for op in ("add", "sub", "mul"))
MEMORY_INTRINSICS = frozenset(["llvm.memcpy", "llvm.memmove", "llvm.memset"])

_LIBRARY = "poly.library."


def library_name(function: str, types: Iterable[str]) -> str:
    """The symbol of one overload. A type is `float32`, `uint8x4`, or `int32*3` for a pointer into space 3."""
    return f"{_LIBRARY}{function}({','.join(types)})"


# The library's symbols that are one instruction wherever multiply-adds are fused.
FUSED = {library_name("unrounded_multiply_add", [dtype] * 3): "llvm.fma" for dtype in ("float32", "float64")}


LINEAR_ID = library_name("get_local_linear_id", [])


def parse_library_name(symbol: str) -> tuple[str, list[str]] | None:
    if not symbol.startswith(_LIBRARY):
        return None
    function, _, types = symbol[len(_LIBRARY) : -1].partition("(")
    return function, types.split(",") if types else []


def query_of(value: Value) -> tuple[str, int] | None:
    return QUERIES.get(value.name) if isinstance(value, Instruction) and value.op == "call" else None


def is_call(instruction: Instruction, name: str) -> bool:
    return instruction.op == "call" and instruction.name == name


def is_elementwise(instruction: Instruction) -> bool:
    if instruction.op != "call":
        return instruction.op in ELEMENTWISE_OPS
    # A library call survives linking only where a back end has an instruction for it.
    return instruction.name in ELEMENTWISE_INTRINSICS or instruction.name.startswith((_LIBRARY, LDEXP))


def is_pure(instruction: Instruction) -> bool:
    """Whether an instruction's result depends on its operands and the work-item alone, with no effect."""
    return is_elementwise(instruction) or query_of(instruction) is not None


def is_slow(instruction: Instruction) -> bool:
    is_long_division = instruction.op in DIVISIONS and not isinstance(instruction.operands[1], Constant)
    return is_long_division or instruction.op in ("fdiv", "frem") or instruction.name == "llvm.sqrt"


def can_run_early(instruction: Instruction) -> bool:
    """Whether it is arithmetic that is harmless on any operands."""
    if instruction.op in DIVISIONS:
        return (integer_value(instruction.operands[1]) or 0) > 0
    return instruction.op in ELEMENTWISE_OPS or (
        instruction.op == "call" and instruction.name in ELEMENTWISE_INTRINSICS
    )


def declaration_attributes(name: str) -> tuple[str, str]:
    """What LLVM may assume of an undefined function: the attributes of its result, and its own."""
    pure = "nounwind willreturn speculatable memory(none)"
    if name in QUERIES or name == LINEAR_ID:
        low, high = _QUERY_RANGES.get(QUERIES[name][0] if name in QUERIES else "local_id", (1, 4))
        return f"noundef range(i64 {low}, {high}) ", pure
    if name.startswith(_LIBRARY):
        return "", pure
    if name == CHECK:
        return "", "nounwind nomerge memory(inaccessiblemem: readwrite)"
    return "", "nounwind convergent nomerge"
