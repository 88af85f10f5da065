"""AMD GPUs: lower the primitives to AMDGCN's intrinsics, let LLVM make an object, and let lld link the code object."""

import math
from collections.abc import Sequence
from functools import partial

from polyarch.backends.contract import SIMPLIFY, Backend, Generated, Resources
from polyarch.backends.elf import open_elf
from polyarch.backends.gpu.kernel import GpuKernel
from polyarch.backends.gpu.spaces import move_constants_to_global_memory, use_flat_pointers
from polyarch.fatbinary.image import DeviceImage
from polyarch.fatbinary.signature import Signature, Slot
from polyarch.ir import types
from polyarch.ir.builder import Builder
from polyarch.ir.llvm import Machine
from polyarch.ir.model import Argument, Block, Function, Instruction, Module, Value, constant
from polyarch.ir.passes import rewrite
from polyarch.ir.primitives import FUSED, is_call, library_name
from polyarch.ir.types import I16, I32, I64, PTR, VOID
from polyarch.targets.options import Options
from polyarch.targets.table import Target
from polyarch.targets.tools import ZIG, folder_with

# LLVM makes each from the hardware's instruction, and scales denormals around it. They are within OpenCL's limits.
_INSTRUCTIONS = {library_name(name, ["float32"]): f"llvm.{name}" for name in ("exp", "exp2", "log", "log2", "log10")}
_INSTRUCTIONS |= FUSED

_READ_ONLY, _SCRATCH = types.pointer(4), types.pointer(5)
_SCOPES = {"subgroup": 'syncscope("wavefront")', "workgroup": 'syncscope("workgroup")', "device": 'syncscope("agent")'}
_GROUP_SIZE = "poly.amd.group_size"  # stands for the load below, until address spaces are AMD's
_GROUP_SIZE_OFFSET = 4  # of three 16-bit extents, in HSA's dispatch packet


def generate(module: Module, kernels: Sequence[Signature], target: Target, options: Options) -> Generated:
    lowered = [_AmdKernel(module, kernel, target).lower() for kernel in kernels]
    move_constants_to_global_memory(module)
    use_flat_pointers(module)
    for function in module.functions.values():
        _use_own_spaces(function)
        function.attributes += f' "amdgpu-num-vgpr"="{options.max_registers}"' if options.max_registers else ""
    for variable in module.globals.values():
        # LLVM 22 turns an internal table of addresses into offsets, and ends the process if they are not flat.
        variable.is_internal &= "@" not in variable.initializer
    machine = Machine(target.triple, target.name, optimization=options.optimization)
    optimize = partial(machine.optimize, module, unroll=True)
    with optimize() as optimized, folder_with("kernels.o", machine.object_code(optimized)) as folder:
        arguments = ["ld.lld", "-shared", "--no-undefined", *options.device, "kernels.o", "-o", "kernels.hsaco"]
        log = ZIG.run(f"building for {target.name}", arguments, folder).strip()
        code = (folder / "kernels.hsaco").read_bytes()
    return Generated(code, lowered, lambda: machine.listings(optimize()), log)


class _AmdKernel(GpuKernel):
    def place_local_variables(self) -> None:
        # LLVM pads them as it likes, and ends the process if they then overflow.
        if self.loose_local_bytes() > self.target.local_memory:
            self.pack_local_variables(self.static_memory)

    def receive_record(self, argument: Argument, slot: Slot) -> None:
        argument.attributes = f"byref([{slot.size} x i8]) align {slot.align}"

    def finish(self) -> None:
        largest = math.prod(self.signature.required_group_size or [self.target.max_group_size])
        self.function.convention = "amdgpu_kernel"
        # No kernel reads the arguments that HIP's runtime appends, so a launch needs the argument block alone.
        self.function.attributes += f' "amdgpu-flat-work-group-size"="1,{largest}" "amdgpu-implicitarg-num-bytes"="0"'

    def register(self, builder: Builder, query: str, axis: int) -> Value:
        if query == "local_size":
            return builder.call(_GROUP_SIZE, I16, constant(I32, axis))
        return builder.call(f"llvm.amdgcn.{'workitem' if query == 'local_id' else 'workgroup'}.id.{'xyz'[axis]}", I32)

    def barrier(self, builder: Builder) -> Value:
        return _between_fences(builder, "llvm.amdgcn.s.barrier", "workgroup")

    def sub_group_barrier(self, builder: Builder, call: Instruction) -> Value:
        return _between_fences(builder, "llvm.amdgcn.wave.barrier", "subgroup")

    def shuffle(self, builder: Builder, call: Instruction) -> Value:
        value, lane = call.operands
        return builder.call("llvm.amdgcn.ds.bpermute", I32, builder.mul(lane, I32.size), value)

    def ballot(self, builder: Builder, call: Instruction) -> Value:
        mask = types.integer(self.signature.sub_group_size)
        return builder.resize(builder.call("llvm.amdgcn.ballot", mask, *call.operands), I64)

    def atomic(self, builder: Builder, instruction: Instruction, scope: str, ordering: str) -> Value | None:
        instruction.ordering = f"{_SCOPES.get(scope, '')} {ordering}"  # LLVM's default is the whole system
        return None

    def select_instruction(self, builder: Builder, instruction: Instruction) -> Value | None:
        if instruction.op == "call":
            instruction.name = _INSTRUCTIONS.get(instruction.name, instruction.name)
        return None


def _between_fences(builder: Builder, barrier: str, scope: str) -> Value:
    """AMD's barriers only wait."""
    builder.emit("fence", VOID).ordering = f"{_SCOPES[scope]} release"
    result = builder.call(barrier, VOID)
    builder.emit("fence", VOID).ordering = f"{_SCOPES[scope]} acquire"
    return result


def _use_own_spaces(function: Function) -> None:
    """Add the pointers into spaces that spir64 lacks, or whose numbers it gives another meaning."""
    prologue = Builder(function, Block())
    records = [argument for argument in function.arguments if "byref" in argument.attributes]
    for argument in records:
        argument.type = _READ_ONLY
    function.replace({argument: prologue.cast("addrspacecast", argument, PTR) for argument in records})

    def lower(builder: Builder, instruction: Instruction) -> Value | None:
        if instruction.op == "alloca":
            return builder.cast("addrspacecast", builder.append(instruction.clone([], _SCRATCH)), PTR)
        if not is_call(instruction, _GROUP_SIZE):
            return None
        extents = builder.offset(builder.call("llvm.amdgcn.dispatch.ptr", _READ_ONLY), _GROUP_SIZE_OFFSET)
        extent = builder.load(I16, builder.offset(extents, builder.resize(instruction.operands[0], I64), I16.size))
        extent.metadata = {"invariant.load": ""}
        return extent

    rewrite(function, lower)
    function.blocks[0].instructions[:0] = prologue.block.instructions


def resources(image: DeviceImage) -> dict[str, Resources]:
    import msgpack

    with open_elf(image) as elf:
        notes = elf.get_section_by_name(".note").iter_notes()
        metadata = next(msgpack.unpackb(note["n_descdata"]) for note in notes if note["n_name"] == "AMDGPU")
    fields = (".vgpr_count", ".group_segment_fixed_size", ".private_segment_fixed_size")
    return {kernel[".name"]: Resources(*(kernel[field] for field in fields)) for kernel in metadata["amdhsa.kernels"]}


BACKEND = Backend(lambda options: SIMPLIFY, generate, _INSTRUCTIONS, resources=resources)
