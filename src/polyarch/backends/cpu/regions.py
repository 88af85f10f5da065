"""Split a kernel at its barriers into regions, each a function that runs to the next barrier for one work-item.

No code is cloned. A block that two regions can reach starts a region of its own.
"""

from polyarch.backends.cpu.crossing import Crossings
from polyarch.backends.cpu.flow import only_returns
from polyarch.backends.cpu.frame import GROUP_CAPACITY, Item, Scratch
from polyarch.backends.cpu.shapes import Shapes
from polyarch.ir.builder import Builder, Variable
from polyarch.ir.cfg import Graph, Loop
from polyarch.ir.model import FALSE, TRUE, Block, Function, Instruction, Value, constant, undefined
from polyarch.ir.passes import remove_dead_code, rewrite
from polyarch.ir.primitives import BARRIER
from polyarch.ir.types import I1, I32, VOID

# void(): like a barrier, but for only those work-items that come this way together.
RENDEZVOUS = "poly.rendezvous"
# void(): a barrier that ends no region, since the whole group runs that region as one gang.
IN_STEP = "poly.in_step"
_FINISHED = -1


class Region:
    def __init__(self, number: int, start: Block, is_awaited: Variable) -> None:
        self.number = number
        self.start = start
        self.is_awaited = is_awaited  # set while some work-item waits to run it
        self.function = Function("")
        self.successors: dict[Region | None, None] = {}  # None is the end of the kernel
        # To be run before the loop over work-items, since each of them overwrites what these read.
        self.shared_loads: list[Instruction] = []
        self.hints: dict[Value, int] = {}


class Split:
    def __init__(self, function: Function, group: Builder, item: Item, scratch: Scratch, lanes: int) -> None:
        """`group` builds the code that runs once for each work-group."""
        self.item, self.scratch = item, scratch
        pauses = _end_blocks_at_pauses(function)
        shapes = Shapes(function, item.shapes(by_row=True), lanes)
        owners = _owners(shapes.graph, set(pauses))
        starts = [block for block in shapes.graph.order if owners.get(block) is block]
        regions = {start: Region(number, start, group.variable(I1, FALSE)) for number, start in enumerate(starts)}
        self.regions = list(regions.values())

        flow, later = shapes.flow, starts[1:]
        # A loop's next trip waits for this one's stragglers, and no work-item passes a barrier before all reach it.
        order = flow.order if flow else shapes.graph.order
        rank = {node.header if isinstance(node, Loop) else node: index for index, node in enumerate(order)}
        later.sort(key=lambda start: (pauses.get(start) == BARRIER, rank[start]))
        self.by_priority = [regions[start] for start in later]
        # If not, work-items may leave a region for different ones, and each must remember its own.
        self.stays_together = all(flow and flow.is_converged(start) for start in later)
        self._resume_offset = 0 if self.stays_together else scratch.reserve(GROUP_CAPACITY * I32.size)
        is_in_step = all(flow and flow.holds_every_live_lane(start) for start in later)
        crossings = Crossings(shapes, owners, is_in_step, group, scratch, item.position)

        for block, start in owners.items():
            regions[start].function.blocks.append(block)
        for region in self.regions:
            self._close(region, regions, crossings)

    def _close(self, region: Region, regions: dict[Block, Region], crossings: Crossings) -> None:
        """Make a region's blocks a function that uses no other region's values."""
        function, own = region.function, list(region.function.blocks)
        builder = Builder(function)
        function.blocks.insert(0, function.blocks.pop())
        if region.number and not self.stays_together:
            resume = builder.load(I32, self._resume_address(builder))
            with builder.when(builder.compare("ne", resume, region.number)):
                builder.ret()
        prologue = builder.block

        for block in own:
            crossings.save_definitions(function, block)
            terminator, successors = block.terminator, list(block.successors)
            for index, successor in enumerate(successors):
                if successor in regions or only_returns(successor):
                    successors[index] = builder.block = builder.new_block()
                    crossings.save_phis(builder, block, successor)
                    self._leave(builder, region, regions.get(successor))
            terminator.blocks = successors
            if not successors:
                builder.block = block
                block.instructions.pop()
                self._leave(builder, region, None)

        builder.block = prologue
        region.shared_loads, region.hints = crossings.restore(builder, region.start)
        builder.jump(region.start)
        remove_dead_code(function)

    def _leave(self, builder: Builder, region: Region, successor: Region | None) -> None:
        region.successors[successor] = None
        if not self.stays_together:
            builder.store(constant(I32, successor.number if successor else _FINISHED), self._resume_address(builder))
        if successor:
            builder.store(TRUE, successor.is_awaited.address)
        builder.ret()

    def _resume_address(self, builder: Builder) -> Value:
        return builder.offset(self.scratch.at(builder, self._resume_offset), self.item.position, I32.size)


def _end_blocks_at_pauses(function: Function) -> dict[Block, str]:
    """Remove each barrier and rendezvous. Gives the blocks that follow them, with what was there."""
    following = {}

    def lower(builder: Builder, instruction: Instruction) -> Value | None:
        if instruction.op != "call" or instruction.name not in (BARRIER, RENDEZVOUS):
            return None
        builder.continue_in(builder.new_block())
        following[builder.block] = instruction.name
        return undefined(VOID)

    rewrite(function, lower)
    return following


def _owners(graph: Graph, pauses: set[Block]) -> dict[Block, Block]:
    """The start of each block's region. A block that only returns belongs to none."""
    entry = graph.order[0]
    blocks = [entry, *(block for block in graph.order[1:] if not only_returns(block))]
    starts = {entry, *pauses}
    while True:
        owners: dict[Block, Block] = {}
        for block in blocks:
            reaching = {owners[each] for each in graph.predecessors[block] if each in owners}
            if len(reaching) > 1:
                starts.add(block)
            owners[block] = block if block in starts else reaching.pop()
        shared = {
            block
            for block in blocks
            if block not in starts and any(owners[each] is not owners[block] for each in graph.predecessors[block])
        }
        if not shared:
            return owners
        starts |= shared
