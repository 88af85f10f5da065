"""Entries for launches whose groups all have one size. That size is a constant, so loops over the group unroll."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from polyarch.backends.contract import SIMPLIFY
from polyarch.backends.cpu.plans import vector_width
from polyarch.backends.cpu.whole_group import whole_gang
from polyarch.backends.unrolling import CountedLoops, unroll_nests
from polyarch.fatbinary.signature import EXACT_ID_LIMIT, Signature
from polyarch.ir.addresses import root_of
from polyarch.ir.builder import Builder
from polyarch.ir.cfg import Graph, Loop
from polyarch.ir.copying import copy_function
from polyarch.ir.llvm import run_passes_on
from polyarch.ir.model import Function, Global, Instruction, Module, Value, constant
from polyarch.ir.passes import hint_loop, rewrite
from polyarch.ir.primitives import BARRIER, is_call, query_name, query_of
from polyarch.ir.types import I32, I64, LOCAL
from polyarch.targets.options import Options
from polyarch.targets.table import Target

_GEOMETRIC = ("shl", "lshr", "ashr", "sdiv")
_MOST_IN_TREES = 200  # instructions, before they are unrolled
_SMALLEST_GROUP, _USUAL_GROUP = 32, 256


def add_exact_entries(
    module: Module, kernels: Sequence[Signature], target: Target, options: Options, normalize: Sequence[str]
) -> list[Signature]:
    """Copy each kernel that has a `-group-size` or a likely one, and fold that size into the copy."""
    entries = []
    for kernel in (each for each in kernels if each.uses_groups and not each.strided):
        own = options.for_kernel(kernel.name)
        group = own.group_size or (_likely_group(module.functions[kernel.symbol], kernel) if own.guess_groups else ())
        if group and (options.only or whole_gang((*group, 1, 1)[:3], vector_width(target, own, group[0]))):
            entries.append(entry := kernel._replace(symbol=f"{kernel.symbol}__fast", exact_group=(*group, 1, 1)[:3]))
            module.functions[entry.symbol] = function = copy_function(module.functions[kernel.symbol], {})
            function.name = entry.symbol
            _set_group_size(function, entry.exact_group)
    if entries:
        run_passes_on(module, [each.symbol for each in entries], (*SIMPLIFY, *normalize))
        unroll_nests(module, [each.symbol for each in entries], _ask_to_unroll_trees, normalize)
    return entries


def _likely_group(function: Function, kernel: Signature) -> tuple[int, ...]:
    """For a kernel with a small tree, which gains most. Its first step usually fills a local array."""
    graph = Graph(function)
    size = sum(len(block.instructions) for loop in graph.loops if _is_geometric(loop, graph) for block in loop.blocks)
    if not 0 < size <= _MOST_IN_TREES:
        return ()
    if kernel.required_group_size:
        return kernel.required_group_size
    if query_name("local_id", 1) in function.callees():
        return ()
    in_order = (each for block in graph.order for each in block.instructions)
    filled = Counter[Value]()
    for store in (each for each in takewhile(lambda each: not is_call(each, BARRIER), in_order) if each.op == "store"):
        filled[root_of(store.address)] += store.accessed_type.size
    arrays = (each for each in filled if isinstance(each, Global) and each.type.space == LOCAL)
    counts = [count for each in arrays if (count := each.content.size // filled[each]) >= _SMALLEST_GROUP]
    return (1 << min(counts, default=_USUAL_GROUP).bit_length() - 1,)


def _ask_to_unroll_trees(function: Function, depth: int) -> bool:
    """Each step's tests and strides are then constants. But each costs a region, so there is a budget."""
    if depth:
        return False
    loops = CountedLoops(function, Graph(function))
    trees = [each for each in loops.graph.loops if _is_tree(each, loops)]
    if sum(len(block.instructions) for tree in trees for block in tree.blocks) <= _MOST_IN_TREES:
        loops.ask_to_unroll(trees)
    else:
        for tree in trees:
            hint_loop(loops.graph, tree, '"llvm.loop.unroll.disable"')
    return True  # other loops' bounds may be constants now too


def _is_tree(loop: Loop, loops: CountedLoops) -> bool:
    return _is_geometric(loop, loops.graph) and loops.trips_behind(loops.exit_branch(loop).operands).keys() == {loop}


def _is_geometric(loop: Loop, graph: Graph) -> bool:
    """Whether it holds a barrier, and its counter doubles or halves. A bitonic sort's outer loop holds none itself."""
    own = [each for block in loop.blocks if graph.innermost_loop[block] is loop for each in block.instructions]
    steps = [each for each in own if each.op in _GEOMETRIC]
    is_geometric = any(step.operands[0] is phi and step in phi.operands for step in steps for phi in loop.header.phis)
    return is_geometric and any(is_call(each, BARRIER) for each in own)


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
