"""Choose how to run a region: once, one work-item at a time, or in gangs of which shape."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from polyarch.backends.cpu.bundles import goes_down_a_column, is_scattered
from polyarch.backends.cpu.cost import (
    Version,
    carried_registers,
    code_size,
    likely_blocks,
    may_be_lopsided,
    scattered_weight,
    speedup,
    walks_a_row,
    weight_of,
)
from polyarch.backends.cpu.flow import is_structured
from polyarch.backends.cpu.frame import Item
from polyarch.backends.cpu.lanes import Gang
from polyarch.backends.cpu.regions import Region
from polyarch.backends.cpu.shapes import Shapes
from polyarch.backends.cpu.strides import Test
from polyarch.backends.cpu.trips import Probe, find_probe
from polyarch.ir.cfg import Graph, reachable
from polyarch.ir.model import Block, Function
from polyarch.ir.passes import users_of
from polyarch.ir.primitives import SUB_GROUP_OPERATIONS
from polyarch.ir.types import F64
from polyarch.targets.options import Options
from polyarch.targets.table import Target

ROUTINE_PREFIX = "poly.routine."  # marks a call that loads or stores a texel; see `routines.py`
_LEAST_SPEEDUP = 1.1  # in doubt, vectors have more to lose than to gain
_LEAST_MASKED_SPEEDUP = 2  # the estimate is for full vectors, and masked gathers and scatters take twice as long
_USUAL_BALANCE = 0.8  # the share of busy lanes at which vectors were measured to gain what is estimated
_MOST_SPEEDUP_FROM_BRANCHES = 2  # how often they are mispredicted is only a guess
_LEAST_VECTOR_BYTES = 16
_MOST_LANES = 256
_MOST_RAGGED_VECTORS = 4  # each lane waits for the slowest, and with no loads there is little latency to hide
# A processor tracks only a few dozen streams, or loads that may depend on a store. Past that it is far slower.
_MOST_SCATTERED_LANES = 16
_TRANSPOSED_ROWS = 4
# Code generation takes time that grows faster than the function does.
_INTERLEAVED_BUDGET = 1200
_LARGEST_WITH_TWO_VERSIONS = 4000


class Limits(NamedTuple):
    """The largest gang that the kernel's work-groups are likely to fill, and that its private memory allows."""

    width: int
    lanes: int
    rows: int
    total: int
    scattered: int = _MOST_SCATTERED_LANES  # for gathers and scatters of words; narrower ones go lane by lane
    lopsided: int = _MOST_LANES  # where every lane may have to wait for one


class Plan(NamedTuple):
    # One masked vector, which can run any work-items. None if every gang is full and there is nothing to guard.
    general: Version | None
    # Full, interleaved vectors, for gangs that pass its guards.
    fast: Version | None
    # If set, a vector that fails this version's guards runs one work-item at a time.
    worthwhile: Version | None = None
    # If set, so does one whose lanes would be busy in the probed loop for less than this share of their time.
    balance: tuple[Probe, float] | None = None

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
    is_large = sum(len(block.instructions) for block in function.blocks) > _LARGEST_WITH_TWO_VERSIONS
    probe = None if is_chosen or is_large else find_probe(general.shapes)
    gain = math.inf if is_chosen else _expected_gain(single, target, bool(probe))
    if gain < _LEAST_SPEEDUP:
        return OneByOne("gathers, scatters or idle lanes would make vectors slower", single)
    if is_large:
        return Plan(general, None)
    balance = (probe, _USUAL_BALANCE / gain) if probe else None
    count = options.interleave or min(_interleave(single, target, limits), max(1, limits.total // width))
    fast = _fast_version(version, single, limits, count, bool(options.interleave))
    fast = fast if is_chosen else _fill_vectors(fast)
    if not is_chosen and any(single.shapes.guards[each].test is Test.SAME_QUOTIENT for each in single.shapes.assumed):
        # `id / span` has a stride only if `span` is long, and in an FFT it is often not.
        worst = Version.of(single.gang, Shapes(function, item.shapes(False), width, "short divisors", region.hints))
        if speedup(worst, target) < _LEAST_MASKED_SPEEDUP:
            return Plan(general, fast, single, balance)
    return Plan(general, fast, None, balance)


def _expected_gain(single: Version, target: Target, is_balanced: bool) -> float:
    from_branches = speedup(single, target, is_balanced=True) if is_balanced else 0
    return max(speedup(single, target), min(from_branches, _MOST_SPEEDUP_FROM_BRANCHES))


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


def _fill_vectors(version: Version) -> Version:
    """The same gang in fewer, longer vectors, if it only streams bytes or shorts, which leave a register half empty."""
    gang, shapes = version.gang, version.shapes
    accesses = [each for each in shapes.function.instructions() if each.op in ("load", "store") or each.is_ordered]
    if shapes.divergent or any(each.is_ordered or not shapes[each.address].is_scalar for each in accesses):
        return version
    sizes = (each.accessed_type.size for each in accesses if shapes[each.address].stride)
    size = max(sizes, default=_LEAST_VECTOR_BYTES)
    factor = min(_LEAST_VECTOR_BYTES // (size * gang.width), gang.columns)
    if factor < 2:
        return version
    return version._replace(gang=gang._replace(width=gang.width * factor, columns=gang.columns // factor))


def _may_wait_for_another_item(function: Function, graph: Graph) -> bool:
    """A loop that spins on an atomic would never end in lockstep with the work-item that it waits for."""
    users = users_of(function)
    looping = {each for block in graph.innermost_loop for each in block.instructions}
    ordered = (each for each in looping if each.is_ordered)
    return any(each.op == "br" for each in reachable(ordered, lambda each: looping.intersection(users.get(each, ()))))


def _interleave(version: Version, target: Target, limits: Limits) -> int:
    """Enough vectors to hide latency and share the scalar work, while what loops carry still fits in registers."""
    shapes, loops = version.shapes, version.shapes.graph.loops
    blocks = likely_blocks(shapes.graph)
    carried = [carried_registers(loop, shapes) for loop in loops]
    count = target.vector_registers // 2 // max(1, *carried) if carried else _straight_vectors(shapes, target)
    count = min(max(count, 2), 8, int(_INTERLEAVED_BUDGET / max(code_size(version, target), 1)))
    count = min(count, _most_lanes(version, blocks, limits) // version.gang.width)
    if count * version.gang.width > limits.lopsided and may_be_lopsided(shapes):
        count = limits.lopsided // version.gang.width
    return 1 << max(count, 1).bit_length() - 1


def _straight_vectors(shapes: Shapes, target: Target) -> int:
    """For code with no loop. A vector of doubles takes two registers, and a polynomial keeps about four vectors."""
    has_doubles = any(each.type is F64 and not shapes[each].is_scalar for each in shapes.function.instructions())
    return min(4, target.vector_registers // (8 if has_doubles else 4))


def _most_lanes(version: Version, blocks: Sequence[Block], limits: Limits) -> int:
    shapes, looping = version.shapes, version.shapes.graph.innermost_loop
    hot = [each for block in blocks if block in looping or not looping for each in block.instructions]
    scattered = [each for each in hot if is_scattered(each, shapes)]
    weights = {each: weight_of(block, shapes.graph) for block in blocks for each in block.instructions}
    most = max(map(weights.__getitem__, scattered), default=0)
    walks = [walks_a_row(each) for each in scattered if weights[each] == most]
    if any(each.op != "load" for each in scattered) or (walks and all(walks)):
        return _MOST_SCATTERED_LANES if any(each.accessed_type.bits < 32 for each in scattered) else limits.scattered
    is_ragged = any(map(shapes.divergent_exits, shapes.graph.loops))
    has_loads = any(each.op == "load" for each in hot)
    return _MOST_RAGGED_VECTORS * version.gang.width if is_ragged and not has_loads else _MOST_LANES


def _rows_share_loads(shapes: Shapes) -> bool:
    loads = (each for block in shapes.graph.order for each in block.instructions if each.op == "load")
    return any(not shapes[load].by_row and not shapes[load].is_scalar for load in loads)
