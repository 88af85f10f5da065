"""Find how each value differs among the work-items of a gang."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from polyarch.backends.cpu.flow import Flow, is_structured
from polyarch.backends.cpu.strides import Guard, Test, stride_of
from polyarch.ir.cfg import Graph, Loop
from polyarch.ir.model import Block, Function, Instruction, Value
from polyarch.ir.primitives import BALLOT, is_call, is_elementwise

# Ops through which a value only rises or only falls from one row to the next.
_MONOTONIC = frozenset(["add", "sub", "mul", "shl", "trunc", "sext", "zext", "call", "freeze"])


class Shape(NamedTuple):
    stride: int | None  # from one lane of a row to the next; None if there is no pattern
    by_row: bool = False  # whether rows differ
    certain: bool = True  # if not, the stride is likely, and is tested where an access would gain from it

    @property
    def is_scalar(self) -> bool:
        """Whether a row's first lane tells all the others."""
        return self.stride is not None and self.certain

    @property
    def is_uniform_in_row(self) -> bool:
        return self.stride == 0 and self.certain

    def join(self, other: "Shape") -> "Shape":
        stride = self.stride if self.stride == other.stride else None
        return Shape(stride, self.by_row or other.by_row, stride is None or (self.certain and other.certain))


UNIFORM = Shape(0)


class Shapes:
    """The shapes in one function, and the flow that follows from them. Values from outside it are uniform.

    A guard that depends on ids and outside values alone can be tested before the gang starts, and then assumed.
    """

    def __init__(
        self,
        function: Function,
        ids: Mapping[Value, Shape],
        lanes: int,
        assume: Literal["nothing", "no wrap", "all", "short divisors"] = "nothing",
        hints: Mapping[Value, int] | None = None,
        is_sub_group: bool = False,
    ) -> None:
        """`hints` are the likely strides of loaded values."""
        self.function, self.graph = function, Graph(function)
        self.lanes = lanes
        self.guards: dict[Instruction, Guard] = {}
        self.assumed: dict[Instruction, None] = {}
        self._assume, self._hints, self._is_sub_group = assume, hints or {}, is_sub_group
        self._shapes = dict(ids)
        self._inside = set(function.instructions())
        self._known_early: set[Value] = set()
        self._monotonic = set(ids)
        self.divergent: set[Block] = set()
        self.flow = Flow(self.graph, self.divergent) if is_structured(self.graph) else None
        while self._update():
            pass

    def __getitem__(self, value: Value) -> Shape:
        return self._shapes.get(value, UNIFORM)

    def divergent_exits(self, loop: Loop) -> list[Block]:
        """Where some lanes may leave a loop while others stay."""
        return [block for block in loop.blocks & self.divergent if not loop.blocks.issuperset(block.successors)]

    def _update(self) -> bool:
        changed, branches, moved = False, len(self.divergent), set[Value]()
        for block in self.graph.order:
            for instruction in block.instructions[:-1]:
                old = self._shapes.get(instruction)
                if old and instruction.op != "phi" and moved.isdisjoint(instruction.operands):
                    continue
                shape = self._shape_of(instruction, block)
                self._shapes[instruction] = shape = shape.join(old) if old else shape
                if shape != old:
                    moved.add(instruction)
                    changed |= old is not None or instruction.op == "phi"
            if any(self[condition] != UNIFORM for condition in block.terminator.operands):
                self.divergent.add(block)
        if self.flow and len(self.divergent) > branches:
            self.flow, changed = Flow(self.graph, self.divergent), True
        return changed

    def _shape_of(self, instruction: Instruction, block: Block) -> Shape:
        # A phi's operand from a back edge counts once it has been seen.
        operands = [self[each] for each in instruction.operands if each in self._shapes or each not in self._inside]
        by_row = any(shape.by_row for shape in operands)
        if is_elementwise(instruction):
            return self._elementwise(instruction, operands, by_row)
        if instruction.is_ordered or self.flow is None:
            return Shape(None, True)
        if instruction.op == "phi" and not self.flow.is_awaited(block):
            shape = operands[0]
            for other in operands[1:]:
                shape = shape.join(other)
            return shape
        if self._is_sub_group and is_call(instruction, BALLOT):
            return UNIFORM
        if instruction.op == "load" and operands[0].is_uniform_in_row:
            return operands[0]
        if instruction in self._hints:
            return Shape(self._hints[instruction], by_row, False)
        return Shape(None, by_row)

    def _elementwise(self, instruction: Instruction, operands: list[Shape], by_row: bool) -> Shape:
        strides = [shape.stride for shape in operands if shape.stride is not None]
        certain = all(shape.certain for shape in operands)
        if len(strides) < len(operands):
            return Shape(None, by_row)
        rule = (0, None) if certain and not any(strides) else stride_of(instruction, strides, self.lanes)
        if rule is None:
            return Shape(None, by_row)
        stride, guard = rule
        if self._assume == "short divisors" and guard and guard.test is Test.SAME_QUOTIENT:
            return Shape(None, by_row)
        is_early = all(each in self._known_early or each not in self._inside for each in instruction.operands)
        rows_are_monotonic = all(each in self._monotonic for each in instruction.operands if self[each].by_row)
        if rows_are_monotonic and (instruction.op in _MONOTONIC or (guard and guard.rarely_fails)):
            self._monotonic.add(instruction)
        if instruction.op == "icmp" and by_row and is_early and rows_are_monotonic and self._assume == "all":
            guard, by_row = Guard(Test.SAME_OUTCOME), False
        if guard:
            self.guards[instruction] = guard
            if is_early and (self._assume == "all" or (self._assume == "no wrap" and guard.rarely_fails)):
                self.assumed[instruction] = None
            else:
                certain = False
        if is_early and certain:
            self._known_early.add(instruction)
        return Shape(stride, by_row, certain)
