"""Keep image access, and large math functions that a module calls often, out of line.

Inlined, they would be most of an image library's code and compile time. Each is vectorised once for the module.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

from polyarch import library
from polyarch.backends.cpu.bundles import find_bundles
from polyarch.backends.cpu.frame import Scratch
from polyarch.backends.cpu.instructions import forwarder
from polyarch.backends.cpu.lanes import Gang, Lanes
from polyarch.backends.cpu.memory import Memory
from polyarch.backends.cpu.plans import ROUTINE_PREFIX
from polyarch.backends.cpu.prepare import simplify_operations
from polyarch.backends.cpu.shapes import Shape, Shapes
from polyarch.backends.cpu.streaming import Streams
from polyarch.backends.cpu.vectorize import UNIFORM_OPERANDS, GangEmitter
from polyarch.fatbinary.signature import SCRATCH_PADDING
from polyarch.ir import types
from polyarch.ir.builder import Builder
from polyarch.ir.cfg import reverse_postorder
from polyarch.ir.llvm import run_passes
from polyarch.ir.model import Argument, Function, Module, Value
from polyarch.ir.passes import remove_dead_code, restore_dominance
from polyarch.ir.primitives import parse_library_name
from polyarch.ir.scalarize import scalarize
from polyarch.ir.types import VOID
from polyarch.targets.table import Target

_TEXEL_ACCESS = re.compile(r"(load|store)_texel\w*")
_LARGE_MATH = re.compile(r"pow[rn]?|rootn|cbrt|a?(sin|cos|tan)(h|pi)?|atan2(pi)?|erfc?|[lt]gamma|fmod|remainder")
_MOST_INLINED_COPIES = 12  # of one function, in a module
# After the image come the coordinates. Neighbouring work-items usually take neighbouring texels of one row.
_LIKELY_STRIDES = (1, 0, 0)


def choose_routines(module: Module) -> None:
    """Take their definitions out of a module whose calls are about to be inlined.

    A math function is then one more elementwise operation. Texel access needs a mask, so it gets another name.
    """
    for symbol, copies in _count_copies(module).items():
        name, _ = parse_library_name(symbol) or ("", ())
        if _TEXEL_ACCESS.fullmatch(name):
            module.functions[symbol] = forwarder(module.functions[symbol], ROUTINE_PREFIX + symbol)
        elif _is_large(symbol) and copies > _MOST_INLINED_COPIES:
            del module.functions[symbol]


def _is_large(symbol: str) -> bool:
    name, words = parse_library_name(symbol) or ("", [])
    return bool(_LARGE_MATH.fullmatch(name)) and all(word in ("float32", "float64", "int32") for word in words)


def _count_copies(module: Module) -> Counter[str]:
    """How often each function would be there once every call is inlined."""
    functions = module.functions
    calls = {
        name: [each.name for each in function.instructions() if each.op == "call" and each.name in functions]
        for name, function in functions.items()
    }
    calls[""] = sorted(set(functions).difference(*calls.values()))
    copies = Counter([""])
    for caller in reverse_postorder("", calls.__getitem__):
        for callee in calls[caller]:
            copies[callee] += copies[caller]
    return copies


def calls_routines(entry: Function) -> bool:
    return any(parse_library_name(name.removeprefix(ROUTINE_PREFIX)) for name in entry.callees())


def define_routines(entries: Sequence[Function], target: Target, passes: Sequence[str]) -> Module:
    """What finished entry points call. Each call is renamed for its width, since one kernel may need several."""
    routines = Module()
    for call in (each for entry in entries for each in entry.instructions() if each.op == "call"):
        if parse_library_name(symbol := call.name.removeprefix(ROUTINE_PREFIX)):
            width = max(1, call.operands[-1].type.count)
            call.name = f"{symbol}.{width}"
            if call.name not in routines.functions:
                made = _routine(symbol, width, target, tuple(passes))
                routines.functions |= made.functions
                routines.globals |= made.globals
    return routines


@cache
def _routine(symbol: str, width: int, target: Target, passes: tuple[str, ...]) -> Module:
    module = _inlined(symbol, passes)
    function = module.functions[symbol]
    if width > 1:
        function = _vectorize(function, width, target, has_mask=not _is_large(symbol))
    function.name, function.is_internal, function.attributes = f"{symbol}.{width}", True, "noinline"
    return Module([function], list(module.globals.values()))


def _inlined(symbol: str, passes: Sequence[str]) -> Module:
    module, waiting = Module(), [symbol]
    while waiting:
        if (name := waiting.pop()) not in module.functions and (found := library.resolve(name)):
            module.functions |= found.functions
            module.globals |= found.globals
            waiting += (callee for each in found.functions.values() for callee in each.callees())
    for name, function in module.functions.items():
        if name != symbol:
            function.is_internal, function.attributes = True, "alwaysinline"
    return run_passes(module, ("always_inliner", "global_dead_code_eliminate", *passes))


def _vectorize(scalar: Function, width: int, target: Target, has_mask: bool) -> Function:
    """It takes the image's fields as they are, then a vector for each other operand, then any mask."""
    results = _take_results(scalar)
    count = UNIFORM_OPERANDS if has_mask else 0
    shared, varying = scalar.arguments[:count], scalar.arguments[count:]
    strides = dict(zip(varying, _LIKELY_STRIDES if has_mask else (), strict=False))
    shapes = Shapes(scalar, {each: Shape(strides.get(each), False, each not in strides) for each in varying}, width)
    builder = Builder(Function("", shared))
    builder.continue_in(builder.new_block())  # the first block holds variables alone
    lanes = Lanes(builder, target, Gang(width), shapes, {})
    vectors = [Argument(lanes.vector_type(each.type)) for each in varying]
    mask = [Argument(lanes.mask_type)] if has_mask else None
    builder.function.arguments += [*vectors, *(mask or ())]
    for argument, vector in zip(varying, vectors, strict=True):
        lanes.set_vectors(argument, [[builder.freeze(vector)]], mask)
    scratch = Scratch(builder, builder.allocate(SCRATCH_PADDING, 64))
    GangEmitter(Memory(lanes, scratch, find_bundles(shapes), Streams()), mask).emit()
    returned = [lanes.vectors(each, 0)[0] for each in results]
    if len(returned) > 1:
        returned = [builder.compose(types.struct(tuple(each.type for each in returned), False), returned)]
    builder.function.result = returned[0].type if returned else VOID
    builder.ret(*returned)
    remove_dead_code(builder.function)
    restore_dominance(builder.function)
    return builder.function


def _take_results(function: Function) -> list[Value]:
    """Make the function scalar, and give the numbers that it returned."""
    (block,) = (block for block in function.blocks if block.terminator.op == "ret")
    ending = block.instructions.pop()
    builder = Builder(function, block)
    if function.result.kind == "vector":
        ending.operands = [builder.extract(ending.operands[0], lane) for lane in range(function.result.count)]
    builder.append(ending)
    scalarize(function)
    simplify_operations(function)
    results, ending.operands = ending.operands, []
    return results
