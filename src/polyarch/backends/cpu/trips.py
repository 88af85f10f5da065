"""Tell how long a work-item's loop will run before it starts, where the caller's data decide that.

In a graph's rows every lane waits for the longest. Vectors then win or lose several times over, by the graph.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from polyarch.backends.cpu.shapes import Shapes
from polyarch.ir.builder import Builder
from polyarch.ir.cfg import Graph, Loop, reachable
from polyarch.ir.copying import copy_blocks
from polyarch.ir.model import Argument, Block, Function, Instruction, Value
from polyarch.ir.passes import counter_steps
from polyarch.ir.primitives import CHECK, is_call, is_pure
from polyarch.ir.types import GLOBAL, I64, LOCAL, PRIVATE, PTR

_SEPARATE_SPACES = {GLOBAL, LOCAL, PRIVATE}


class Probe(NamedTuple):
    """What a region does on the way to a loop, without its effects."""

    function: Function
    distance: Argument  # where it stores how far the loop's counter has to go, if the work-item gets there


def find_probe(shapes: Shapes) -> Probe | None:
    loops = (loop for loop in shapes.graph.loops if not loop.parent and shapes.divergent_exits(loop))
    probes = (_probe(shapes, loop, *ends) for loop in loops for ends in _ends(loop, shapes))
    return next(filter(None, probes), None)


def _blocks_before(loop: Loop, graph: Graph) -> list[Block]:
    found = reachable([loop.header], graph.predecessors.__getitem__) - loop.blocks
    return sorted(found, key=graph.position.__getitem__)


def _ends(loop: Loop, shapes: Shapes) -> Iterator[tuple[Value, Value]]:
    """Where a counter starts, and what it is compared with at an exit."""
    graph, exits = shapes.graph, shapes.divergent_exits(loop)
    inside = {each for block in loop.blocks for each in block.instructions}
    entrance = graph.predecessors[loop.header][0]
    starts: dict[Value, Value] = {}
    for phi in loop.header.phis:
        if phi.type.kind != "pointer" and (steps := counter_steps(phi)):
            starts |= dict.fromkeys([phi, *steps], phi.incoming(entrance))
    for block in sorted(exits, key=graph.position.__getitem__):
        for test in _comparisons(block.terminator):
            for counter, bound in (test.operands, test.operands[::-1]):
                end = _earlier_load(bound, entrance, graph) if bound in inside else bound
                if counter in starts and end:
                    yield starts[counter], end


def _comparisons(branch: Instruction) -> list[Instruction]:
    """Its condition, or the sides of `a && b`."""
    found = [each for each in branch.operands if isinstance(each, Instruction)]
    found += [each for test in found if test.op != "icmp" for each in test.operands if isinstance(each, Instruction)]
    return [each for each in found if each.op == "icmp"]


def _earlier_load(bound: Value, entrance: Block, graph: Graph) -> Value | None:
    """A loop that stores has to read its bound on every trip, but it seldom changes it."""
    if not isinstance(bound, Instruction) or bound.op != "load":
        return None
    earlier = (each for block in graph.order if graph.dominates(block, entrance) for each in block.instructions)
    return next((each for each in earlier if each.op == "load" and each.operands == bound.operands), None)


def _probe(shapes: Shapes, loop: Loop, start: Value, end: Value) -> Probe | None:
    graph = shapes.graph
    blocks = _blocks_before(loop, graph)
    before = [each for block in blocks for each in block.instructions]
    known = set(before)

    def inputs(value: Value) -> Sequence[Value]:
        return value.operands if isinstance(value, Instruction) and value in known else ()

    if not any(each.op == "load" and not shapes[each].is_scalar for each in known & reachable([start, end], inputs)):
        return None
    checks = [each for each in before if is_call(each, CHECK)]
    kept = known & reachable([start, end, *checks, *(block.terminator for block in blocks)], inputs)
    looping = (each for block in blocks if block in graph.innermost_loop for each in block.instructions)
    if any(each in kept and not shapes[each].is_scalar for each in looping) or not _can_run_ahead(before, kept):
        return None

    values: dict[Value, Value] = {each: each for each in known - kept}  # which leaves them out
    twins = copy_blocks(blocks, values)
    probe = Probe(Function(""), Argument(PTR))
    probe.function.blocks += twins.values()
    builder = Builder(probe.function)
    arrival, elsewhere = builder.block, builder.new_block()
    targets = {twin: twin for twin in twins.values()} | {loop.header: arrival}
    for twin in twins.values():
        twin.terminator.blocks = [targets.get(each, elsewhere) for each in twin.successors]
    first, last = (values.get(each, each) for each in (start, end))
    builder.store(builder.freeze(builder.resize(builder.sub(last, first), I64, True)), probe.distance)
    builder.continue_in(elsewhere)
    builder.ret()
    return probe


def _can_run_ahead(instructions: Sequence[Instruction], kept: set[Instruction]) -> bool:
    """Whether the `kept` ones have no effect but a failed check, and read nothing that the others write before them."""
    written: set[int] = set()
    for each in instructions:
        if each.op == "store":
            written.add(each.address.type.space)
        elif each.op == "load" and not each.is_ordered:
            space = each.address.type.space
            if each in kept and written and (space in written or not written | {space} <= _SEPARATE_SPACES):
                return False
        elif not (is_pure(each) or each.op in ("phi", "br") or is_call(each, CHECK)):
            return False
    return True
