"""SPIR-V for OpenCL and Level Zero, written from our IR.

LLVM's own SPIR-V back end drops atomic orderings silently, and ends the process on odd integer widths. The driver
that takes the module optimises it, so the passes here only simplify.
"""

from collections.abc import Sequence

from polyarch.backends.contract import SIMPLIFY, Backend, Generated
from polyarch.backends.gpu.spaces import move_constants_to_global_memory
from polyarch.backends.gpu.variants import add_variants
from polyarch.backends.spirv.assembler import Assembler
from polyarch.backends.spirv.barriers import unify_barriers
from polyarch.backends.spirv.integers import legalize_integers
from polyarch.backends.spirv.kernel import SpirvKernel
from polyarch.backends.spirv.operations import expand_operations
from polyarch.backends.spirv.variables import Variables
from polyarch.backends.spirv.writer import write_kernel
from polyarch.fatbinary.image import DeviceImage
from polyarch.fatbinary.signature import Signature
from polyarch.ir.model import Module
from polyarch.ir.primitives import library_name
from polyarch.ir.scalarize import scalarize
from polyarch.targets.options import Options
from polyarch.targets.table import Target
from polyarch.targets.tools import SPIRV_DIS

# OpenCL.std holds these to the library's error limits, and a GPU has hardware for them.
_MATH = ("exp", "exp2", "exp10", "log", "log2", "log10", "sin", "cos", "tan", "rsqrt", "pow")
INSTRUCTIONS = frozenset(library_name(name, ["float32"] * (2 if name == "pow" else 1)) for name in _MATH)


def passes(options: Options) -> Sequence[str]:
    return (*SIMPLIFY, "lower_switch")


def generate(module: Module, kernels: Sequence[Signature], target: Target, options: Options) -> Generated:
    kernels = add_variants(module, kernels, options, passes(options), is_final=False)
    move_constants_to_global_memory(module)
    assembler, lowered = Assembler(), []
    variables = Variables(assembler, module)
    for kernel in kernels:
        function = module.functions[kernel.symbol]
        scalarize(function)
        if kernel.language != "python":  # which refuses a barrier that only some work-items may reach
            unify_barriers(module, function)
        lowered.append(SpirvKernel(module, kernel, target).lower())
        expand_operations(function)
        legalize_integers(function)
        write_kernel(assembler, variables, function, lowered[-1].sub_group_size)
    return Generated(assembler.assemble(), lowered, dict)


def disassemble(image: DeviceImage) -> str:
    return SPIRV_DIS.read(image.code, "showing SPIR-V")


BACKEND = Backend(passes, generate, INSTRUCTIONS, disassemble=disassemble)
