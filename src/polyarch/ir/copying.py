"""Copy a module, a function or some blocks, so that passes may change one and leave the other."""

from collections.abc import Sequence
from copy import copy

from polyarch.ir.model import Block, Function, Module, Value


def copy_module(module: Module) -> Module:
    copies = list(map(copy, module.globals.values()))
    variables: dict[Value, Value] = dict(zip(module.globals.values(), copies, strict=True))
    return Module([copy_function(function, variables) for function in module.functions.values()], copies)


def copy_function(function: Function, variables: dict[Value, Value]) -> Function:
    result = copy(function)
    result.arguments = list(map(copy, function.arguments))
    values: dict[Value, Value] = dict(zip(function.arguments, result.arguments, strict=True))
    values |= {each: variables.get(each, each) for each in function.globals()}
    result.blocks = list(copy_blocks(function.blocks, values).values())
    return result


def copy_blocks(blocks: Sequence[Block], values: dict[Value, Value]) -> dict[Block, Block]:
    """Gives each block's copy. What is in `values` is replaced, and the other instructions' copies join it."""
    twins = {block: Block() for block in blocks}
    for block, twin in twins.items():
        fresh = {each: each.clone(each.operands) for each in block.instructions if each not in values}
        twin.instructions = list(fresh.values())
        values.update(fresh.items())
    for twin in twins.values():
        for instruction in twin.instructions:
            instruction.operands = [values.get(each, each) for each in instruction.operands]
            instruction.blocks = [twins.get(each, each) for each in instruction.blocks]
    return twins
