"""Run the light steps between barriers, such as a reduction's, with the whole group as one gang.

Its work-items are in step, so those barriers end no region, and values stay in registers. Its lanes' ids are constants,
so LLVM folds a test such as `id < 8`, and drops the vectors that fail it.
"""

from collections.abc import Container, Iterator

from polyarch.backends.cpu.bundles import is_scattered
from polyarch.backends.cpu.cost import Version, carried_registers
from polyarch.backends.cpu.frame import Item
from polyarch.backends.cpu.lanes import Gang
from polyarch.backends.cpu.plans import ROUTINE_PREFIX, Plan, can_run_in_lockstep
from polyarch.backends.cpu.regions import IN_STEP, Region
from polyarch.backends.cpu.shapes import Shapes
from polyarch.ir.builder import Builder
from polyarch.ir.cfg import Graph, reachable
from polyarch.ir.model import Block, Function, Instruction, Value
from polyarch.ir.passes import rewrite, users_of
from polyarch.ir.primitives import BARRIER, SUB_GROUP_OPERATIONS, is_call
from polyarch.targets.table import Target

_MOST_VECTORS = 32
_LARGEST = 8000  # instructions, once each is repeated for every vector


def whole_gang(group: tuple[int, ...], width: int) -> Gang | None:
    length, rows, depth = group
    fits = 1 < width <= length and depth == 1 and (length * rows).bit_count() == 1
    return Gang(width, length // width, rows, True) if fits and length * rows <= _MOST_VECTORS * width else None


def plan_whole_group(region: Region, item: Item, gang: Gang) -> Plan:
    shapes = Shapes(region.function, item.shapes(gang.rows > 1), gang.lanes, "nothing", region.hints)
    return Plan(None, Version.of(gang, shapes))


def join_light_steps(kernel: Function, item: Item, gang: Gang, target: Target) -> None:
    """Make `IN_STEP` of each barrier that has light code on both sides."""
    calls = kernel.callees()
    if BARRIER not in calls or not SUB_GROUP_OPERATIONS.isdisjoint(calls) or not can_run_in_lockstep(kernel):
        return
    barriers = _start_blocks_at_barriers(kernel)
    shapes = Shapes(kernel, item.shapes(gang.rows > 1), gang.lanes)
    graph, flow = shapes.graph, shapes.flow
    assert flow
    if not all(map(flow.holds_every_live_lane, barriers)) or (gang.rows > 1 and shapes.divergent):  # masks have one row
        return
    vectors = gang.columns * gang.rows
    heavy = _steps_of(
        [*_heavy_blocks(shapes, barriers, target.vector_registers // vectors), *_calling_routines(graph)],
        graph,
        barriers,
    )
    joined = [each for each in barriers if heavy.isdisjoint([each, *graph.predecessors[each]])]
    light = _steps_of([*joined, *(graph.predecessors[each][0] for each in joined)], graph, barriers)
    size = sum(not shapes[each].is_scalar for block in light for each in block.instructions)
    for block in joined if size * vectors <= _LARGEST else ():
        barriers[block].name = IN_STEP


def _start_blocks_at_barriers(kernel: Function) -> dict[Block, Instruction]:
    barriers = {}

    def lower(builder: Builder, instruction: Instruction) -> None:
        if is_call(instruction, BARRIER):
            builder.continue_in(builder.new_block())
            barriers[builder.block] = instruction

    rewrite(kernel, lower)
    return barriers


def _steps_of(blocks: list[Block], graph: Graph, barriers: Container[Block]) -> set[Block]:
    """All that no barrier parts from them."""

    def neighbours(block: Block) -> list[Block]:
        before = () if block in barriers else graph.predecessors[block]
        return [*before, *(each for each in block.successors if each not in barriers)]

    return reachable(blocks, neighbours)


def _calling_routines(graph: Graph) -> Iterator[Block]:
    return (block for block in graph.order if any(each.name.startswith(ROUTINE_PREFIX) for each in block.instructions))


def _heavy_blocks(shapes: Shapes, barriers: Container[Block], registers: int) -> Iterator[Block]:
    """Those that run faster in a loop over smaller gangs. Each work-item could have so many `registers`."""
    users = users_of(shapes.function)
    # Over so many lanes, a stride that needs a guard is seldom kept.
    doubtful: set[Value] = reachable(
        (each for each, guard in shapes.guards.items() if not guard.rarely_fails),
        lambda value: (each for each in users.get(value, ()) if not shapes[each].certain),
    )
    for block in shapes.graph.order:
        accesses = (each for each in block.instructions if each.op in ("load", "store") or each.is_ordered)
        if any(is_scattered(each, shapes) or not doubtful.isdisjoint(each.operands[-1:]) for each in accesses):
            yield block
    for loop in shapes.graph.loops:
        is_heavy = shapes.divergent_exits(loop) or carried_registers(loop, shapes) > registers
        if is_heavy and not any(each in barriers for each in loop.blocks):
            yield loop.header
