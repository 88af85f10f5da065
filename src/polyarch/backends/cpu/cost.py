"""Choose how to run a region: once, one work-item at a time, or in gangs of which shape."""

import math
import re
from collections.abc import Callable, Container, Mapping, Sequence
from typing import NamedTuple

from polyarch.backends.cpu.atomics import updates_one_element
from polyarch.backends.cpu.bundles import (
    CHUNK_BYTES,
    Bundle,
    element_step,
    find_bundles,
    goes_down_a_column,
    is_scattered,
)
from polyarch.backends.cpu.flat import find_flat_bundles, piece_length
from polyarch.backends.cpu.flow import is_structured
from polyarch.backends.cpu.frame import Item
from polyarch.backends.cpu.integers import divides_in_doubles
from polyarch.backends.cpu.lanes import Gang
from polyarch.backends.cpu.regions import Region
from polyarch.backends.cpu.shapes import Shapes
from polyarch.backends.cpu.strides import Test
from polyarch.backends.cpu.tables import find_table
from polyarch.ir.addresses import linear_address
from polyarch.ir.cfg import Graph, Loop, reachable
from polyarch.ir.model import ATOMIC_OPS, DIVISIONS, Block, Function, Instruction, Value
from polyarch.ir.passes import users_of
from polyarch.ir.primitives import SUB_GROUP_OPERATIONS, is_pure, is_slow
from polyarch.ir.types import LOCAL, PRIVATE
from polyarch.targets.options import Options
from polyarch.targets.table import Target

ROUTINE_PREFIX = "poly.routine."  # marks a call that loads or stores a texel; see `routines.py`
_RARE = 100  # a branch that is taken less than once in so many times does not count
_TRIPS = 8  # a guess for every loop
_IDLE_LANES = 2  # the slowdown from lanes that have left a loop before the rest
_MISPREDICTION = 16  # in instructions, for each run of a branch that often goes either way
_EQUALITIES = ("eq", "ne", "oeq", "one", "ueq", "une")
_LEAST_SPEEDUP = 1.1  # in doubt, vectors have more to lose than to gain
_LEAST_MASKED_SPEEDUP = 2  # the estimate is for full vectors, and masked gathers and scatters take twice as long
_MOST_LANES = 256
_MOST_RAGGED_VECTORS = 4  # each lane waits for the slowest, and with no loads there is little latency to hide
# A processor tracks only a few dozen streams, or loads that may depend on a store. Past that it is far slower.
_MOST_SCATTERED_LANES = 16
_TRANSPOSED_ROWS = 4
# Code generation takes time that grows faster than the function does.
_INTERLEAVED_BUDGET = 1200
_GATHER_SIZE = 4  # with its offsets and its mask
_LARGEST_WITH_TWO_VERSIONS = 4000


class Limits(NamedTuple):
    """The largest gang that the kernel's work-groups are likely to fill, and that its private memory allows."""

    width: int
    lanes: int
    rows: int
    total: int
    scattered: int = _MOST_SCATTERED_LANES  # for gathers and scatters of words; narrower ones go lane by lane


class Version(NamedTuple):
    gang: Gang
    shapes: Shapes
    bundles: Mapping[Instruction, Bundle]

    @classmethod
    def of(cls, gang: Gang, shapes: Shapes, is_full: bool = False) -> "Version":
        flat = find_flat_bundles(shapes) if is_full else {}
        return cls(gang, shapes, find_bundles(shapes, flat) | flat)


class Plan(NamedTuple):
    # One masked vector, which can run any work-items. None if every gang is full and there is nothing to guard.
    general: Version | None
    # Full, interleaved vectors, for gangs that pass its guards.
    fast: Version | None
    # If set, a vector that fails this version's guards runs one work-item at a time.
    worthwhile: Version | None = None

    @property
    def usual(self) -> Version:
        version = self.fast or self.general
        assert version
        return version


class OneByOne(NamedTuple):
    reason: str
    considered: Version | None = None


def vector_width(target: Target, options: Options, row_length: int = 0) -> int:
    """`row_length` is that of the groups to expect. Lanes past it would be idle."""
    widest = target.vector_bits // 32 if options.optimization or options.interleave else 1
    return options.vector_width or min(widest, max(4, 1 << (row_length - 1).bit_length()) if row_length else widest)


def runs_once(function: Function, item: Item) -> bool:
    """Whether every work-item would do just the same."""
    if not SUB_GROUP_OPERATIONS.isdisjoint(function.callees()):
        return False
    return not any(each.is_ordered or not set(item).isdisjoint(each.operands) for each in function.instructions())


def can_run_in_lockstep(function: Function) -> bool:
    graph = Graph(function)
    return is_structured(graph) and not _may_wait_for_another_item(function, graph)


def plan_sub_group(region: Region, item: Item, width: int, size: int) -> Plan:
    """One version serves, since every gang is full."""
    shapes = Shapes(region.function, item.shapes(False), size, "nothing", region.hints, is_sub_group=True)
    version = Version.of(Gang(width, size // width), shapes)
    return Plan(None, version)


def plan_region(region: Region, item: Item, limits: Limits, target: Target, options: Options) -> Plan | OneByOne:
    function, width = region.function, limits.width
    if width == 1:
        return OneByOne("the options ask for that")
    general = Version.of(Gang(width), Shapes(function, item.shapes(False), width, "no wrap", region.hints))
    if general.shapes.flow is None:
        return OneByOne("a loop has more than one way in")
    if _may_wait_for_another_item(function, general.shapes.graph):
        return OneByOne("a loop waits on an atomic, which would never end in lockstep")

    def version(columns: int, rows: int) -> Version:
        ids = item.shapes(rows > 1)
        ids[item.z] = ids[item.z]._replace(by_row=False)
        shapes = Shapes(function, ids, width * columns, "all", region.hints)
        return Version.of(Gang(width, columns, rows), shapes, is_full=True)

    # A routine tests its own guards, and most of the time is spent in it.
    if any(name.startswith(ROUTINE_PREFIX) for name in function.callees()):
        return Plan(general, None)
    single = version(1, 1)
    is_chosen = bool(options.vector_width or options.interleave)
    if not is_chosen and _speedup(single, target) < _LEAST_SPEEDUP:
        return OneByOne("gathers, scatters or idle lanes would make vectors slower", single)
    if sum(len(block.instructions) for block in function.blocks) > _LARGEST_WITH_TWO_VERSIONS:
        return Plan(general, None)
    count = options.interleave or min(_interleave(single, target, limits), max(1, limits.total // width))
    fast = _fast_version(version, single, limits, count, bool(options.interleave))
    if not is_chosen and any(single.shapes.guards[each].test is Test.SAME_QUOTIENT for each in single.shapes.assumed):
        # `id / span` has a stride only if `span` is long, and in an FFT it is often not.
        worst = Version.of(single.gang, Shapes(function, item.shapes(False), width, "short divisors", region.hints))
        if _speedup(worst, target) < _LEAST_MASKED_SPEEDUP:
            return Plan(general, fast, single)
    return Plan(general, fast)


def _fast_version(
    version: Callable[[int, int], Version], single: Version, limits: Limits, count: int, is_fixed: bool
) -> Version:
    """Arrange up to `count` vectors. `version` takes columns and rows."""
    width = limits.width
    most_columns = max(1, limits.lanes // width)
    if limits.rows >= _TRANSPOSED_ROWS and limits.total >= _TRANSPOSED_ROWS * width and not is_fixed:
        stacked = version(1, _TRANSPOSED_ROWS)
        if not stacked.shapes.divergent and any(
            goes_down_a_column(each, stacked.shapes)
            for block in stacked.shapes.graph.order
            for each in block.instructions
        ):
            return stacked
    if count > 1 and limits.rows > 1 and not single.shapes.divergent:
        rows = min(count // min(2, most_columns, count // 2), limits.rows)
        stacked = version(min(count // rows, most_columns), rows)
        if not stacked.shapes.divergent and (count > most_columns or _rows_share_loads(stacked.shapes)):
            return stacked
    columns = count if is_fixed else min(count, most_columns)
    # An index such as `id % 32` has a stride only within so many lanes.
    while columns > 1:
        wide = version(columns, 1)
        if is_fixed or scattered_weight(wide.shapes) <= scattered_weight(single.shapes):
            return wide
        columns //= 2
    return single


def scattered_weight(shapes: Shapes) -> int:
    """A guess at how often a work-item makes an access that is a gather or a scatter."""
    return sum(
        _weight(block, shapes.graph) * is_scattered(each, shapes)
        for block in _likely_blocks(shapes.graph)
        for each in block.instructions
    )


def _weight(block: Block, graph: Graph) -> int:
    loop = graph.innermost_loop.get(block)
    return int(_TRIPS ** min(loop.depth, 8)) if loop else 1


def _may_wait_for_another_item(function: Function, graph: Graph) -> bool:
    """A loop that spins on an atomic would never end in lockstep with the work-item that it waits for."""
    users = users_of(function)
    looping = {each for block in graph.innermost_loop for each in block.instructions}
    ordered = (each for each in looping if each.is_ordered)
    return any(each.op == "br" for each in reachable(ordered, lambda each: looping.intersection(users.get(each, ()))))


def _speedup(version: Version, target: Target) -> float:
    """A guess at how much faster vectors are than single work-items."""
    shapes, width = version.shapes, version.gang.width
    scalar = vector = 0.0
    awaited = _loop_inputs(shapes.graph)
    for block in _likely_blocks(shapes.graph):
        loop = shapes.graph.innermost_loop.get(block)
        weight = _weight(block, shapes.graph)
        is_ragged = bool(loop and shapes.divergent_exits(loop))
        for instruction in block.instructions:
            cost = _scalar_cost(instruction)
            vector += weight * (_IDLE_LANES if is_ragged else 1) * _vector_cost(instruction, cost, version, target)
            scalar += weight * (cost + (_miss_cost(instruction, shapes, awaited) if loop else 0))
        if loop and target.has_mask_registers and _is_a_toss_up(block.terminator, loop, shapes):
            scalar += weight * _MISPREDICTION
    return scalar * width / vector


def _is_a_toss_up(branch: Instruction, loop: Loop, shapes: Shapes) -> bool:
    """Whether it asks how data that the loop has just read are ordered. A test for equality mostly goes one way."""
    inside = {each for block in loop.blocks for each in block.instructions}

    def inputs(value: Value) -> list[Value]:
        return value.operands if isinstance(value, Instruction) and value in inside and is_pure(value) else []

    def of_kind(starts: Sequence[Value], *ops: str) -> list[Instruction]:
        found = reachable(starts, inputs)
        return [each for each in found if isinstance(each, Instruction) and each in inside and each.op in ops]

    orderings = [each for each in of_kind(branch.operands, "icmp", "fcmp") if each.name not in _EQUALITIES]
    # The end of a scan along a row is mispredicted once, however long the row is.
    ends = not loop.blocks.issuperset(branch.blocks)
    loads = of_kind(orderings, "load")
    return any(not shapes[load].is_scalar and not (ends and _walks_a_row(load, shapes)) for load in loads)


def _likely_blocks(graph: Graph) -> list[Block]:
    likely = {graph.order[0]}
    for block in graph.order:
        weights = [int(each) for each in re.findall(r"i32 (\d+)", (block.terminator.metadata or {}).get("prof", ""))]
        shares = zip(block.successors, weights or [1] * len(block.successors), strict=True)
        if block in likely:
            likely.update(target for target, weight in shares if weight * _RARE >= sum(weights))
    return [block for block in graph.order if block in likely]


def _scalar_cost(instruction: Instruction) -> float:
    if instruction.op in ("phi", "gep", "icmp", "sext", "zext", "trunc", "freeze", "bitcast", "addrspacecast"):
        return 0.25
    if instruction.op in ATOMIC_OPS:
        return 2 if instruction.address.type.space == LOCAL else 20
    return 6 if is_slow(instruction) else 1


def _vector_cost(instruction: Instruction, scalar: float, version: Version, target: Target) -> float:
    shapes, width = version.shapes, version.gang.width
    if updates_one_element(instruction, shapes):
        return scalar + width
    if instruction.is_ordered:
        return width * (scalar + 0.5)
    if instruction.op in ("load", "store"):
        bundle = version.bundles.get(instruction) or Bundle.alone(instruction)
        if bundle.is_flat:
            return width / piece_length(bundle, shapes, width)
        sharers = len(bundle.places)
        if sharers == 1 and (table := find_table(instruction, shapes, target, width)):
            return 4 + table.vectors
        if is_scattered(instruction, shapes):
            # Lanes that each walk their own row defeat the prefetcher, which serves one work-item well.
            is_dear = sharers == 1 and (instruction.op == "store" or _walks_a_row(instruction, shapes))
            return (5 if is_dear else 2.5) * width / sharers / (2 if _is_one_instruction(instruction, target) else 1)
        return max(1, 2 * abs(shapes[instruction.address].stride or 0) / instruction.accessed_type.size / sharers - 1)
    if shapes[instruction].is_scalar:
        return scalar
    if instruction.op in DIVISIONS and instruction.type.bits > 32 and not divides_in_doubles(instruction, target):
        return width * (scalar + 2)
    registers = max(1, *(value.type.bits / 32 for value in (instruction, *instruction.operands)))
    is_emulated = instruction.op in DIVISIONS or (instruction.op == "mul" and instruction.type.bits > 32)
    return max(scalar, 0.5) * registers * (3 if is_emulated else 1)


def _is_one_instruction(access: Instruction, target: Target) -> bool:
    """Whether it moves words of scratch memory, where a whole vector's offsets fit one register."""
    if access.op not in ("load", "store") or access.is_ordered or not target.has_mask_registers:
        return False
    return access.address.type.space in (LOCAL, PRIVATE) and access.accessed_type.bits == 32


def _loop_inputs(graph: Graph) -> set[Value]:
    """What a loop's next trip cannot start without: all that decides its branches, or addresses that it carries."""
    looping = {each for block in graph.innermost_loop for each in block.instructions}

    def inputs(value: Value) -> list[Value]:
        return value.operands if isinstance(value, Instruction) and value in looping else []

    addressing = reachable((each.address for each in looping if each.op == "load"), inputs)
    carried = (phi for loop in graph.loops for phi in loop.header.phis if phi in addressing)
    return reachable([*carried, *(each for each in looping if each.op == "br")], inputs)


def _miss_cost(access: Instruction, shapes: Shapes, awaited: Container[Value]) -> int:
    """What a lone work-item waits in a loop for lines that vectors would share, or would fetch many at a time."""
    if access.op not in ("load", "store"):
        return 0
    if element_step(shapes[access.address].stride, access.accessed_type) == 1:
        return 3
    if access not in awaited or not is_scattered(access, shapes) or _walks_a_row(access, shapes):
        return 0
    return 6 if _chases_itself(access, awaited) else 2


def _chases_itself(load: Instruction, looping: Container[Value]) -> bool:
    """Whether its value makes its next address, as in a list or a search, so that no miss can overlap another."""

    def inputs(value: Value) -> list[Value]:
        if not isinstance(value, Instruction) or value not in looping:
            return []
        return [] if value.op == "load" and value.address.type.space == LOCAL else value.operands

    return load in reachable(inputs(load), inputs)


def carried_registers(loop: Loop, shapes: Shapes) -> int:
    """What a loop keeps from one trip to the next, for each vector of work-items."""
    return sum(max(1, phi.type.bits // 32) for phi in loop.header.phis if not shapes[phi].is_scalar)


def _interleave(version: Version, target: Target, limits: Limits) -> int:
    """Enough vectors to hide latency and share the scalar work, while what loops carry still fits in registers."""
    shapes, loops = version.shapes, version.shapes.graph.loops
    blocks = _likely_blocks(shapes.graph)
    size = sum(
        min(_vector_cost(each, 1, version, target), _GATHER_SIZE if _is_one_instruction(each, target) else math.inf)
        for block in blocks
        for each in block.instructions
        if not shapes[each].is_scalar
    )
    carried = [carried_registers(loop, shapes) for loop in loops]
    count = target.vector_registers // 2 // max(1, *carried) if carried else 4
    count = min(max(count, 2), 8, int(_INTERLEAVED_BUDGET / max(size, 1)))
    count = min(count, _most_lanes(version, blocks, limits) // version.gang.width)
    return 1 << max(count, 1).bit_length() - 1


def _most_lanes(version: Version, blocks: Sequence[Block], limits: Limits) -> int:
    shapes, looping = version.shapes, version.shapes.graph.innermost_loop
    hot = [each for block in blocks if block in looping or not looping for each in block.instructions]
    scattered = [each for each in hot if is_scattered(each, shapes)]
    weights = {each: _weight(block, shapes.graph) for block in blocks for each in block.instructions}
    most = max(map(weights.__getitem__, scattered), default=0)
    walks = [_walks_a_row(each, shapes) for each in scattered if weights[each] == most]
    if any(each.op != "load" for each in scattered) or (walks and all(walks)):
        return _MOST_SCATTERED_LANES if any(each.accessed_type.bits < 32 for each in scattered) else limits.scattered
    is_ragged = any(map(shapes.divergent_exits, shapes.graph.loops))
    has_loads = any(each.op == "load" for each in hot)
    return _MOST_RAGGED_VECTORS * version.gang.width if is_ragged and not has_loads else _MOST_LANES


def _walks_a_row(load: Instruction, shapes: Shapes) -> bool:
    """Whether each work-item reads on through memory of its own, one element at a time."""
    counters = {
        phi
        for loop in shapes.graph.loops
        for phi in loop.header.phis
        if any(
            isinstance(each, Instruction) and each.op in ("add", "gep") and phi in each.operands
            for each in phi.operands
        )
    }
    return any(
        value in counters and 0 < factor <= CHUNK_BYTES for value, _, factor in linear_address(load.address).terms
    )


def _rows_share_loads(shapes: Shapes) -> bool:
    loads = (each for block in shapes.graph.order for each in block.instructions if each.op == "load")
    return any(not shapes[load].by_row and not shapes[load].is_scalar for load in loads)
