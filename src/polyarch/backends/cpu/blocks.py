"""Accesses whose subscript rearranges the bits of an id, as in a sorting network or an FFT.

Such a subscript has no stride. But a vector's lanes often cover one aligned block, in order or with pairs exchanged.
"""

from collections.abc import Sequence
from typing import NamedTuple

from polyarch.backends.cpu.lanes import Lanes
from polyarch.backends.cpu.shapes import Shapes
from polyarch.ir.model import Constant, Instruction, Value, constant
from polyarch.ir.types import I32, I64

_DEEPEST = 8
_BITWISE = ("and", "or", "xor", "lshr", "ashr")
_LINEAR = ("add", "sub", "shl", "mul", "sext", "zext", "trunc", "freeze")


class Subscript(NamedTuple):
    value: Instruction
    steps: Sequence[Instruction]  # from it to the address, each with no other operand that varies
    stride: int  # in bytes
    is_exchanged: bool


def find_subscript(address: Value, shapes: Shapes) -> Subscript | None:
    steps, stride, value = list[Instruction](), 0, address
    while isinstance(value, Instruction) and value.op in ("gep", "addrspacecast", "sext", "zext"):
        varying = [each for each in value.operands if not shapes[each].is_uniform_in_row]
        if len(varying) != 1 or (value.op in ("sext", "zext") and steps[-1].op != "gep"):
            return None
        steps.append(value)
        stride = value.size if value.op == "gep" and varying[0] is value.operands[1] else stride
        value = varying[0]
    if not isinstance(value, Instruction) or value.type not in (I32, I64) or shapes[value].stride is not None:
        return None
    ops = _ops_on_ids(value, shapes, _DEEPEST)
    if ops is None or not ops & {"and", "xor"}:
        return None
    return Subscript(value, steps[::-1], stride, "xor" in ops)


def _ops_on_ids(value: Value, shapes: Shapes, depth: int) -> set[str] | None:
    """The operations that make it from consecutive and uniform values. None if anything else does."""
    if (stride := shapes[value].stride) is not None:
        return set() if stride in (0, 1, 2) else None
    if not depth or not isinstance(value, Instruction) or value.op not in (*_BITWISE, *_LINEAR):
        return None
    has_uniform = any(shapes[each].stride == 0 for each in value.operands)
    if value.op in ("and", "xor", "mul") and not has_uniform:  # a hash
        return None
    below = [_ops_on_ids(each, shapes, depth - 1) for each in value.operands]
    return None if None in below else {value.op}.union(*filter(None, below))


class Blocks(NamedTuple):
    holds: Value
    starts: Sequence[Value]  # for each column
    picks: Sequence[Value]  # for each column, the place of each lane, which is also the lane at each place


def locate_blocks(lanes: Lanes, subscript: Subscript, row: int, may_permute: bool) -> Blocks:
    builder, width, type = lanes.builder, lanes.gang.width, subscript.value.type
    numbers = Constant(lanes.vector_type(type), tuple(constant(type, lane) for lane in range(width)))
    is_permuted, matches, starts, picks = may_permute and subscript.is_exchanged, [], [], []
    for column in map(builder.freeze, lanes.vectors(subscript.value, row)):
        first = builder.extract(column, 0)
        start = builder.binary("and", first, -width)
        expected = builder.binary("xor", builder.splat(first if is_permuted else start, width), numbers)
        matches.append(builder.compare("eq", column, expected))
        starts.append(_address(lanes, subscript, start, row))
        picks += [builder.resize(column, lanes.vector_type(I32))] * is_permuted
    return Blocks(lanes.all(lanes.to_mask(matches)), starts, picks)


def _address(lanes: Lanes, subscript: Subscript, start: Value, row: int) -> Value:
    for step in subscript.steps:
        operands = [lanes.first(each, row) if lanes.shapes[each].is_uniform_in_row else start for each in step.operands]
        start = copy = lanes.builder.append(step.clone(operands))
        copy.flags = ""  # a block may begin before the array does
    return start
