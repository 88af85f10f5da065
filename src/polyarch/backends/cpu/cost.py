"""Guess what a region costs in vectors, and one work-item at a time."""

import math
import re
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from polyarch.backends.cpu.atomics import updates_one_element
from polyarch.backends.cpu.bundles import CHUNK_BYTES, Bundle, element_step, find_bundles, is_scattered
from polyarch.backends.cpu.flat import find_flat_bundles, piece_length
from polyarch.backends.cpu.integers import divides_in_doubles
from polyarch.backends.cpu.lanes import Gang
from polyarch.backends.cpu.shapes import Shapes
from polyarch.backends.cpu.tables import find_table
from polyarch.ir.addresses import linear_address
from polyarch.ir.cfg import Graph, Loop, reachable
from polyarch.ir.model import ATOMIC_OPS, DIVISIONS, Block, Instruction, Value
from polyarch.ir.passes import counter_steps, users_of
from polyarch.ir.primitives import is_pure, is_slow
from polyarch.ir.types import LOCAL, PRIVATE
from polyarch.targets.table import Target

_RARE = 100  # a branch that is taken less than once in so many times does not count
_TRIPS = 8  # a guess for every loop
_IDLE_LANES = 2  # the slowdown from lanes that have left a loop before the rest
_MISPREDICTION = 16  # in instructions, for each run of a branch that often goes either way
_EQUALITIES = ("eq", "ne", "oeq", "one", "ueq", "une")
_GATHER_SIZE = 4  # with its offsets and its mask


class Version(NamedTuple):
    gang: Gang
    shapes: Shapes
    bundles: Mapping[Instruction, Bundle]

    @classmethod
    def of(cls, gang: Gang, shapes: Shapes, is_full: bool = False) -> "Version":
        flat = find_flat_bundles(shapes) if is_full else {}
        return cls(gang, shapes, find_bundles(shapes, flat) | flat)


def scattered_weight(shapes: Shapes) -> int:
    """A guess at how often a work-item makes an access that is a gather or a scatter."""
    return sum(
        weight_of(block, shapes.graph) * is_scattered(each, shapes)
        for block in likely_blocks(shapes.graph)
        for each in block.instructions
    )


def weight_of(block: Block, graph: Graph) -> int:
    loop = graph.innermost_loop.get(block)
    return int(_TRIPS ** min(loop.depth, 8)) if loop else 1


def speedup(version: Version, target: Target, is_balanced: bool = False) -> float:
    """A guess at how much faster vectors are than single work-items. `is_balanced` if lopsided gangs are kept out."""
    shapes, width = version.shapes, version.gang.width
    scalar = vector = 0.0
    awaited = _loop_inputs(shapes.graph)
    # With no mask registers, or with lopsided lanes, vectors can lose more than a mispredicted branch does.
    has_toss_ups = is_balanced or (target.has_mask_registers and not may_be_lopsided(shapes))
    toss_ups = _toss_ups(shapes, is_balanced) if has_toss_ups else ()
    for block in likely_blocks(shapes.graph):
        loop = shapes.graph.innermost_loop.get(block)
        weight = weight_of(block, shapes.graph)
        is_ragged = bool(loop and shapes.divergent_exits(loop))
        for instruction in block.instructions:
            cost = _scalar_cost(instruction)
            vector += weight * (_IDLE_LANES if is_ragged else 1) * _vector_cost(instruction, cost, version, target)
            scalar += weight * (cost + (_miss_cost(instruction, shapes, awaited) if loop else 0))
        scalar += weight * _MISPREDICTION * (block.terminator in toss_ups)
    return scalar * width / vector


def code_size(version: Version, target: Target) -> float:
    """In instructions, for one vector."""
    return sum(
        min(_vector_cost(each, 1, version, target), _GATHER_SIZE if _is_one_instruction(each, target) else math.inf)
        for block in likely_blocks(version.shapes.graph)
        for each in block.instructions
        if not version.shapes[each].is_scalar
    )


def _toss_ups(shapes: Shapes, in_any_memory: bool) -> set[Instruction]:
    """Branches on the order of what their loop has just read. Equality mostly goes one way."""
    homes = {each: loop for block, loop in shapes.graph.innermost_loop.items() for each in block.instructions}
    users = users_of(shapes.function)

    def results(value: Instruction) -> list[Instruction]:
        own = (each for each in users.get(value, ()) if homes.get(each) is homes[value])
        return [each for each in own if is_pure(each) or each.op == "br"]

    def decided_by(loads: Iterable[Instruction]) -> set[Instruction]:
        made = reachable(loads, results)
        orderings = (each for each in made if each.op in ("icmp", "fcmp") and each.name not in _EQUALITIES)
        branches = (each for each in reachable(orderings, results) if each.op == "br")
        return {each for each in branches if len(_likely_targets(each)) > 1}

    loads = [each for each in homes if each.op == "load" and not shapes[each].is_scalar]
    loads = loads if in_any_memory else list(filter(_is_in_scratch, loads))
    # The end of a scan is mispredicted once, however long the scan is.
    staying = {each for each in decided_by(loads) if homes[each].blocks.issuperset(each.blocks)}
    return staying | decided_by(each for each in loads if not _follows_a_counter(each))


def may_be_lopsided(shapes: Shapes) -> bool:
    """Whether the caller's data end a loop, as in a graph's rows, so that one lane may run far longer than the rest."""
    loops = shapes.graph.innermost_loop.items()
    exits = (block.terminator for block, loop in loops if not loop.blocks.issuperset(block.successors))
    deciding = reachable(exits, lambda each: [] if each.op == "load" else _instructions(each.operands))
    return any(each.op == "load" and not _is_in_scratch(each) and not shapes[each].is_scalar for each in deciding)


def _instructions(values: Iterable[Value]) -> list[Instruction]:
    return [each for each in values if isinstance(each, Instruction)]


def _is_in_scratch(access: Instruction) -> bool:
    return access.address.type.space in (LOCAL, PRIVATE)


def likely_blocks(graph: Graph) -> list[Block]:
    likely = {graph.order[0]}
    for block in graph.order:
        if block in likely:
            likely.update(_likely_targets(block.terminator))
    return [block for block in graph.order if block in likely]


def _likely_targets(branch: Instruction) -> list[Block]:
    weights = [int(each) for each in re.findall(r"i32 (\d+)", (branch.metadata or {}).get("prof", ""))]
    shares = zip(branch.blocks, weights or [1] * len(branch.blocks), strict=True)
    return [target for target, weight in shares if weight * _RARE >= sum(weights)]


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
            is_dear = sharers == 1 and (instruction.op == "store" or walks_a_row(instruction))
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
    return _is_in_scratch(access) and access.accessed_type.bits == 32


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
    if access not in awaited or not is_scattered(access, shapes) or walks_a_row(access):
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


def walks_a_row(load: Instruction) -> bool:
    """Whether each work-item reads on through memory of its own, one element at a time."""
    terms = linear_address(load.address).terms
    return any(counter_steps(value) and 0 < factor <= CHUNK_BYTES for value, _, factor in terms)


def _follows_a_counter(load: Instruction) -> bool:
    return any(counter_steps(value) for value, _, _ in linear_address(load.address).terms)
