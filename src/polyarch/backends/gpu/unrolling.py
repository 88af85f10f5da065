"""Unroll loops, so that a thread keeps its arrays in registers and has several trips' loads in flight."""

from polyarch.backends.contract import SIMPLIFY
from polyarch.backends.gpu.striding import StridingLoop, loads_global_memory
from polyarch.backends.unrolling import CountedLoops, unroll_nests
from polyarch.ir.cfg import Graph
from polyarch.ir.llvm import run_passes_on
from polyarch.ir.model import Block, Constant, Function, Instruction, Module
from polyarch.ir.passes import hint_loop
from polyarch.ir.primitives import BARRIER, is_pure
from polyarch.ir.types import I64

_DEFAULT_COUNTS = (8, 4)
_LARGEST_UNROLLED = 200  # instructions, unless the user gives a count


def with_arrays_in_registers(module: Module, symbol: str) -> Function | None:
    """A copy of a kernel with the loops over its small private arrays unrolled, if that frees any from memory."""

    def count_arrays(holder: Module) -> int:
        return sum(each.op == "alloca" for each in holder.functions[symbol].instructions())

    def request(function: Function, depth: int) -> bool:
        loops = CountedLoops(function, Graph(function))
        return loops.ask_to_unroll(loops.indexing_small_arrays())

    if not count_arrays(module):
        return None
    trial = Module([module.functions[symbol]], [*module.globals.values()])
    run_passes_on(trial, [symbol], ("loop_rotate", *SIMPLIFY))
    unroll_nests(trial, [symbol], request)
    return trial.functions[symbol] if count_arrays(trial) < count_arrays(module) else None


def unroll_inner_loops(function: Function, count: int) -> None:
    """With no count, this unrolls only what LLVM and the assembler would not."""
    graph = Graph(function)
    for loop in graph.loops:
        blocks = sorted(loop.blocks, key=graph.position.__getitem__)
        body = [each for block in blocks for each in block.instructions]
        # No load can pass a barrier.
        if any(graph.innermost_loop[block] is not loop for block in blocks) or BARRIER in (each.name for each in body):
            continue
        exits = [block for block in blocks if not loop.blocks.issuperset(block.successors)]
        if striding := StridingLoop.match(graph, blocks, exits):
            fitting = (each for each in _DEFAULT_COUNTS if each * len(body) <= _LARGEST_UNROLLED)
            if (trips := count or next(fitting, 1)) > 1:
                striding.unroll(function, trips)
        # LLVM may unroll all of a loop with a constant bound.
        elif any(_compares_with_a_constant(block.terminator) for block in exits):
            continue
        elif count or _has_a_long_counter(blocks, body):
            hint_loop(graph, loop, f'"llvm.loop.unroll.count", i32 {count or _DEFAULT_COUNTS[0]}')


def _has_a_long_counter(blocks: list[Block], body: list[Instruction]) -> bool:
    """NVIDIA's assembler unrolls a short, straight loop further only if it counts in 32 bits."""
    is_straight = sum(len(block.successors) for block in blocks) == len(blocks) + 1
    is_plain = is_straight and all(is_pure(each) for each in body if each.op == "call")
    is_short = len(body) <= _LARGEST_UNROLLED // _DEFAULT_COUNTS[-1]
    return (
        is_plain
        and is_short
        and any(map(loads_global_memory, blocks))
        and I64 in (each.type for each in blocks[0].phis)
    )


def _compares_with_a_constant(branch: Instruction) -> bool:
    test = branch.operands[0]
    return isinstance(test, Instruction) and test.op == "icmp" and isinstance(test.operands[1], Constant)
