"""The library's functions for which some processors have one instruction."""

from polyarch.ir import types
from polyarch.ir.builder import Builder
from polyarch.ir.model import Argument, Function, Instruction, Module, Value, constant
from polyarch.ir.passes import rewrite
from polyarch.ir.primitives import FUSED, LDEXP, is_call, library_name
from polyarch.ir.types import F16, F32, VOID
from polyarch.targets.table import Target

_SCALINGS = [library_name("scale_near_one", [dtype, "int32"]) for dtype in ("float32", "float64")]
_RSQRT, _ESTIMATE = (library_name(name, ["float32"]) for name in ("rsqrt", "estimate_rsqrt"))


def use_instructions(module: Module, target: Target) -> None:
    """AVX-512 scales by a power of two, which is a third of the work of `exp`, and estimates `rsqrt` to 14 bits."""
    scalings = dict.fromkeys(_SCALINGS if target.has_mask_registers else (), LDEXP)
    callees = scalings | (FUSED if target.has_fused_multiply_add else {})
    for symbol in callees.keys() & module.functions:
        module.functions[symbol] = forwarder(module.functions[symbol], callees[symbol])
    if target.has_mask_registers and _RSQRT in module.functions:
        module.functions[_RSQRT] = _refined_rsqrt()


def settle_multiply_adds(module: Module, target: Target) -> None:
    """LLVM fuses them when it folds constants, even where the code would not. A result must not depend on folding."""

    def is_unfused(call: Instruction) -> bool:
        return is_call(call, "llvm.fmuladd") and (call.type.scalar is F16 or not target.has_fused_multiply_add)

    def lower(builder: Builder, call: Instruction) -> Value | None:
        if not is_unfused(call):
            return None
        first, second, addend = call.operands
        return builder.binary("fadd", builder.binary("fmul", first, second), addend)

    for function in module.functions.values():
        if any(map(is_unfused, function.instructions())):
            rewrite(function, lower)


def _refined_rsqrt() -> Function:
    """One of Newton's steps leaves less error than a square root and a division do."""
    builder = Builder(Function(_RSQRT, [x := Argument(F32)], F32))
    estimate = builder.call(_ESTIMATE, F32, x)
    root = builder.binary("fmul", x, estimate)
    shortfall = builder.intrinsic("fma", builder.emit("fneg", F32, root), estimate, 1)
    refined = builder.intrinsic("fma", builder.binary("fmul", estimate, 0.5), shortfall, estimate)
    # For zero and infinity the estimate is exact, and the step is not a number.
    builder.ret(builder.select(builder.compare("uno", root, 0), estimate, refined))
    return builder.function


def lower_estimates(function: Function) -> None:
    """The instruction has a name for each size of register, so this waits until widths are known."""

    def lower(builder: Builder, call: Instruction) -> Value | None:
        if not is_call(call, _ESTIMATE):
            return None
        (x,) = call.operands
        x = x if x.type.count else builder.splat(x, 1)
        count, pieces = x.type.count, list[Value]()
        width = min(max(count, 4), 16)
        for start in range(0, count, width):
            piece = builder.shuffle(x, None, [min(start + lane, count - 1) for lane in range(width)])
            every_lane = constant(types.integer(max(width, 8)), -1)
            name = f"llvm.x86.avx512.rsqrt14.ps.{width * F32.bits}"
            pieces.append(builder.call(name, piece.type, piece, constant(piece.type, 0), every_lane))
        whole = builder.concatenate(pieces)
        return builder.shuffle(whole, None, range(count)) if call.type.count else builder.extract(whole, 0)

    if _ESTIMATE in function.callees():
        rewrite(function, lower)


def forwarder(function: Function, callee: str) -> Function:
    """A function of the same name and type that only calls another."""
    builder = Builder(Function(function.name, [Argument(each.type) for each in function.arguments], function.result))
    call = builder.call(callee, function.result, *builder.function.arguments)
    builder.ret(*[call] * (call.type is not VOID))
    return builder.function
