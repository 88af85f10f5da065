"""Entries for launches whose groups all have one size. That size is a constant, so loops over the group unroll."""

from collections.abc import Sequence

from polyarch.backends.unrolling import CountedLoops, unroll_nests
from polyarch.fatbinary.signature import EXACT_ID_LIMIT, Signature
from polyarch.ir.builder import Builder
from polyarch.ir.cfg import Graph, Loop
from polyarch.ir.copying import copy_function
from polyarch.ir.llvm import run_passes_on
from polyarch.ir.model import Function, Instruction, Module, Value, constant
from polyarch.ir.passes import rewrite
from polyarch.ir.primitives import BARRIER, is_call, query_of
from polyarch.ir.types import I32, I64
from polyarch.targets.options import Options

_GEOMETRIC = ("shl", "lshr", "ashr", "sdiv")
_LARGEST_TREE = 200  # instructions in one step


def add_exact_entries(
    module: Module, kernels: Sequence[Signature], options: Options, passes: Sequence[str], normalize: Sequence[str]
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
        unroll_nests(module, [each.symbol for each in entries], _ask_to_unroll_trees, normalize)
    return entries


def _ask_to_unroll_trees(function: Function, depth: int) -> bool:
    """Loops round a barrier whose counter doubles or halves. Each step's tests and strides are then constants."""
    loops = CountedLoops(function, Graph(function))

    def is_tree(loop: Loop) -> bool:
        inside, counters = [each for block in loop.blocks for each in block.instructions], loop.header.phis
        steps = (each for each in inside if each.op in _GEOMETRIC and each.operands[0] in counters)
        is_geometric = any(step in counter.operands for step in steps for counter in counters)
        is_known = loops.trips_behind(loops.exit_branch(loop).operands).keys() == {loop}
        # A barrier in an inner loop does not count: a bitonic sort's nest would make too much code.
        own = (
            each for block in loop.blocks if loops.graph.innermost_loop[block] is loop for each in block.instructions
        )
        has_barrier = any(is_call(each, BARRIER) for each in own)
        return is_geometric and is_known and has_barrier and len(inside) <= _LARGEST_TREE

    return not depth and loops.ask_to_unroll(list(filter(is_tree, loops.graph.loops)))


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
