"""Entries for one group size. Loops over the group unroll, and a small group can run as a single gang.

Such a gang needs no regions: its work-items are in step, so barriers cost nothing, and values stay in registers.
Its lanes' ids are constants, so LLVM folds a test such as `id < 8`, and drops the vectors that fail it.
"""

from collections.abc import Sequence

from polyarch.backends.cpu.cost import ROUTINE_PREFIX, Version, can_run_in_lockstep, scattered_weight
from polyarch.backends.cpu.frame import Item
from polyarch.backends.cpu.lanes import Gang
from polyarch.backends.cpu.shapes import Shapes
from polyarch.fatbinary.signature import EXACT_ID_LIMIT, Signature
from polyarch.ir.builder import Builder
from polyarch.ir.copying import copy_function
from polyarch.ir.llvm import run_passes_on
from polyarch.ir.model import Function, Instruction, Module, Value, constant
from polyarch.ir.passes import rewrite
from polyarch.ir.primitives import BARRIER, SUB_GROUP_OPERATIONS, is_call, query_of
from polyarch.ir.types import I32, I64
from polyarch.targets.options import Options

_MOST_VECTORS = 32
_LARGEST_GANG = 8000  # instructions, once each is repeated for every vector


def add_exact_entries(
    module: Module, kernels: Sequence[Signature], options: Options, passes: Sequence[str]
) -> list[Signature]:
    """Copy each kernel that has a `-group-size`, and fold that size into the copy."""
    entries = []
    for kernel in (each for each in kernels if each.uses_groups and not each.strided):
        if group := options.for_kernel(kernel.name).group_size:
            entries.append(entry := kernel._replace(symbol=f"{kernel.symbol}__fast", exact_group=(*group, 1, 1)[:3]))
            module.functions[entry.symbol] = function = copy_function(module.functions[kernel.symbol], {})
            function.name = entry.symbol
            _set_group_size(function, entry.exact_group)
    if entries:
        run_passes_on(module, [each.symbol for each in entries], passes)
    return entries


def _set_group_size(kernel: Function, group: Sequence[int]) -> None:
    def lower(builder: Builder, instruction: Instruction) -> Value | None:
        query, axis = query_of(instruction) or ("", 0)
        if query in ("local_size", "enqueued_local_size"):
            return constant(I64, group[axis])
        if query:  # LLVM then drops the conversions through `int`, whose strides would need guards
            instruction.metadata = {"range": f"i64 0, i64 {group[axis] if query == 'local_id' else EXACT_ID_LIMIT}"}
        elif instruction.op == "trunc" and instruction.type is I32 and query_of(instruction.operands[0]):
            instruction.flags = "nuw nsw"
        return None

    rewrite(kernel, lower)


def as_one_gang(kernel: Function, item: Item, group: Sequence[int], width: int) -> Version | None:
    """How to run a whole group in step, if that is right and likely to gain."""
    (length, rows, depth), calls = group, kernel.callees()
    gang = Gang(width, length // width, rows, is_whole_group=True)
    if not 1 < width <= length or depth > 1 or (length * rows).bit_count() > 1 or gang.columns * rows > _MOST_VECTORS:
        return None
    if BARRIER not in calls or any(name in SUB_GROUP_OPERATIONS or name.startswith(ROUTINE_PREFIX) for name in calls):
        return None
    if not can_run_in_lockstep(kernel):
        return None
    shapes = Shapes(kernel, item.shapes(rows > 1), length)
    flow, blocks = shapes.flow, shapes.graph.order
    assert flow
    pausing = (block for block in blocks if any(is_call(each, BARRIER) for each in block.instructions))
    if not all(map(flow.holds_every_live_lane, pausing)) or (rows > 1 and shapes.divergent):  # masks have one row
        return None
    version = Version.of(gang, shapes)
    return version if _is_worthwhile(version) else None


def _is_worthwhile(version: Version) -> bool:
    """Hundreds of lanes' gathers or atomics in a row are far slower than a loop of them."""
    shapes, gang = version.shapes, version.gang
    size = sum(not shapes[each].is_scalar for each in shapes.function.instructions()) * gang.columns * gang.rows
    return size <= _LARGEST_GANG and not scattered_weight(shapes)
