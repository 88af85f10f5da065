"""Move checks out of loops. Like `bounds.py`, this reads the Python front end's own output.

A check moves only if the loop is sure to fail it, so a kernel fails exactly when it did before, though perhaps sooner.
"""

from collections.abc import Container, Sequence

from polyarch.ir.bounds import LARGEST_EXTENT, Counter, counter_of, defined_by, length_added, written_index
from polyarch.ir.builder import Builder
from polyarch.ir.cfg import Graph, Loop
from polyarch.ir.copying import copy_blocks
from polyarch.ir.divergence import is_foreign, reads_other_lanes, waits_for_group
from polyarch.ir.model import (
    FALSE,
    TRUE,
    Block,
    Function,
    Instruction,
    Value,
    constant,
    integer_value,
)
from polyarch.ir.primitives import CHECK, PRINT_BUFFER, can_run_early, is_call
from polyarch.ir.types import I64

_FAR = 4 * LARGEST_EXTENT  # an index that moves this far leaves any array
_DEEPEST = 40
_LARGEST_COPIED = 200  # instructions
_ZERO, _ONE = constant(I64, 0), constant(I64, 1)


def hoist_checks(function: Function, index_checks: Container[int]) -> None:
    """`index_checks` holds the numbers of the checks of indices."""
    graph = Graph(function)
    for loop in reversed(graph.loops):
        _Hoisting(function, graph, loop, index_checks).run()


def separate_negative_indices(function: Function) -> bool:
    """Spare an inner loop the handling of indices that step evenly: a cold copy runs if one is negative or wraps.

    Gives whether any loop was copied.
    """
    graph = Graph(function)
    count = len(function.blocks)
    outer = {graph.innermost_loop[loop.header].parent for loop in graph.loops}
    for loop in graph.loops:
        if loop not in outer:
            _Hoisting(function, graph, loop, ()).separate()
    return len(function.blocks) > count


class _Hoisting:
    def __init__(self, function: Function, graph: Graph, loop: Loop, index_checks: Container[int]) -> None:
        self.graph, self.loop, self.index_checks = graph, loop, index_checks
        self.blocks = sorted(loop.blocks, key=graph.position.__getitem__)
        self.inside = {each for block in self.blocks for each in block.instructions}
        self.entry, *self.latches = graph.predecessors[loop.header]
        self.builder = Builder(function, Block())
        self.first: dict[Value, Value | None] = {phi: phi.incoming(self.entry) for phi in loop.header.phis}
        self.steps: dict[Value, Value | None] = {}
        self.exits = [block for block in self.blocks if not loop.blocks.issuperset(block.successors)]
        counter = counter_of(loop, graph)
        self.counter = counter if counter and self.exits == [counter.test] and integer_value(counter.step) else None
        if self.counter:
            self.steps[self.counter.phi] = self.counter.step

    def run(self) -> None:
        # What a loop prints before it fails is how its author finds the fault.
        if len(self.entry.successors) > 1 or any(is_call(each, PRINT_BUFFER) for each in self.inside):
            return
        checks = [(each, block) for block in self.blocks for each in block.instructions if is_call(each, CHECK)]
        ends = [*self.exits, *self.latches]
        certain = {check for check, block in checks if all(self.graph.dominates(block, end) for end in ends)}
        fixed = {check for check, _ in checks if check in certain and self._step(check.operands[0]) is _ZERO}
        # An assertion that stays may be there to explain the index that would fail after it.
        staying = {check for check, _ in checks if check not in fixed and not self._is_of_index(check)}
        moved: set[Instruction] = set()
        last_trips: list[Instruction] = []
        for check, _ in checks:
            if check in staying:
                break
            self.builder.location = check.location
            index = None if check in fixed or check not in certain or staying else self._stepping_index(check)
            if (check in fixed or index) and self._check_first_trip(check):
                moved.add(check)
                last_trips += [check] * bool(index)
        for check in last_trips:
            self._check_last_trip(check)
        for block in self.blocks:
            block.instructions = [each for each in block.instructions if each not in moved]
        self.entry.instructions[-1:-1] = self.builder.block.instructions

    def separate(self) -> None:
        builder, function = self.builder, self.builder.function
        # Work-items in different copies could not meet.
        meets = any(waits_for_group(each) or reads_other_lanes(each) or is_foreign(each) for each in self.inside)
        if not self.counter or meets or len(self.inside) > _LARGEST_COPIED or len(self.entry.successors) > 1:
            return
        plain: dict[Value, Value] = {}
        tests: list[Value] = []
        for block in self.blocks:
            for select in list(block.instructions):
                if index := written_index(select):
                    tests += self._test_ends(select, index, block, plain)
        if plain:
            copy = _copy_loop(function, self.blocks, self.counter.test)
            builder.branch(builder.fold("and", tests), self.loop.header, copy, expect=True)
            self.entry.instructions[-1:] = builder.block.instructions
            for user in (each for block in self.blocks for each in block.instructions):
                user.operands = [plain.get(each, each) for each in user.operands]

    def _test_ends(self, select: Instruction, index: Value, block: Block, plain: dict[Value, Value]) -> list[Value]:
        """Tests of an index's first and last values, under which `plain` gives simpler values for the loop's."""
        builder, counter, widened = self.builder, self.counter, defined_by(index, "sext")
        assert counter
        narrow = widened.operands[0] if widened and integer_value(counter.step) == 1 else None
        step, first, length = self._step(narrow or index), self._at_first(index), self._at_first(length_added(select))
        if not (step and first and length) or step is _ZERO or self._step(length_added(select)) is not _ZERO:
            return []
        ends = first, builder.add(first, self._travel(counter, step))
        if narrow:
            # Between such ends the narrow arithmetic does not wrap, so 64 bits give the same index.
            length = builder.intrinsic("umin", length, 1 << (narrow.type.bits - 1))
            inside = Builder(builder.function, Block())
            index = inside.add(first, inside.mul(inside.sub(counter.phi, counter.start), step))
            position = block.instructions.index(select)
            block.instructions[position:position] = inside.block.instructions
        plain[select] = index
        checks = [
            each
            for each in block.instructions
            if each.name == "ult" and each.operands == [select, length_added(select)]
        ]
        plain.update(dict.fromkeys(checks, TRUE))
        return [
            builder.compare("ult", end, length) if checks or narrow else builder.compare("sge", end, 0) for end in ends
        ]

    def _is_of_index(self, check: Instruction) -> bool:
        return integer_value(check.operands[1]) in self.index_checks

    def _stepping_index(self, check: Instruction) -> Value | None:
        """The index, if it moves by the same amount on each trip."""
        comparison = defined_by(check.operands[0], "icmp", "ult")
        if not (self.counter and comparison and self._is_of_index(check)):
            return None
        index = written_index(comparison.operands[0]) or comparison.operands[0]
        return index if self._step(index) and self._step(comparison.operands[1]) is _ZERO else None

    def _check_first_trip(self, check: Instruction) -> bool:
        operands = [value for each in check.operands if (value := self._at_first(each))]
        if len(operands) == len(check.operands):
            self.builder.append(check.clone(operands))
        return len(operands) == len(check.operands)

    def _check_last_trip(self, check: Instruction) -> None:
        """The first trip's index is in bounds. If the last one's is too, so are all between."""
        builder, comparison, index = self.builder, check.operands[0], self._stepping_index(check)
        assert isinstance(comparison, Instruction) and index and self.counter
        builder.location = check.location
        first, length, step = self._at_first(index), self._at_first(comparison.operands[1]), self._step(index)
        assert first and length and step
        wraps = index is not comparison.operands[0]
        last = wrapped = builder.add(first, self._travel(self.counter, step))
        if wraps:
            wrapped = builder.select(builder.compare("slt", last, 0), builder.add(last, length, "nsw"), last)
        # The report names the index at which the loop would have failed.
        below = builder.add(first, length) if wraps else first
        above = builder.sub(builder.sub(length, 1), first)
        if known := integer_value(step):
            room = below if known < 0 else above
            size: Value = constant(I64, abs(known))
        else:
            room = builder.select(builder.compare("slt", step, 0), below, above)
            size = builder.intrinsic("umax", builder.intrinsic("abs", step, FALSE), 1)
        failing = builder.add(first, builder.mul(builder.add(builder.binary("udiv", room, size), 1), step))
        details = (self.first.get(each) or each for each in check.operands[3:])
        builder.append(check.clone([builder.compare("ult", wrapped, length), check.operands[1], failing, *details]))

    def _travel(self, counter: Counter, step: Value) -> Value:
        """How far the index moves over the whole loop, or some distance that is too far but does not overflow."""
        builder, stride = self.builder, integer_value(counter.step) or 1
        low, high = (counter.start, counter.stop)[:: 1 if stride > 0 else -1]
        later_trips = builder.binary("udiv", builder.sub(builder.sub(high, low), 1), abs(stride))
        if known := integer_value(step):
            return builder.mul(builder.intrinsic("umin", later_trips, -(-_FAR // abs(known))), step)
        factors = later_trips, builder.intrinsic("abs", step, FALSE)
        zeros = builder.fold("add", [builder.intrinsic("ctlz", each, FALSE) for each in factors])
        return builder.select(builder.compare("ult", zeros, 66), constant(I64, _FAR), builder.mul(later_trips, step))

    def _at_first(self, value: Value, depth: int = 0) -> Value | None:
        """The value on the first trip, computed before the loop, if it can be."""
        if not isinstance(value, Instruction) or value not in self.inside:
            return value
        if value not in self.first:
            self.first[value] = None
            if can_run_early(value) and depth < _DEEPEST:
                operands = [found for each in value.operands if (found := self._at_first(each, depth + 1))]
                if len(operands) == len(value.operands):
                    self.first[value] = self.builder.append(value.clone(operands))
        return self.first[value]

    def _step(self, value: Value, depth: int = 0) -> Value | None:
        """What each trip adds to a value: `_ZERO` itself if the loop cannot change it, and None if there is no rule."""
        if not isinstance(value, Instruction) or value not in self.inside:
            return _ZERO
        if value not in self.steps:
            self.steps[value] = None
            if can_run_early(value) and depth < _DEEPEST:
                steps = [found for each in value.operands if (found := self._step(each, depth + 1))]
                if len(steps) == len(value.operands):
                    self.steps[value] = self._combine(value, steps)
        return self.steps[value]

    def _combine(self, instruction: Instruction, steps: list[Value]) -> Value | None:
        if all(step is _ZERO for step in steps):
            return _ZERO
        if instruction.op == "trunc":  # which keeps the step, up to multiples of its type's range
            return steps[0]
        op, (left, right) = instruction.op, (steps[0], steps[-1])
        if op in ("mul", "shl") and (right is _ZERO or (left is _ZERO and op == "mul")):
            factor = self._at_first(instruction.operands[right is _ZERO])
            if factor is None or (op == "shl" and integer_value(factor) is None):
                return None
            left, right = left if right is _ZERO else right, self.builder.resize(factor, I64, signed=True)
        elif op not in ("add", "sub"):
            return None
        one, other = integer_value(left), integer_value(right)
        if one is None or other is None:
            return self.builder.binary(op, left, right)
        return constant(
            I64, one << other if op == "shl" else {"add": one + other, "sub": one - other, "mul": one * other}[op]
        )


def _copy_loop(function: Function, blocks: Sequence[Block], test: Block) -> Block:
    """Copy a loop that is left only from `test`, for a block that has no other way in. Gives the copy's header."""
    copies: dict[Value, Value] = {}
    twins = copy_blocks(blocks, copies)
    merged: dict[Value, Instruction] = {}
    for user in (each for each in function.instructions() if each not in copies):
        for index, operand in enumerate(user.operands):
            if isinstance(operand, Instruction) and operand in copies:
                if operand not in merged:
                    merged[operand] = Instruction("phi", operand.type, [operand, copies[operand]])
                    merged[operand].blocks = [test, twins[test]]
                user.operands[index] = merged[operand]
    (after,) = (block for block in test.successors if block not in twins)
    after.instructions[:0] = merged.values()
    function.blocks += twins.values()
    return twins[blocks[0]]
