"""NVIDIA GPUs: lower the primitives to NVVM's intrinsics, let LLVM write PTX, and let nvJitLink make the cubin."""

from collections.abc import Sequence
from functools import partial

from polyarch.backends.contract import SIMPLIFY, Backend, Generated
from polyarch.backends.gpu.branches import flatten_branches, join_latches
from polyarch.backends.gpu.spaces import move_constants_to_global_memory, use_flat_pointers
from polyarch.backends.gpu.striding import loads_global_memory
from polyarch.backends.gpu.unrolling import unroll_inner_loops
from polyarch.backends.gpu.variants import add_variants
from polyarch.backends.nvidia import cubin
from polyarch.backends.nvidia.kernel import INSTRUCTIONS, NvidiaKernel
from polyarch.fatbinary.signature import Signature
from polyarch.ir.cfg import Graph
from polyarch.ir.llvm import Machine
from polyarch.ir.model import Function, Module
from polyarch.targets.options import Options
from polyarch.targets.table import Target

_REGISTERS_FOR_ANY_GROUP = 64
_LARGEST_WITH_A_LIMIT = 250  # operations


def passes(options: Options) -> Sequence[str]:
    # A load that is written twice would keep its branch.
    return (*SIMPLIFY, "new_gvn", "simplify_cfg") if options.optimization else SIMPLIFY


def generate(module: Module, kernels: Sequence[Signature], target: Target, options: Options) -> Generated:
    kernels = add_variants(module, kernels, options, SIMPLIFY, is_final=True)
    for kernel in kernels:
        function, own = module.functions[kernel.symbol], options.for_kernel(kernel.name)
        if options.optimization:
            flatten_branches(function)
            join_latches(function)
        if own.max_registers != options.max_registers:
            function.attributes += f' "nvvm.maxnreg"="{own.max_registers}"'
        elif not (own.max_registers or kernel.merge) and options.optimization > 1 and _is_small_and_streams(function):
            function.attributes += f' "nvvm.maxnreg"="{_REGISTERS_FOR_ANY_GROUP}"'
        if own.unroll or options.optimization > 1:
            unroll_inner_loops(function, own.unroll)
    lowered = [NvidiaKernel(module, kernel, target).lower() for kernel in kernels]
    move_constants_to_global_memory(module)
    use_flat_pointers(module)
    machine = Machine(target.triple, target.name, optimization=options.optimization)
    optimize = partial(machine.optimize, module, unroll=True)
    with optimize() as optimized:
        ptx = cubin.drop_unused_results(cubin.mask_narrow_stores(machine.assembly(optimized)))
    code, log = cubin.assemble(ptx, target, options)
    return Generated(code, lowered, lambda: {"ll": machine.listings(optimize())["ll"], "ptx": ptx}, log)


def _is_small_and_streams(function: Function) -> bool:
    """With no limit the assembler aims at 32 registers, which hold too few of a loop's loads."""
    size = sum(max(1, each.type.count) for each in function.instructions())
    return size <= _LARGEST_WITH_A_LIMIT and any(map(loads_global_memory, Graph(function).innermost_loop))


BACKEND = Backend(passes, generate, INSTRUCTIONS, resources=cubin.resources, disassemble=cubin.disassemble)
