"""Unroll whole loops where a private array can then live in registers, which LLVM does not count as a gain."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence

from polyarch.backends.contract import SIMPLIFY
from polyarch.ir.addresses import root_of
from polyarch.ir.cfg import Graph, Loop
from polyarch.ir.llvm import run_passes_on
from polyarch.ir.model import Constant, Function, Instruction, Module, Value, integer_value
from polyarch.ir.passes import hint_loop
from polyarch.ir.primitives import is_elementwise

LARGEST_UNROLLED = 5000  # instructions, before any has been folded away
_LARGEST_IN_REGISTERS = 256  # bytes
_DEEPEST_NEST = 4


def unroll_nests(
    module: Module, symbols: Sequence[str], request: Callable[[Function, int], bool], passes: Sequence[str] = ()
) -> None:
    """Loops go from the outside in, since an inner one's bounds may be known only once the outer one is gone.

    `request` takes a function and the depth reached, hints at its loops, and gives whether there were any.
    """
    for depth in range(_DEEPEST_NEST):
        if symbols := [symbol for symbol in symbols if request(module.functions[symbol], depth)]:
            run_passes_on(module, symbols, ("loop_unroll", *SIMPLIFY, "new_gvn", *passes))


class CountedLoops:
    """Takes loops that are rotated, so that each ends in its test."""

    def __init__(self, function: Function, graph: Graph) -> None:
        self.function, self.graph = function, graph
        self.counters: dict[Value, Loop] = {phi: loop for loop in graph.loops for phi in loop.header.phis}

    def exit_branch(self, loop: Loop) -> Instruction:
        return self.graph.predecessors[loop.header][-1].terminator

    def indexing_small_arrays(self) -> set[Loop]:
        """A private array whose every index becomes a constant can live in registers."""
        indices: dict[Value, list[Value]] = {}
        for each in self.function.instructions():
            root = root_of(each)
            if each.op == "gep" and isinstance(root, Instruction) and root.op == "alloca":
                indices.setdefault(root, []).extend([each.operands[1] if root.size <= _LARGEST_IN_REGISTERS else root])
        chosen: dict[Loop, int] = {}
        for used in indices.values():
            needed = chosen | self.trips_behind(used)
            if self.size_unrolled(needed) <= LARGEST_UNROLLED:
                chosen = needed
        return set(chosen)

    def trips_behind(self, values: Iterable[Value]) -> dict[Loop, int]:
        """The loops whose counters make `values`, with a bound on their trips. None if anything else does."""
        waiting, seen, loops = list(values), set[Value](), list[Loop]()
        while waiting:
            value = waiting.pop()
            if isinstance(value, Constant) or value in seen:
                continue
            seen.add(value)
            if loop := self.counters.get(value):
                loops.append(loop)
                waiting += self.exit_branch(loop).operands or [self.exit_branch(loop)]
            if not isinstance(value, Instruction) or not (loop or is_elementwise(value)):
                return {}
            waiting += value.operands
        return {loop: self.largest_bound(loop) for loop in loops}

    def largest_bound(self, loop: Loop) -> int:
        (test,) = self.exit_branch(loop).operands
        ends = [each for user in (*loop.header.phis, test) if isinstance(user, Instruction) for each in user.operands]
        return max((abs(integer_value(each) or 0) for each in ends), default=0) or _LARGEST_IN_REGISTERS // 4

    def size_unrolled(self, trips: dict[Loop, int]) -> int:
        return sum(
            len(block.instructions) * math.prod(count for loop, count in trips.items() if block in loop.blocks)
            for block in {block for loop in trips for block in loop.blocks}
        )

    def ask_to_unroll(self, nests: Collection[Loop]) -> bool:
        for loop in nests:
            if not any(loop.blocks < other.blocks for other in nests):
                hint_loop(self.graph, loop, '"llvm.loop.unroll.full"')
        return bool(nests)
