"""Emit a region's code for one gang, or for one work-item."""

from collections.abc import Mapping, Sequence

from polyarch.backends.cpu.flow import END, Node
from polyarch.backends.cpu.lanes import Lanes, Mask
from polyarch.backends.cpu.lockstep import emit_sub_group_operation
from polyarch.backends.cpu.memory import Memory
from polyarch.backends.cpu.plans import ROUTINE_PREFIX
from polyarch.backends.cpu.prefetching import PREFETCH
from polyarch.backends.cpu.regions import IN_STEP
from polyarch.backends.cpu.shapes import Shapes
from polyarch.ir import types
from polyarch.ir.builder import Builder, Variable
from polyarch.ir.cfg import Graph, Loop
from polyarch.ir.model import FALSE, TRUE, Block, Function, Instruction, Poison, Value, constant, integer_value
from polyarch.ir.primitives import CHECK, SUB_GROUP_OPERATIONS, is_call, is_elementwise, is_slow
from polyarch.ir.types import VOID

UNIFORM_OPERANDS = 5  # the first ones of a routine, which describe the image
_LONGEST_UNSKIPPED = 10


def emit_scalar(builder: Builder, function: Function, ids: Mapping[Value, Value]) -> None:
    """Copy the region. This takes any control flow, and is the reference that the vectoriser is tested against."""
    blocks = {block: builder.new_block() for block in Graph(function).order}
    copies, done = dict(ids), builder.new_block()
    builder.jump(blocks[function.blocks[0]])
    for block, builder.block in blocks.items():
        for instruction in block.instructions:
            if instruction.op == "ret":
                builder.jump(done)
            elif not is_call(instruction, PREFETCH):
                copies[instruction] = copy = builder.append(instruction.clone(instruction.operands))
                copy.blocks = [blocks[each] for each in instruction.blocks]
    for block in blocks.values():
        for copy in block.instructions:
            copy.operands = [copies.get(operand, operand) for operand in copy.operands]
    builder.block = done


def emit_preflight(lanes: Lanes) -> Value:
    """Test everything that the shapes assume."""
    shapes, builder = lanes.shapes, lanes.builder
    instructions = [instruction for block in shapes.graph.order for instruction in block.instructions]
    wanted: set[Value] = set()
    for instruction in reversed(instructions):
        if instruction in wanted or instruction in shapes.assumed:
            wanted.update(instruction.operands)
    for instruction in filter(wanted.__contains__, instructions):
        lanes.compute(instruction, is_speculative=True)
    tests: list[Value] = [TRUE]
    for instruction in shapes.assumed:
        rows: Sequence[int] = lanes.rows(*instruction.operands)
        if len(rows) > 2 and _bounds_a_row_counter(instruction, shapes):
            rows = rows[0], rows[-1]
        if any(shapes[operand].stride for operand in instruction.operands):
            tests += [lanes.guard(instruction, row) for row in rows]
        if len(rows) > len(lanes.rows(instruction)):
            first, *others = (lanes.scalar_copy(instruction, row, keep_flags=False) for row in rows)
            tests += [builder.freeze(builder.compare("eq", first, other)) for other in others]
    return builder.fold("and", tests)


def _bounds_a_row_counter(test: Instruction, shapes: Shapes) -> bool:
    """Whether an outcome changes at most once from row to row, so that the first and last rows speak for all."""
    value: Value = test
    while isinstance(value, Instruction):
        moving = [each for each in value.operands if shapes[each].by_row]
        is_ordering = value is test and value.op == "icmp" and value.name not in ("eq", "ne")
        if len(moving) != 1 or not (is_ordering or (value.op == "add" and {"nuw", "nsw"} <= {*value.flags.split()})):
            return False
        value = moving[0]
    return True


class GangEmitter:
    """Phis and masks live in variables, and a skipped block leaves its values undefined; LLVM restores SSA form.

    A block runs only if some lane is active in it or it is harmless, so its uniform instructions need no mask.
    """

    def __init__(self, memory: Memory, entry_mask: Mask) -> None:
        lanes = memory.lanes
        assert lanes.shapes.flow, "irreducible flow runs at width 1"
        self.lanes, self.builder, self.flow = lanes, lanes.builder, lanes.shapes.flow
        self.memory = memory
        self.entry_mask = entry_mask
        self.results: dict[Value, list[list[Value]]] = {}  # of routines, by row and column
        self.blocks = {node: self.builder.new_block() for node in self.flow.order}
        self.masks = {
            node: [self.builder.variable(lanes.mask_type, 0) for _ in range(lanes.gang.columns)]
            for node in self.flow.order
            if not self.flow.is_converged(node)
        }
        self.phis = {phi: self._phi_variables(phi) for block in self.flow.graph.order for phi in block.phis}

    def emit(self) -> None:
        builder, flow = self.builder, self.flow
        builder.jump(self.blocks[flow.order[0]])
        for node in flow.order[:-1]:
            builder.block = self.blocks[node]
            mask = self._enter(node)
            if isinstance(node, Block):
                for instruction in node.instructions[:-1]:
                    self._instruction(instruction, mask)
            self._depart(node, mask)
        builder.block = self.blocks[END]

    def _phi_variables(self, phi: Instruction) -> list[list[Variable]]:
        is_scalar = self.lanes.shapes[phi].is_scalar
        type, count = (phi.type, 1) if is_scalar else (self.lanes.vector_type(phi.type), self.lanes.gang.columns)
        return [[self.builder.variable(type, Poison(type)) for _ in range(count)] for _ in self.lanes.rows(phi)]

    def _enter(self, node: Node) -> Mask:
        builder, lanes, mask = self.builder, self.lanes, self.entry_mask
        if node in self.masks:
            mask = [variable.get() for variable in self.masks[node]]
        for phi in node.phis if isinstance(node, Block) else ():
            rows = [[variable.get() for variable in row] for row in self.phis[phi]]
            if lanes.shapes[phi].is_scalar:
                lanes.set_firsts(phi, [row[0] for row in rows])
            else:
                lanes.set_vectors(phi, rows, mask)
            for variable in (each for row in self.phis[phi] for each in row) if self.flow.is_awaited(node) else ():
                variable.set(Poison(variable.type))
        if mask and node in self.masks and self.flow.is_awaited(node):
            for variable in self.masks[node]:
                variable.set(0)
            if not (isinstance(node, Block) and self._is_cheaper_than_a_branch(node)):
                builder.leave_if(builder.invert(lanes.any(mask)), self.blocks[self.flow.following(node)])
        return mask

    def _is_cheaper_than_a_branch(self, block: Block) -> bool:
        """Whether a block is short and harmless with no lane active. A branch round it would often be mispredicted."""
        flow, body = self.flow, block.instructions[:-1]
        targets = flow.targets(block)
        if len(body) > _LONGEST_UNSKIPPED or (len(targets) > 1 and block not in flow.divergent):
            return False
        if any(isinstance(target, Loop) or not flow.is_awaited(target) for target in targets):
            return False
        before = flow.graph.predecessors[block][0]
        follows = len(flow.graph.predecessors[block]) == 1 and flow.following(before, *flow.targets(before)) is block
        touched = {each.address for each in before.instructions if each.op == "load"} if follows else set()
        return all(
            (is_elementwise(each) and not is_slow(each))
            or (each.op == "store" and each.address in touched and self.memory.is_one_blend(each))
            for each in body
        )

    def _instruction(self, instruction: Instruction, mask: Mask) -> None:
        if is_elementwise(instruction):
            self.lanes.compute(instruction)
        elif is_call(instruction, CHECK):
            self._check(instruction, mask)
        elif instruction.name.startswith(ROUTINE_PREFIX):
            self._call_routine(instruction, mask)
        elif instruction.op == "extractelement":
            rows, lane = self.results[instruction.operands[0]], integer_value(instruction.operands[1]) or 0
            self.lanes.set_vectors(instruction, [[self.builder.extract(c, lane) for c in row] for row in rows], mask)
        elif instruction.name in SUB_GROUP_OPERATIONS:
            emit_sub_group_operation(self.lanes, instruction, mask)
        elif is_call(instruction, PREFETCH):
            self.memory.prefetch(instruction.operands[0], mask)
        elif instruction.op == "fence":
            self.lanes.scalar_copy(instruction, 0)
        elif instruction.op != "phi" and not is_call(instruction, IN_STEP):
            self.memory.emit(instruction, mask)

    def _call_routine(self, call: Instruction, mask: Mask) -> None:
        """Its lanes are taken by the `extractelement`s that follow it."""
        lanes, builder = self.lanes, self.builder
        type = (
            types.struct((lanes.vector_type(call.type.scalar),) * call.type.count, False) if call.type.count else VOID
        )
        image = [lanes.first(operand, 0) for operand in call.operands[:UNIFORM_OPERANDS]]
        masks = mask or [constant(lanes.mask_type, -1)] * lanes.gang.columns
        self.results[call] = []
        for row in lanes.rows(call):
            columns = zip(*(lanes.vectors(each, row) for each in call.operands[UNIFORM_OPERANDS:]), masks, strict=True)
            self.results[call].append([builder.append(call.clone([*image, *each], type)) for each in columns])

    def _check(self, check: Instruction, mask: Mask) -> None:
        builder, lanes = self.builder, self.lanes
        passed, *details = check.operands
        for row in lanes.rows(passed):
            done = builder.new_block()
            if lanes.shapes[passed].stride == 0 and (holds := lanes.holds(passed, row)):
                builder.leave_if(
                    builder.binary("and", holds, builder.freeze(lanes.first(passed, row))), done, expect=True
                )
            failed = lanes.both(mask, [builder.invert(each) for each in lanes.where(passed, row)])
            is_uniform = lanes.shapes[passed].is_uniform_in_row
            with builder.when(
                builder.invert(lanes.first(passed, row)) if is_uniform else lanes.any(failed), expect=False
            ):
                for _, operands in lanes.each_lane(details, row, failed):
                    builder.append(check.clone([FALSE, *operands]))
            builder.continue_in(done)

    def _depart(self, node: Node, mask: Mask) -> None:
        builder, lanes, flow = self.builder, self.lanes, self.flow
        targets = flow.targets(node)
        if isinstance(node, Block) and node in flow.divergent:
            taken = lanes.where(node.terminator.operands[0], 0)
            for target, condition in zip(targets, (taken, list(map(builder.invert, taken))), strict=True):
                self._arrive(node, target, mask, lanes.both(mask, condition))
            builder.jump(self.blocks[flow.following(node, *targets)])
            return
        edges = [builder.block]
        if isinstance(node, Block) and len(targets) == 2:
            edges = [builder.new_block(), builder.new_block()]
            builder.branch(lanes.first(node.terminator.operands[0], 0), edges[0], edges[1])
        for target, builder.block in zip(targets, edges, strict=True):
            self._arrive(node, target, mask, mask)
            builder.jump(self.blocks[flow.following(node, target)])

    def _arrive(self, source: Node, target: Node, active: Mask, mask: Mask) -> None:
        """Hand the lanes of `mask`, and their values, to `target`.

        The other `active` lanes take the values too, which needs no new mask. They set their own if they ever arrive.
        """
        builder, is_awaited = self.builder, self.flow.is_awaited(target)
        for column, variable in enumerate(self.masks.get(target, ())):
            word = mask[column] if mask else constant(variable.type, -1)
            variable.set(builder.binary("or", variable.get(), word) if is_awaited else word)
        if isinstance(source, Block):
            # A loop has one back edge, so the lanes that take it all do so at once.
            block, is_merging = (target.header, False) if isinstance(target, Loop) else (target, is_awaited)
            for phi in block.phis:
                self._assign(phi, phi.incoming(source), active if is_merging else None)

    def _assign(self, phi: Instruction, value: Value, mask: Mask) -> None:
        lanes, active = self.lanes, self.lanes.conditions(mask or ())
        for row, variables in enumerate(self.phis[phi]):
            new: Sequence[Value] = (
                [lanes.first(value, row)] if lanes.shapes[phi].is_scalar else lanes.vectors(value, row)
            )
            for column, variable in enumerate(variables):
                variable.set(self.builder.select(active[column], new[column], variable.get()) if mask else new[column])
