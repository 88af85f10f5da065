"""The primitives as NVVM's intrinsics."""

import math

from polyarch.backends.checks import Vote
from polyarch.backends.gpu.kernel import GpuKernel
from polyarch.backends.nvidia.lanes import VOTE, add_lane_masks
from polyarch.fatbinary.signature import MAX_ALIGNMENT, Slot, align_up
from polyarch.ir.builder import Builder
from polyarch.ir.model import Argument, Constant, Instruction, Value, constant
from polyarch.ir.primitives import FUSED, library_name
from polyarch.ir.types import F32, I1, I32, I64, VOID
from polyarch.targets.table import KIB

# Within OpenCL's error limits, by the PTX manual, and much faster than the library's.
INSTRUCTIONS = {library_name("rsqrt", ["float32"]): "llvm.nvvm.rsqrt.approx.f"} | FUSED

_MAX_STATIC_LOCAL_BYTES = 48 * KIB
_RELAXED = {"afn", "fast"}
_REGISTERS = {"local_id": "tid", "local_size": "ntid", "group_id": "ctaid"}
_SCOPES = {"subgroup": 'syncscope("block")', "workgroup": 'syncscope("block")', "device": 'syncscope("device")'}


class NvidiaKernel(GpuKernel):
    def place_local_variables(self) -> None:
        if self.loose_local_bytes() > _MAX_STATIC_LOCAL_BYTES:
            size = self.pack_local_variables(lambda size: self.launch_memory())
            has_more = any(parameter.kind == "local" for parameter in self.signature.parameters)
            self.signature = self.signature._replace(scratch_bytes=align_up(size, MAX_ALIGNMENT) if has_more else size)

    def receive_record(self, argument: Argument, slot: Slot) -> None:
        argument.attributes = f"byval([{slot.size} x i8]) align {slot.align}"

    def lower_instructions(self) -> None:
        add_lane_masks(self.function)
        super().lower_instructions()

    def finish(self) -> None:
        self.function.convention = "ptx_kernel"
        # LLVM would read an unwritten `noalias` array through the cache that never refreshes, or end the process.
        if any(each.op == "load" and each.is_ordered for each in self.function.instructions()):
            for argument in self.function.arguments:
                argument.attributes = argument.attributes.replace("noalias", "")
        if self.signature.required_group_size:
            self.function.attributes += f' "nvvm.maxntid"="{math.prod(self.signature.required_group_size)}"'
        if threads := self.signature.exact_threads:
            self.function.attributes += f' "nvvm.reqntid"="{",".join(map(str, threads))}"'

    def register(self, builder: Builder, query: str, axis: int) -> Value:
        return builder.call(f"llvm.nvvm.read.ptx.sreg.{_REGISTERS[query]}.{'xyz'[axis]}", I32)

    def barrier(self, builder: Builder) -> Value:
        return builder.call("llvm.nvvm.barrier.cta.sync.aligned.all", VOID, constant(I32, 0))

    def voting_barrier(self) -> Vote:
        return lambda builder, vote: builder.call(
            "llvm.nvvm.barrier.cta.red.or.aligned.all", I1, constant(I32, 0), vote
        )

    # `add_lane_masks` has put the active lanes first among these calls' operands.

    def sub_group_barrier(self, builder: Builder, call: Instruction) -> Value:
        return builder.call("llvm.nvvm.bar.warp.sync", VOID, *call.operands)

    def shuffle(self, builder: Builder, call: Instruction) -> Value:
        return builder.call("llvm.nvvm.shfl.sync.idx.i32", I32, *call.operands, constant(I32, 31))

    def ballot(self, builder: Builder, call: Instruction) -> Value:
        return builder.resize(builder.call(VOTE, I32, *call.operands), I64)

    def atomic(self, builder: Builder, instruction: Instruction, scope: str, ordering: str) -> Value | None:
        scope = _SCOPES.get(scope, "")  # LLVM's default is the whole system
        if instruction.op != "atomicrmw":
            instruction.ordering = f"{scope} {ordering}"
            return None

        def fence(ordering: str) -> None:
            builder.emit("fence", VOID).ordering = f"{scope} {ordering}"

        # LLVM 22 writes these as relaxed whatever their ordering, so the fences are ours.
        if ordering in ("release", "acq_rel", "seq_cst"):
            fence("seq_cst" if ordering == "seq_cst" else "acq_rel")
        instruction.ordering = f"{scope} monotonic"
        old = builder.append(instruction.clone(instruction.operands))
        if ordering in ("acquire", "acq_rel", "seq_cst"):
            fence("acq_rel")
        return old

    def select_instruction(self, builder: Builder, instruction: Instruction) -> Value | None:
        if instruction.name == "llvm.sqrt" and instruction.type is F32 and not _RELAXED & {*instruction.flags.split()}:
            return _square_root(builder, *instruction.operands)
        if instruction.op == "call":
            instruction.name = INSTRUCTIONS.get(instruction.name, instruction.name)
        elif instruction.op == "fdiv" and instruction.type.scalar is F32 and "fpmath" in (instruction.metadata or ()):
            return _divide_within_two_ulps(builder, *instruction.operands)
        elif instruction.op in ("shl", "lshr") and not isinstance(instruction.operands[1], Constant):  # noqa: SIM102
            # LLVM 22 drops a guard on the count in favour of PTX's clamp, which sees only the low 32 bits.
            if instruction.type.scalar is I64:
                instruction.operands[1] = builder.binary("and", instruction.operands[1], 63)
        return None


def _square_root(builder: Builder, x: Value) -> Value:
    """Rounded correctly, with no branch. The assembler's own calls a slow routine for zero and for negative numbers."""
    is_tiny = builder.compare("olt", x, 2.0**-100)
    scaled = builder.select(is_tiny, builder.binary("fmul", x, 2.0**64), x)
    inverse = builder.call("llvm.nvvm.rsqrt.approx.ftz.f", F32, scaled)
    estimate = builder.binary("fmul", scaled, inverse)
    excess = builder.intrinsic("fma", builder.emit("fneg", F32, estimate), estimate, scaled)
    root = builder.intrinsic("fma", excess, builder.binary("fmul", inverse, 0.5), estimate)
    is_its_own_root = builder.fold("or", [builder.compare("oeq", x, each) for each in (0, math.inf)])
    return builder.select(is_its_own_root, x, builder.select(is_tiny, builder.binary("fmul", root, 2.0**-32), root))


def _divide_within_two_ulps(builder: Builder, dividend: Value, divisor: Value) -> Value:
    if dividend.type is F32:
        return builder.call("llvm.nvvm.div.full", F32, dividend, divisor)
    lanes = [(builder.extract(dividend, lane), builder.extract(divisor, lane)) for lane in range(dividend.type.count)]
    return builder.compose(dividend.type, [_divide_within_two_ulps(builder, *pair) for pair in lanes])
