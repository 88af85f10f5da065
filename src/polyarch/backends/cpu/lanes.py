"""The values of a gang: the work-items that run together, as rows of vectors."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from polyarch.backends.cpu.integers import divide, divides_in_doubles, multiplies_low_halves
from polyarch.backends.cpu.shapes import Shapes
from polyarch.backends.cpu.strides import emit_guard
from polyarch.ir import types
from polyarch.ir.builder import Builder
from polyarch.ir.model import Constant, Instruction, Value, constant
from polyarch.ir.primitives import LITERAL_LAST
from polyarch.ir.types import F32, I1, I32, I64, Type
from polyarch.targets.table import Target

# A vector of all-ones or zero words for each column, or None when every lane is active. Masked gangs have one row.
Mask = Sequence[Value] | None

_LOGIC = ("and", "or", "xor", "select")
_DEEPEST_LOGIC = 3


class Gang(NamedTuple):
    width: int  # lanes in a vector
    columns: int = 1  # vectors side by side, along axis 0
    rows: int = 1  # along axis 1
    is_whole_group: bool = False  # if so its local ids are constants, and so are many of its masks

    @property
    def lanes(self) -> int:
        """In one row."""
        return self.width * self.columns


class Lanes:
    """A strided value is kept as each row's first lane, a varying one as vectors, and a likely stride as both."""

    def __init__(
        self, builder: Builder, target: Target, gang: Gang, shapes: Shapes, ids: dict[Value, list[Value]]
    ) -> None:
        self.builder, self.target, self.gang, self.shapes = builder, target, gang, shapes
        self.mask_type = self.vector_type(I1 if target.has_mask_registers else I32)
        self._firsts = dict(ids)
        self._vectors: dict[Value, list[list[Value]]] = {}
        self._holds: dict[Value, list[Value]] = {}

    def rows(self, *values: Value) -> range:
        """The rows in which any of `values` differ."""
        return range(self.gang.rows if any(self.shapes[value].by_row for value in values) else 1)

    def vector_type(self, type: Type) -> Type:
        return types.vector(type, self.gang.width)

    def first(self, value: Value, row: int) -> Value:
        firsts = self._firsts.get(value)
        return firsts[row % len(firsts)] if firsts else value

    def holds(self, value: Value, row: int) -> Value | None:
        """Whether a likely stride is right. None if the stride is certain."""
        return None if self.shapes[value].certain else self._holds[value][row % len(self._holds[value])]

    def vectors(self, value: Value, row: int) -> list[Value]:
        if rows := self._vectors.get(value):
            return rows[row % len(rows)]
        return self._spread(self.first(value, row), self.shapes[value].stride or 0)

    def _spread(self, first: Value, stride: int) -> list[Value]:
        width, is_address = self.gang.width, first.type.kind == "pointer"
        if not stride:
            return [self.builder.splat(first, width)] * self.gang.columns
        start, step_type = (first, I64) if is_address else (self.builder.splat(first, width), first.type)
        steps = [constant(step_type, lane * stride) for lane in range(self.gang.lanes)]
        columns = (tuple(steps[lane : lane + width]) for lane in range(0, len(steps), width))
        return [self.builder.advance(start, Constant(self.vector_type(step_type), column)) for column in columns]

    def columns_of(self, whole: Value) -> list[Value]:
        """Cut a vector of a row's lanes."""
        width = self.gang.width
        return [self.builder.shuffle(whole, None, range(at, at + width)) for at in range(0, self.gang.lanes, width)]

    def picker(self, value: Value, row: int, is_unrolled: bool) -> Callable[[Value], Value]:
        """A function that gives `value` in one lane. With `is_unrolled`, that lane is always a constant."""
        builder, shape = self.builder, self.shapes[value]
        if shape.is_scalar:
            first, stride = self.first(value, row), shape.stride or 0
            step_type = I64 if first.type.kind == "pointer" else first.type
            if not stride:
                return lambda lane: first
            return lambda lane: builder.advance(first, builder.mul(builder.resize(lane, step_type), stride))
        # An address is cheaper to finish in each lane than to take from a vector of 64-bit pointers.
        if isinstance(value, Instruction) and value.op in ("gep", "sext", "zext", "addrspacecast"):
            operands = [self.picker(operand, row, is_unrolled) for operand in value.operands]
            return lambda lane: builder.append(value.clone([pick(lane) for pick in operands]))
        vectors = self.vectors(value, row)
        if is_unrolled or value.type.bits != 8 * value.type.size:
            whole = builder.concatenate(vectors)
            return lambda lane: builder.emit("extractelement", value.type, whole, lane)
        buffer = builder.allocate(value.type.size * self.gang.lanes, value.type.align)
        for column, vector in enumerate(vectors):
            builder.store(vector, builder.offset(buffer, column, vector.type.size), value.type.align)
        return lambda lane: builder.load(value.type, builder.offset(buffer, lane, value.type.size))

    def each_lane(self, values: Sequence[Value], row: int, mask: Mask) -> Iterator[tuple[Value, list[Value]]]:
        """Step through the active lanes in order, giving the lane and `values` in it. `mask` is not empty."""
        builder = self.builder
        pickers = [self.picker(value, row, is_unrolled=mask is None) for value in values]
        if mask is None:
            for lane in (constant(I64, number) for number in range(self.gang.lanes)):
                yield lane, [pick(lane) for pick in pickers]
            return
        bits_type = types.integer(self.gang.lanes)
        active = builder.concatenate(self.conditions(mask))
        remaining = builder.variable(bits_type, builder.cast("bitcast", active, bits_type))
        with builder.loop() as done:
            bits = remaining.get()
            lowest = builder.resize(builder.intrinsic("cttz", bits, constant(I1, 1)), I64)
            yield lowest, [pick(lowest) for pick in pickers]
            remaining.set(rest := builder.binary("and", bits, builder.sub(bits, 1)))
            builder.leave_if(builder.compare("eq", rest, 0), done)

    # Definitions

    def set_firsts(self, value: Value, firsts: list[Value]) -> None:
        self._firsts[value] = firsts

    def set_vectors(self, value: Value, rows: list[list[Value]], mask: Mask) -> None:
        """For a phi or a load, whose likely stride can only be confirmed by looking."""
        self._vectors[value] = rows
        stride, builder = self.shapes[value].stride, self.builder
        if stride is None:
            return
        self._firsts[value], self._holds[value] = [], []
        for vectors in rows:
            first = builder.freeze(builder.extract(vectors[0], 0))
            pairs = zip(vectors, self._spread(first, stride), strict=True)
            strays = self.both(mask, self.to_mask([builder.compare("ne", *pair) for pair in pairs]))
            self._firsts[value].append(first)
            self._holds[value].append(builder.freeze(builder.invert(self.any(strays))))

    def compute(self, instruction: Instruction, is_speculative: bool = False) -> None:
        """Emit an elementwise instruction."""
        shape, rows = self.shapes[instruction], self.rows(instruction)
        if shape.stride is not None:
            # The first lane may be inactive, and so break a promise not to wrap.
            is_exact = shape.is_uniform_in_row and instruction not in self.shapes.guards and not is_speculative
            self._firsts[instruction] = [self.scalar_copy(instruction, row, is_exact) for row in rows]
        if not shape.certain:
            self._holds[instruction] = [self._confirm(instruction, row) for row in rows]
        if not shape.is_scalar:
            self._vectors[instruction] = [self._vector_copies(instruction, row) for row in rows]

    def scalar_copy(self, instruction: Instruction, row: int, keep_flags: bool = True) -> Value:
        copy = instruction.clone([self.first(operand, row) for operand in instruction.operands])
        copy.flags = copy.flags if keep_flags else ""
        return self.builder.append(copy)

    def guard(self, instruction: Instruction, row: int) -> Value:
        firsts = [self.first(operand, row) for operand in instruction.operands]
        strides = [self.shapes[operand].stride or 0 for operand in instruction.operands]
        return emit_guard(self.builder, instruction, self.shapes.guards[instruction], firsts, strides, self.gang.lanes)

    def _confirm(self, instruction: Instruction, row: int) -> Value:
        tests = [test for operand in instruction.operands if (test := self.holds(operand, row))]
        if instruction in self.shapes.guards:
            tests.append(self.guard(instruction, row))
        return self.builder.fold("and", tests)

    def _vector_copies(self, instruction: Instruction, row: int) -> list[Value]:
        operands = []
        for index, operand in enumerate(instruction.operands):
            may_be_scalar = index == 0 and instruction.op in ("gep", "select")
            is_literal = instruction.name in LITERAL_LAST and index == len(instruction.operands) - 1
            if is_literal or (may_be_scalar and self.shapes[operand].is_uniform_in_row):
                operands.append([self.first(operand, row)] * self.gang.columns)
            else:
                operands.append(self.vectors(operand, row))
        if divides_in_doubles(instruction, self.target):
            return [divide(self.target, self.builder, instruction.op, *pair) for pair in zip(*operands, strict=True)]
        type = self.vector_type(instruction.type)
        copies: list[Value] = [
            self.builder.append(instruction.clone(each, type)) for each in zip(*operands, strict=True)
        ]
        return [*map(self.opaque, copies)] if multiplies_low_halves(instruction) else copies

    def opaque(self, vector: Value) -> Value:
        """The same integers, behind a fence that costs nothing, so that LLVM cannot see how they were made."""
        floats = self.builder.cast("bitcast", vector, types.vector(F32, vector.type.size // F32.size))
        return self.builder.cast("bitcast", self.builder.intrinsic("arithmetic.fence", floats), vector.type)

    # Masks

    def where(self, condition: Value, row: int, depth: int = 0) -> list[Value]:
        """The mask of the lanes in which a condition is true. Logic is done on masks, which is cheaper."""
        builder = self.builder
        if self.shapes[condition].is_uniform_in_row:
            word = builder.cast("sext", builder.freeze(self.first(condition, row)), self.mask_type.scalar)
            return [builder.splat(word, self.gang.width)] * self.gang.columns
        if not isinstance(condition, Instruction) or condition.op not in _LOGIC or depth > _DEEPEST_LOGIC:
            return self.to_mask(self.vectors(condition, row))
        columns = zip(*(self.where(operand, row, depth + 1) for operand in condition.operands), strict=True)
        if condition.op != "select":
            return [builder.fold(condition.op, pair) for pair in columns]
        sides = (((choice, chosen), (builder.invert(choice), other)) for choice, chosen, other in columns)
        return [builder.fold("or", [builder.fold("and", pair) for pair in each]) for each in sides]

    def to_mask(self, conditions: Sequence[Value]) -> list[Value]:
        # An inactive lane's condition may be poison.
        return [self._to_words(self.builder.freeze(each)) for each in conditions]

    def _to_words(self, conditions: Value) -> Value:
        """LLVM would go back to booleans, which it packs at each branch. A whole group's constants must fold."""
        if self.target.has_mask_registers:
            return conditions
        words = self.builder.cast("sext", conditions, self.mask_type)
        return words if self.gang.is_whole_group else self.opaque(words)

    def conditions(self, mask: Sequence[Value]) -> list[Value]:
        return [each if self.target.has_mask_registers else self.builder.compare("slt", each, 0) for each in mask]

    def both(self, mask: Mask, other: Sequence[Value]) -> list[Value]:
        return [self.builder.fold("and", pair) for pair in zip(mask, other, strict=True)] if mask else list(other)

    def any(self, mask: Sequence[Value]) -> Value:
        return self.builder.compare("ne", self._bits(self.builder.fold("or", mask)), 0)

    def all(self, mask: Sequence[Value]) -> Value:
        return self.builder.compare("eq", self._bits(self.builder.fold("and", mask)), -1)

    def _bits(self, words: Value) -> Value:
        return self.builder.cast("bitcast", self.conditions([words])[0], types.integer(self.gang.width))

    def first_lanes(self, count: Value) -> list[Value]:
        limit = self.builder.splat(self.builder.resize(count, I32), self.gang.width)
        return self.to_mask([self.builder.compare("slt", each, limit) for each in self._spread(constant(I32, 0), 1)])
