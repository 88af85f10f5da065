"""Small passes that several stages share."""

from collections.abc import Callable

from polyarch.fatbinary.signature import align_up
from polyarch.ir.builder import Builder
from polyarch.ir.cfg import Graph, Loop
from polyarch.ir.model import Block, Function, Global, Instruction, Value, undefined
from polyarch.ir.primitives import is_pure
from polyarch.ir.types import LOCAL


def rewrite(function: Function, lower: Callable[[Builder, Instruction], Value | None]) -> None:
    """Replace instructions with what `lower` builds and returns. None keeps one, after anything built.

    `lower` may add blocks. It sees definitions before their uses, except in phis, with operands already replaced.
    """
    replacements: dict[Value, Value] = {}
    ends: dict[Block, Block] = {}
    function.blocks = Graph(function).order
    for block in list(function.blocks):
        builder = Builder(function, block)
        instructions, block.instructions = block.instructions, []
        for instruction in instructions:
            builder.location = instruction.location
            instruction.operands = [replacements.get(operand, operand) for operand in instruction.operands]
            result = lower(builder, instruction)
            if result is None:
                builder.append(instruction)
            else:
                replacements[instruction] = result
        ends[block] = builder.block
    for block in ends:
        for phi in block.phis:
            reached = [
                (value, ends[source]) for value, source in zip(phi.operands, phi.blocks, strict=True) if source in ends
            ]
            phi.operands, phi.blocks = [value for value, _ in reached], [source for _, source in reached]
    function.replace(replacements)


def remove_dead_code(function: Function) -> None:
    def is_removable(instruction: Instruction) -> bool:
        reads = instruction.op == "load" and not instruction.is_ordered
        return reads or instruction.op in ("phi", "alloca") or is_pure(instruction)

    stack = [instruction for instruction in function.instructions() if not is_removable(instruction)]
    live = set(stack)
    while stack:
        for operand in stack.pop().operands:
            if isinstance(operand, Instruction) and operand not in live:
                live.add(operand)
                stack.append(operand)
    for block in function.blocks:
        block.instructions = [instruction for instruction in block.instructions if instruction in live]


def users_of(function: Function) -> dict[Value, list[Instruction]]:
    users: dict[Value, list[Instruction]] = {}
    for instruction in function.instructions():
        for operand in instruction.operands:
            users.setdefault(operand, []).append(instruction)
    return users


def counter_steps(value: Value) -> list[Instruction]:
    """The additions that take a loop's counter to its next value. Empty for anything but a counter."""
    incoming = value.operands if isinstance(value, Instruction) and value.op == "phi" else ()
    additions = (each for each in incoming if isinstance(each, Instruction) and each.op in ("add", "gep"))
    return [each for each in additions if value in each.operands]


def restore_dominance(function: Function) -> None:
    """Carry a value through a variable wherever a path can skip its definition and reach a use.

    The value is undefined on such a path, so it does not stay live around loops. Phis must be in order already.
    """
    graph = Graph(function)
    function.blocks = graph.order
    home: dict[Value, Block] = {each: block for block in graph.order for each in block.instructions}
    stray: dict[Value, Block] = {}
    for block in graph.order:
        for instruction in block.instructions[len(block.phis) :]:
            for operand in instruction.operands:
                if operand in home and home[operand] is not block and not graph.dominates(home[operand], block):
                    stray[operand] = graph.common_dominator(stray.get(operand, home[operand]), block)
    resets: dict[Block, list[Value]] = {}
    for value, block in stray.items():
        resets.setdefault(block, []).append(value)
    addresses = {
        value: Builder(function, graph.order[0]).allocate(value.type.size, value.type.align) for value in stray
    }
    for block in graph.order:
        builder = Builder(function, block)
        instructions, block.instructions = block.instructions, []
        for instruction in instructions:
            for index, operand in enumerate(instruction.operands):
                if operand in stray and instruction.op != "phi" and not graph.dominates(home[operand], block):
                    instruction.operands[index] = builder.load(operand.type, addresses[operand])
            for value in resets.get(block, ()) if instruction is instructions[-1] else ():
                builder.store(undefined(value.type), addresses[value])
            builder.append(instruction)
            if instruction in stray:
                builder.store(instruction, addresses[instruction])


def hint_loop(graph: Graph, loop: Loop, hint: str) -> None:
    """Give LLVM's unroller a hint, unless the loop's author has."""
    branch = graph.predecessors[loop.header][-1].terminator
    branch.metadata = {"llvm.loop": f"!{{!{hint}}}"} | dict(branch.metadata or {})


def local_layout(function: Function) -> tuple[dict[Global, int], int]:
    """The offset of each local variable that a kernel uses, and their total size."""
    offsets, end = {}, 0
    for variable in function.globals():
        if variable.type.space == LOCAL:
            offsets[variable] = align_up(end, variable.align)
            end = offsets[variable] + variable.content.size
    return offsets, end
