"""CPUs: one call runs a range of work-groups, with work-items side by side in vector lanes.

A kernel is made scalar, then split at its barriers into regions. Each region becomes loops over the work-group,
whose body runs a gang of work-items in lockstep. Work-items between two barriers have no defined order, so this
needs no alias analysis.
"""

from collections.abc import Sequence
from functools import partial

from polyarch.backends.contract import SIMPLIFY, Backend, Generated
from polyarch.backends.cpu.entry import Built, build_entry
from polyarch.backends.cpu.exact import add_exact_entries
from polyarch.backends.cpu.halves import half_routines
from polyarch.backends.cpu.instructions import lower_estimates, settle_multiply_adds, use_instructions
from polyarch.backends.cpu.routines import calls_routines, choose_routines, define_routines
from polyarch.backends.cpu.unrolling import unroll_for_vectors
from polyarch.fatbinary.signature import Signature
from polyarch.ir.builder import Builder
from polyarch.ir.llvm import Machine, run_passes
from polyarch.ir.model import Function, Instruction, Module
from polyarch.ir.passes import rewrite
from polyarch.ir.primitives import LINEAR_ID
from polyarch.ir.types import LOCAL
from polyarch.targets.options import Options
from polyarch.targets.table import Target

_OPTIMIZE = (*SIMPLIFY, "loop_rotate", "loop_unroll", *SIMPLIFY, "new_gvn", *SIMPLIFY[1:])
# The vectoriser relies on this form: two-way branches, and loops whose values leave through phis.
_NORMALIZE = ("lower_switch", "loop_simplify", "lcssa")
_LARGEST_FULLY_OPTIMIZED = 6000  # instructions
_LONGEST_BLOCK = 200


def passes(options: Options) -> Sequence[str]:
    if options.check:
        return ()
    return (*(_OPTIMIZE if options.optimization else SIMPLIFY), *_NORMALIZE)


def before_inlining(module: Module, target: Target, options: Options) -> None:
    settle_multiply_adds(module, target)
    if not options.check:
        use_instructions(module, target)
        choose_routines(module)


def generate(module: Module, kernels: Sequence[Signature], target: Target, options: Options) -> Generated:
    routines = half_routines(module)
    if options.check:
        from polyarch.backends.cpu.checker import instrument, support

        kernels = [instrument.add_checks(module.functions[kernel.symbol], kernel) for kernel in kernels]
        module = run_passes(module, (*SIMPLIFY, *_NORMALIZE))
        routines += support.routines()
        options = options._replace(vector_width=1, interleave=0, optimization=min(options.optimization, 1))
    elif options.optimization > 1:
        exact = add_exact_entries(module, kernels, target, options, _NORMALIZE)
        kernels = exact if options.only else [*kernels, *exact]
        unroll_for_vectors(module, [kernel.symbol for kernel in kernels], _NORMALIZE)
    entries = [
        build_entry(module.functions[kernel.symbol], kernel, target, options.for_kernel(kernel.name))
        for kernel in kernels
    ]
    # Any other second entry gains too seldom to be worth building before the kernel has run.
    entries = [each for each in entries if options.only or not each.signature.exact_group or each.has_whole_gang]
    remarks = _remarks(entries, target) if options.remarks else ""
    constants = [variable for variable in module.globals.values() if variable.type.space != LOCAL]
    machine = Machine(target.triple, target.processor, optimization=min(options.optimization, 2))
    functions = [function for entry in entries for function in entry.functions]
    for function in functions:
        lower_estimates(function)
        if not options.optimization:
            _split_long_blocks(function)
    quick = {each.name for each in functions if options.optimization == 1 or _size(each) > _LARGEST_FULLY_OPTIMIZED}
    quick -= {each.signature.symbol for each in entries if each.has_whole_gang}  # most of such code folds away
    quick |= {each.name for each in functions if calls_routines(each)}
    shared = define_routines(functions, target, passes(options))
    finished = Module([*functions, *routines, *shared.functions.values()], [*constants, *shared.globals.values()])
    optimize = partial(machine.optimize_functions, finished, {*quick, *shared.functions})
    with optimize() as optimized:
        code = machine.object_code(optimized)
    return Generated(code, [entry.signature for entry in entries], lambda: machine.listings(optimize()), remarks)


def _remarks(entries: Sequence[Built], target: Target) -> str:
    from polyarch.backends.cpu.remarks import describe

    return "\n".join(describe(each.signature, target, each.plans) for each in entries if not each.signature.strided)


def _split_long_blocks(function: Function) -> None:
    """Even with no optimising, code generation takes time that grows with the square of a block's length."""

    def lower(builder: Builder, instruction: Instruction) -> None:
        if len(builder.block.instructions) >= _LONGEST_BLOCK and instruction.op not in ("phi", "alloca"):
            builder.continue_in(builder.new_block())

    rewrite(function, lower)


def _size(function: Function) -> int:
    return sum(len(block.instructions) for block in function.blocks)


BACKEND = Backend(passes, generate, [LINEAR_ID], before_inlining)
