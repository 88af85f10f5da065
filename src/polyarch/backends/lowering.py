"""What CPU and GPU back ends lower in the same way."""

from collections.abc import Callable, Iterable, Sequence

from polyarch.errors import CompileError
from polyarch.fatbinary.signature import HIDDEN_SLOTS
from polyarch.ir import types
from polyarch.ir.builder import Builder
from polyarch.ir.diagnostics import error_at
from polyarch.ir.model import Function, Instruction, Value, constant, integer_value, undefined
from polyarch.ir.passes import rewrite
from polyarch.ir.primitives import CHECK, is_call, query_of
from polyarch.ir.types import I32, I64, VOID


def lower_queries(function: Function, answer: Callable[[Builder, str, int], Value]) -> None:
    """Replace each query with its `answer`, and give each check the global id, for its report."""

    def lower(builder: Builder, instruction: Instruction) -> Value | None:
        if is_call(instruction, CHECK):
            instruction.operands += [answer(builder, "global_id", axis) for axis in range(3)]
        query = query_of(instruction)
        return answer(builder, *query) if query else None

    rewrite(function, lower)


def report_failure(builder: Builder, status: Value, details: Sequence[Value]) -> None:
    """Fill the status buffer, if this is the launch's first failure. `details` follow the check's test."""
    number, *words = details
    # The claim takes the word's low half, because some GPUs have no 64-bit atomics.
    claim = builder.add(builder.resize(number, I32), 1)
    with builder.when(builder.compare("eq", builder.atomic("cmpxchg", status, constant(I32, 0), claim), 0)):
        for index, word in enumerate(words, 1):
            builder.store(word, builder.offset(status, index, I64.size))


def in_slot_order(hidden: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(hidden, key=HIDDEN_SLOTS.index))


def apply_atomic(builder: Builder, atomic: Instruction, old: Value) -> Value:
    """What an `atomicrmw` or `cmpxchg` leaves in memory that held `old`."""
    operand = atomic.operands[1]
    match atomic.name:
        case "":
            return builder.select(builder.compare("eq", old, operand), atomic.operands[2], old)
        case "xchg":
            return operand
        case "add" | "sub" | "and" | "or" | "xor" | "fadd" | "fsub":
            return builder.binary(atomic.name, old, operand)
        case "nand":
            return builder.invert(builder.binary("and", old, operand))
        case "min" | "max" | "umin" | "umax":
            return builder.intrinsic(atomic.name.rjust(4, "s"), old, operand)
        case "fmin" | "fmax":
            return builder.intrinsic(f"{atomic.name[1:]}num", old, operand)
        case "uinc_wrap":
            return builder.select(builder.compare("ult", old, operand), builder.add(old, 1), 0)
        case "udec_wrap":
            return builder.intrinsic("umin", builder.sub(old, 1), operand)
    raise unsupported(atomic, f"the atomic operation '{atomic.name}'")


def copy_in_loop(builder: Builder, call: Instruction) -> Value:
    """Lower `llvm.memcpy`, `llvm.memmove` or `llvm.memset`."""
    destination, source, length, _ = call.operands
    size = integer_value(length) or 1
    word = types.integer(8 * min(4, size & -size))
    align = min(call.align or 1, word.size)
    count = builder.binary("udiv", builder.resize(length, I64), word.size)
    with builder.when(builder.compare("ne", count, 0)):
        before, body, after = builder.block, builder.new_block(), builder.new_block()
        builder.continue_in(body)
        index = step = builder.emit("phi", I64)
        position: Value = step
        if call.name == "llvm.memmove":
            backwards = builder.compare("ugt", *(builder.cast("ptrtoint", each, I64) for each in (destination, source)))
            position = builder.select(backwards, builder.add(builder.sub(count, step), -1), step)
        if call.name == "llvm.memset":
            value = builder.mul(builder.resize(source, word), 0x01010101)
        else:
            value = builder.load(word, builder.offset(source, position, word.size), align)
        builder.store(value, builder.offset(destination, position, word.size), align)
        index.add_incoming(constant(I64, 0), before)
        index.add_incoming(following := builder.add(step, 1), body)
        builder.branch(builder.compare("ult", following, count), body, after)
        builder.block = after
    return undefined(VOID)


def divide_in_loop(builder: Builder, op: str, dividend: Value, divisor: Value) -> Value:
    """Long division, for integers past 64 bits. The quotient fills the dividend as that moves into the remainder."""
    type = dividend.type
    if op.startswith("s"):
        return divide_by_sizes(builder, op, dividend, divisor, divide_in_loop)
    before, body, after = builder.block, builder.new_block(), builder.new_block()
    builder.continue_in(body)
    trip, quotient, remainder = (builder.emit("phi", each) for each in (I64, type, type))
    grown = builder.binary("or", builder.binary("shl", remainder, 1), builder.binary("lshr", quotient, type.bits - 1))
    fits = builder.binary("or", builder.compare("uge", grown, divisor), builder.compare("slt", remainder, 0))
    following = (
        builder.add(trip, 1),
        builder.binary("or", builder.binary("shl", quotient, 1), builder.resize(fits, type)),
        builder.select(fits, builder.sub(grown, divisor), grown),
    )
    starts = constant(I64, 0), dividend, constant(type, 0)
    for phi, start, value in zip((trip, quotient, remainder), starts, following, strict=True):
        phi.operands, phi.blocks = [start, value], [before, body]
    builder.branch(builder.compare("ult", following[0], type.bits), body, after)
    builder.block = after
    return following[1 if op == "udiv" else 2]


def divide_by_sizes(
    builder: Builder, op: str, dividend: Value, divisor: Value, unsigned: Callable[[Builder, str, Value, Value], Value]
) -> Value:
    """Make a signed division of an unsigned one."""
    signs = [builder.compare("slt", each, 0) for each in (dividend, divisor)]
    sizes = (negate_if(builder, *pair) for pair in zip(signs, (dividend, divisor), strict=True))
    result = unsigned(builder, f"u{op[1:]}", *sizes)
    return negate_if(builder, builder.fold("xor", signs) if op == "sdiv" else signs[0], result)


def negate_if(builder: Builder, condition: Value, value: Value) -> Value:
    return builder.select(condition, builder.sub(constant(value.type, 0), value), value)


def unsupported(instruction: Instruction, what: str) -> CompileError:
    return error_at(instruction, f"{what} is not supported on this target")
