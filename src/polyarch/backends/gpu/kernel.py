"""The GPU kernel ABI: one argument for each slot, hidden ones first. docs/targets.md describes it for adapters."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from polyarch.backends.checks import Vote, contain_failures
from polyarch.backends.lowering import apply_atomic, in_slot_order, lower_queries
from polyarch.errors import CompileError
from polyarch.fatbinary.signature import MAX_ALIGNMENT, Signature, Slot, slots
from polyarch.ir import types
from polyarch.ir.builder import Builder
from polyarch.ir.model import ATOMIC_OPS, Argument, Block, Global, Instruction, Module, Value, constant
from polyarch.ir.passes import local_layout, rewrite
from polyarch.ir.primitives import BALLOT, BARRIER, SHUFFLE, SUB_GROUP_BARRIER, SUB_GROUP_OPERATIONS
from polyarch.ir.types import GLOBAL, I1, I8, I64, LOCAL, PRIVATE
from polyarch.targets.table import Target


class GpuKernel(ABC):
    """Lowers one kernel in place. A vendor supplies its instructions for the primitives."""

    def __init__(self, module: Module, signature: Signature, target: Target) -> None:
        self.module, self.target = module, target
        self.function = module.functions[signature.symbol]
        if not SUB_GROUP_OPERATIONS.isdisjoint(self.function.callees()):
            signature = signature._replace(sub_group_size=signature.sub_group_size or target.sub_group_sizes[0])
        self.signature = signature
        self.prologue = Builder(self.function, Block())
        self._hidden: dict[str, Argument] = {}

    def lower(self) -> Signature:
        function = self.function
        contain_failures(
            self.module, function, lambda: self.hidden("status"), self.voting_barrier(), self.signature.rank or 3
        )
        self.place_local_variables()
        self._lower_parameters()
        function.blocks[0].instructions[:0] = self.prologue.block.instructions
        lower_queries(function, self.query)
        self.lower_instructions()
        hidden = in_slot_order(self._hidden)
        function.arguments[:0] = [self._hidden[name] for name in hidden]
        self.finish()
        return self.signature._replace(hidden=hidden)

    # What a vendor supplies

    @abstractmethod
    def register(self, builder: Builder, query: str, axis: int) -> Value:
        """The hardware's `local_id`, `local_size` or `group_id`, which counts from the start of this piece."""

    @abstractmethod
    def receive_record(self, argument: Argument, slot: Slot) -> None:
        """Make a private pointer stand for bytes that are passed by value."""

    @abstractmethod
    def barrier(self, builder: Builder) -> Value: ...

    @abstractmethod
    def sub_group_barrier(self, builder: Builder, call: Instruction) -> Value: ...

    @abstractmethod
    def shuffle(self, builder: Builder, call: Instruction) -> Value: ...

    @abstractmethod
    def ballot(self, builder: Builder, call: Instruction) -> Value: ...

    @abstractmethod
    def atomic(self, builder: Builder, instruction: Instruction, scope: str, ordering: str) -> Value | None:
        """Lower an atomic access or a fence. `scope` is subgroup, workgroup, device or system."""

    @abstractmethod
    def place_local_variables(self) -> None:
        """Make sure that the vendor's compiler will find room for them."""

    @abstractmethod
    def finish(self) -> None: ...

    def voting_barrier(self) -> Vote | None:
        """A barrier that also takes a vote, if the hardware has one."""
        return None

    def select_instruction(self, builder: Builder, instruction: Instruction) -> Value | None:
        """Lower any other instruction, where the vendor has a better one."""
        return None

    # What is shared

    def hidden(self, name: str) -> Value:
        return self._hidden.setdefault(name, Argument(types.pointer(GLOBAL) if name == "status" else I64))

    def lower_instructions(self) -> None:
        rewrite(self.function, self._lower_instruction)

    def launch_memory(self) -> Value:
        """The start of the local memory whose size a launch gives."""
        variable = Global(types.pointer(LOCAL), "__launch_local_memory", types.array(I8, 0), MAX_ALIGNMENT, "")
        return self.module.globals.setdefault(variable.name, variable)

    def static_memory(self, size: int) -> Value:
        name = f"{self.function.name}.local"
        self.module.globals[name] = Global(types.pointer(LOCAL), name, types.array(I8, size), MAX_ALIGNMENT)
        return self.module.globals[name]

    def loose_local_bytes(self) -> int:
        """The most that the local variables can take, in any order and with any padding."""
        return sum(each.content.size + max(each.align, 16) for each in local_layout(self.function)[0])

    def pack_local_variables(self, memory: Callable[[int], Value]) -> int:
        """Lay them out as post-link measured them, in the memory given for their total size. Gives that size."""
        offsets, size = local_layout(self.function)
        if size > self.target.local_memory:
            raise CompileError(
                f"error: with its barriers' own flags, the kernel '{self.signature.name}' needs {size:,} bytes of "
                f"local memory, and {self.target.name} has {self.target.local_memory:,}; make its local arrays smaller"
            )
        start = memory(size)
        self.function.replace({each: self.prologue.offset(start, offset) for each, offset in offsets.items()})
        return size

    def query(self, builder: Builder, query: str, axis: int) -> Value:
        match query:
            case "local_size" if self.signature.exact_group:
                return constant(I64, self.signature.exact_threads[axis])
            case "local_id" | "local_size":
                return builder.resize(self.register(builder, query, axis), I64)
            case "group_id":
                in_piece = builder.resize(self.register(builder, query, axis), I64)
                return builder.add(in_piece, self.hidden(f"group_offset.{axis}"), "nuw nsw")
            case "global_id":
                start = builder.add(self.group_start(builder, axis), self.hidden(f"global_offset.{axis}"), "nuw nsw")
                return builder.add(start, self.query(builder, "local_id", axis), "nuw nsw")
            case "work_dim":
                return self.hidden(query)
        return self.hidden(f"{query.removeprefix('enqueued_')}.{axis}")

    def group_start(self, builder: Builder, axis: int) -> Value:
        return builder.mul(self.query(builder, "group_id", axis), self.hidden(f"local_size.{axis}"), "nuw nsw")

    def _lower_parameters(self) -> None:
        received: dict[Value, Value] = {}
        for index, slot in enumerate(slots(self.signature)):
            assert slot.parameter
            argument = self.function.arguments[index]
            if slot.parameter.kind == "record":
                self.receive_record(argument, slot)
            elif slot.parameter.kind == "local":
                self.function.arguments[index] = offset = Argument(I64)
                start = self.prologue.offset(self.launch_memory(), self.signature.scratch_bytes)
                received[argument] = self.prologue.offset(start, offset)
            elif argument.type is I1:
                self.function.arguments[index] = byte = Argument(I8)
                received[argument] = self.prologue.compare("ne", byte, 0)
        self.function.replace(received)

    def _lower_instruction(self, builder: Builder, instruction: Instruction) -> Value | None:
        if instruction.ordering:
            return self._lower_atomic(builder, instruction)
        if instruction.name == BARRIER:
            return self.barrier(builder)
        if instruction.name == SUB_GROUP_BARRIER:
            return self.sub_group_barrier(builder, instruction)
        if instruction.name == SHUFFLE:
            return self.shuffle(builder, instruction)
        if instruction.name == BALLOT:
            return self.ballot(builder, instruction)
        return self.select_instruction(builder, instruction)

    def _lower_atomic(self, builder: Builder, instruction: Instruction) -> Value | None:
        space = None if instruction.op == "fence" else instruction.address.type.space
        if space == PRIVATE:  # no GPU has atomics there, and no other work-item can see it
            instruction.ordering = ""
            if instruction.op not in ATOMIC_OPS:
                return None
            old = builder.load(instruction.type, instruction.address)
            builder.store(apply_atomic(builder, instruction, old), instruction.address)
            return old
        named, _, ordering = instruction.ordering.rpartition(" ")
        scope = named.removeprefix('syncscope("').removesuffix('")')
        if scope not in ("subgroup", "workgroup", "system"):
            scope = "device"
        # An ordering reaches other memory too, so only a relaxed access may take its scope from its address.
        if space == LOCAL and ordering in ("monotonic", "unordered"):
            scope = "workgroup"
        return self.atomic(builder, instruction, scope, ordering)
