"""A second entry for a kernel, built on promises that the runtime tests at each launch."""

from collections.abc import Sequence

from polyarch.backends.gpu.merging import merge_items
from polyarch.backends.gpu.unrolling import with_arrays_in_registers
from polyarch.fatbinary.signature import APART_ALIGNMENT, Signature, slots
from polyarch.ir.addresses import linear_address, root_of
from polyarch.ir.cfg import Graph
from polyarch.ir.copying import copy_function
from polyarch.ir.llvm import run_passes_on
from polyarch.ir.model import Argument, Function, Module
from polyarch.ir.primitives import BARRIER, SUB_GROUP_BARRIER
from polyarch.ir.types import CONSTANT, GLOBAL
from polyarch.targets.options import Options


def add_variants(
    module: Module, kernels: Sequence[Signature], options: Options, passes: Sequence[str], is_final: bool
) -> list[Signature]:
    """Unless the code `is_final`, a driver compiles it again for each launch's needs, and only merging is done here."""
    variants = []
    for kernel in (each for each in kernels if not each.strided):
        function, merge = module.functions[kernel.symbol], options.for_kernel(kernel.name).merge
        merge = (*merge, 1)[:2] if max(merge, default=1) > 1 else ()
        is_optimized = is_final and options.optimization > 1
        # It may need too many registers for a large group, and then the plain entry serves.
        unrolled = with_arrays_in_registers(module, kernel.symbol) if is_optimized else None
        apart = is_optimized and bool(unrolled or _gains_from_apart(function, kernel))
        group = _exact_group(kernel, merge) if is_final else ()
        variant = kernel._replace(symbol=f"{kernel.symbol}__fast", merge=merge, apart=apart, exact_group=group)
        if variant.is_second_entry:
            variants.append(variant)
            module.functions[variant.symbol] = function = unrolled or copy_function(function, {})
            function.name = variant.symbol
            if apart:
                _assume_apart(function, kernel)
            if merge:
                merge_items(function, kernel, merge)
    if merged := [variant.symbol for variant in variants if variant.merge]:
        run_passes_on(module, merged, passes)
    return [*kernels, *variants]


def _exact_group(kernel: Signature, merge: Sequence[int]) -> tuple[int, ...]:
    """Loops over a group of a known size unroll, and merged work-items' tests of their ids fold."""
    group = kernel.default_group_size
    is_whole = not any(extent % count for extent, count in zip(group, merge, strict=False))
    return group if kernel.uses_groups and is_whole else ()


def _arrays(function: Function, kernel: Signature) -> dict[Argument, bool]:
    """Each array argument, and whether it is written."""
    pairs = zip(function.arguments, slots(kernel._replace(hidden=())), strict=True)
    return {
        argument: slot.parameter.written
        for argument, slot in pairs
        if slot.parameter and slot.parameter.kind in ("pointer", "array") and argument.type.space in (GLOBAL, CONSTANT)
    }


def _assume_apart(function: Function, kernel: Signature) -> None:
    """`noalias` would let LLVM move a load of a written array past another work-item's store to it."""
    synchronises = not {BARRIER, SUB_GROUP_BARRIER}.isdisjoint(function.callees()) or any(
        each.is_ordered for each in function.instructions()
    )
    for argument, is_written in _arrays(function, kernel).items():
        promise = "noalias readonly" if not is_written else "" if synchronises else "noalias"
        argument.attributes = f"{promise} align {APART_ALIGNMENT}"


def _gains_from_apart(function: Function, kernel: Signature) -> bool:
    """Whether a load could move past a store, or neighbouring accesses could become one."""
    arrays, graph, has_stored = _arrays(function, kernel), Graph(function), False
    storing = {
        block
        for block in graph.order
        if any(each.op == "store" and root_of(each.address) in arrays for each in block.instructions)
    }
    in_storing_loop = {block for loop in graph.loops if loop.blocks & storing for block in loop.blocks}
    for block in graph.order:
        bases = set()
        for access in (each for each in block.instructions if each.op in ("load", "store")):
            if root_of(access.address) not in arrays:
                continue
            if access.op == "load" and (has_stored or block in in_storing_loop):
                return True
            has_stored |= access.op == "store"
            terms = linear_address(access.address).terms
            is_aligned = all(
                value in arrays or factor % (2 * access.accessed_type.size) == 0 for value, _, factor in terms
            )
            if is_aligned and access.align < APART_ALIGNMENT and (access.op, terms) in bases:
                return True
            bases.add((access.op, terms))
    return False
