"""The integer operations for which vectors have no instruction, and which LLVM would do one lane at a time."""

from functools import partial

from polyarch.backends.lowering import divide_by_sizes
from polyarch.ir import types
from polyarch.ir.builder import Builder
from polyarch.ir.model import DIVISIONS, Instruction, Value, constant, integer_value
from polyarch.ir.types import F64, I64
from polyarch.targets.table import Target

# More than the four roundings in an estimate of a quotient can add, so that it is never too large.
_SHORTFALL = 2.0**-49
_LOW_HALF = 0xFFFFFFFF


def divides_in_doubles(instruction: Instruction, target: Target) -> bool:
    if instruction.op not in DIVISIONS:
        return False
    known = integer_value(instruction.operands[1])
    if instruction.type.bits <= 32:
        return known is None
    is_shift = known is not None and abs(known).bit_count() == 1
    return instruction.type is I64 and target.vector_bits >= 256 and not is_shift


def divide(target: Target, builder: Builder, op: str, dividend: Value, divisor: Value) -> Value:
    if dividend.type.scalar is I64:
        return _divide_long(target, builder, op, dividend, divisor)
    # A double holds a 32-bit quotient exactly.
    doubles = types.vector(F64, dividend.type.count)
    above, below = (builder.cast(f"{op[0]}itofp", each, doubles) for each in (dividend, divisor))
    quotient = builder.cast(f"fpto{op[0]}i", builder.binary("fdiv", above, below), dividend.type)
    return quotient if op.endswith("div") else builder.sub(dividend, builder.mul(quotient, divisor))


def _divide_long(target: Target, builder: Builder, op: str, dividend: Value, divisor: Value) -> Value:
    """One estimate gives the quotient's high half, and a second leaves it at most 1 short."""
    if op.startswith("s"):
        return divide_by_sizes(builder, op, dividend, divisor, partial(_divide_long, target))
    doubles = types.vector(F64, dividend.type.count)
    inverse = builder.binary("fdiv", constant(doubles, 1 - _SHORTFALL), builder.cast("uitofp", divisor, doubles))
    parts, rest = [], dividend
    for shift, bits in ((32, 32), (0, 33)):
        scale = builder.binary("fmul", inverse, 2.0**-shift)
        estimate = builder.binary("fmul", builder.cast("uitofp", rest, doubles), scale)
        if target.has_mask_registers:
            digits = builder.cast("fptoui", estimate, rest.type)
        else:  # AVX2 cannot convert to 64 bits, but adding 2**52 leaves an integer in a double's low bits
            whole = builder.intrinsic("floor", estimate)
            digits = builder.cast("bitcast", builder.binary("fadd", whole, 2.0**52), rest.type)
        parts.append(builder.binary("shl", builder.binary("and", digits, (1 << bits) - 1), shift))
        rest = builder.sub(rest, builder.mul(parts[-1], divisor))
    is_short = builder.compare("uge", rest, divisor)
    if op == "urem":
        return builder.select(is_short, builder.sub(rest, divisor), rest)
    return builder.fold("add", [*parts, builder.cast("zext", is_short, rest.type)])


def multiplies_low_halves(instruction: Instruction) -> bool:
    """As in a 64-bit `mul_hi`. If LLVM saw all of that, it would make one 128-bit product in each lane."""

    def is_low_half(value: Value) -> bool:
        return isinstance(value, Instruction) and value.op == "and" and integer_value(value.operands[1]) == _LOW_HALF

    return instruction.op == "mul" and instruction.type is I64 and all(map(is_low_half, instruction.operands))
