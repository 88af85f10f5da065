"""Passes on a scalar kernel that make it safe and cheap to run in lanes."""

from polyarch.backends.cpu.shapes import Shapes
from polyarch.backends.lowering import copy_in_loop, divide_in_loop
from polyarch.ir.builder import Builder
from polyarch.ir.model import DIVISIONS, Function, Instruction, Value, constant, integer_value
from polyarch.ir.passes import rewrite
from polyarch.ir.primitives import MEMORY_INTRINSICS
from polyarch.ir.types import I64

_DEEPEST_WIDENING = 8


def simplify_operations(function: Function) -> None:
    def lower(builder: Builder, instruction: Instruction) -> Value | None:
        if instruction.op == "call" and instruction.name in MEMORY_INTRINSICS:
            return copy_in_loop(builder, instruction)
        if instruction.op in DIVISIONS and instruction.type.bits > 64:
            return divide_in_loop(builder, instruction.op, *instruction.operands)
        if instruction.op in DIVISIONS and integer_value(instruction.operands[1]) in (None, 0, -1):
            return _divide_without_trap(builder, instruction)
        if instruction.op == "mul" and integer_value(instruction.operands[0]) is not None:
            instruction.operands.reverse()  # later passes look for a constant on the right
        if instruction.op == "or" and "disjoint" in instruction.flags:
            instruction.op, instruction.flags = "add", "nuw nsw"
        return None

    rewrite(function, lower)


def _divide_without_trap(builder: Builder, division: Instruction) -> Value:
    """x86 traps on a zero divisor and on overflow. OpenCL C does not, and an inactive lane holds anything."""
    dividend, divisor = division.operands[0], builder.freeze(division.operands[1])
    is_signed = division.op.startswith("s")
    may_trap = builder.compare("ule", builder.add(divisor, int(is_signed)), int(is_signed))
    result = builder.binary(division.op, dividend, builder.select(may_trap, constant(divisor.type, 1), divisor))
    return builder.mul(result, builder.select(may_trap, divisor, 1)) if division.op == "sdiv" else result


def widen_indices(function: Function, shapes: Shapes) -> None:
    """Turn `sext(a + b)` into `sext(a) + sext(b)` where the sum cannot wrap.

    What is left to extend is usually an id, whose test for wrap can be made once for the gang.
    """

    def widen(builder: Builder, value: Value, signed: bool, depth: int) -> Value:
        if (known := integer_value(value)) is not None:
            return constant(I64, known if signed else known % (1 << value.type.bits))
        if isinstance(value, Instruction) and depth < _DEEPEST_WIDENING and can_distribute(value, signed):
            left, right = (widen(builder, operand, signed, depth + 1) for operand in value.operands)
            return builder.binary(value.op, left, right)
        if isinstance(value, Instruction) and value.op == "trunc" and ("nsw" if signed else "nuw") in value.flags:
            value = value.operands[0]
        return builder.resize(value, I64, signed)

    def can_distribute(value: Value, signed: bool) -> bool:
        return (
            isinstance(value, Instruction)
            and value.op in ("add", "sub", "mul", "shl")
            and ("nsw" if signed else "nuw") in value.flags
            and bool(shapes[value].stride)
        )

    def lower(builder: Builder, instruction: Instruction) -> Value | None:
        if instruction.op in ("sext", "zext") and instruction.type is I64:
            signed = instruction.op == "sext" or "nneg" in instruction.flags
            if can_distribute(instruction.operands[0], signed):
                return widen(builder, instruction.operands[0], signed, 0)
        return None

    rewrite(function, lower)
