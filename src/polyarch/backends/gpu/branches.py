"""Keep a sub-group's lanes together: take out short branches, and give each loop one place where they meet."""

from collections.abc import Sequence

from polyarch.ir.builder import Builder
from polyarch.ir.cfg import Graph
from polyarch.ir.model import Block, Function, Instruction, Value
from polyarch.ir.primitives import can_run_early, is_slow
from polyarch.ir.types import VOID

_MOST_SPECULATED = 10  # instructions, in both arms of a branch


def flatten_branches(function: Function) -> None:
    """Run both arms of a branch round a little arithmetic, as in `a < b || (a == b && i < j)`, and select."""
    graph = Graph(function)
    entries = {block: len(sources) for block, sources in graph.predecessors.items()}
    replacements: dict[Value, Value] = {}

    def is_arm(block: Block) -> bool:
        is_straight = entries[block] == 1 and len(block.successors) == 1 and not block.terminator.metadata
        return is_straight and all(can_run_early(each) and not is_slow(each) for each in block.instructions[:-1])

    # Inner branches come first, and may then be arms themselves.
    for head in reversed(graph.order):
        branch = head.terminator
        # One that is marked as rare, or that ends a loop with a hint, is left.
        if branch.op != "br" or len(set(branch.blocks)) != 2 or branch.metadata:
            continue
        ends = [each if is_arm(each) else head for each in branch.blocks]
        joins = {each if end is head else end.successors[0] for each, end in zip(branch.blocks, ends, strict=True)}
        speculated = [each for end in ends if end is not head for each in end.instructions[:-1]]
        if len(joins) > 1 or len(speculated) > _MOST_SPECULATED:
            continue
        (join,), builder = joins, Builder(function, head)
        head.instructions[-1:] = speculated
        for phi in join.phis:
            _replace_incoming(phi, ends, builder.select(*branch.operands, *map(phi.incoming, ends)), head)
        builder.jump(join)
        entries[join] -= 1
        if entries[join] == 1:
            replacements |= _absorb(head, join)
    function.blocks = Graph(function).order
    function.replace(replacements)


def _replace_incoming(phi: Instruction, sources: Sequence[Block], value: Value, source: Block) -> None:
    kept = [pair for pair in zip(phi.operands, phi.blocks, strict=True) if pair[1] not in sources]
    phi.operands, phi.blocks = [each for each, _ in kept], [each for _, each in kept]
    phi.add_incoming(value, source)


def _absorb(block: Block, following: Block) -> dict[Value, Value]:
    """Append the block that only this one leads to. Gives the values of its phis."""
    block.instructions[-1:] = following.instructions[len(following.phis) :]
    for phi in (phi for successor in block.successors for phi in successor.phis):
        phi.blocks = [block if each is following else each for each in phi.blocks]
    return {phi: phi.operands[0] for phi in following.phis}


def join_latches(function: Function) -> None:
    """LLVM makes a nest of a loop with `continue`s, in which lanes that take different ones never meet again."""
    graph = Graph(function)
    for loop in graph.loops:
        header = loop.header
        if len(latches := [each for each in graph.predecessors[header] if each in loop.blocks]) == 1:
            continue
        builder = Builder(function)
        for phi in header.phis:
            carried = builder.emit("phi", phi.type)
            for value, source in zip(phi.operands, phi.blocks, strict=True):
                if source in latches:
                    carried.add_incoming(value, source)
            _replace_incoming(phi, latches, carried, builder.block)
        builder.call("llvm.sideeffect", VOID)  # makes no code, and stops LLVM from bypassing the block
        builder.jump(header)
        for branch in (each.terminator for each in latches):
            branch.blocks = [builder.block if each is header else each for each in branch.blocks]
            if hint := (branch.metadata or {}).get("llvm.loop"):
                builder.block.terminator.metadata = {"llvm.loop": hint}
