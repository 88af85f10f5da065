"""Where the arms of a branch end by storing to one place, store once after them. That store needs no mask."""

from collections.abc import Hashable, Iterator, Sequence

from polyarch.ir.builder import Builder
from polyarch.ir.cfg import Graph, reverse_postorder
from polyarch.ir.model import ELEMENTWISE_OPS, Block, Function, Instruction, Value, integer_value
from polyarch.ir.passes import remove_dead_code
from polyarch.ir.primitives import is_pure

_REPEATABLE = ELEMENTWISE_OPS - {"freeze"}


def merge_stores(function: Function) -> None:
    merger, count = _Merger(function), len(function.blocks)
    for join, sources in merger.graph.predecessors.items():
        loop = merger.graph.innermost_loop.get(join)
        if len(sources) < 2 or (loop and loop.header is join):
            continue
        groups: dict[Hashable, list[Block]] = {}
        for arm in sources:
            if len(arm.successors) == 1 and (last := next(_closing_stores(arm), None)):
                groups.setdefault(merger.place(last), []).append(arm)
        for arms in groups.values():
            if len(arms) > 1:
                merger.merge(arms, join)
    if len(function.blocks) > count:
        remove_dead_code(function)  # the arms' own addresses


def _closing_stores(block: Block) -> Iterator[Instruction]:
    """From the last, those that nothing later in the block can observe."""
    for instruction in reversed(block.instructions[:-1]):
        if instruction.op == "store" and not instruction.is_ordered:
            yield instruction
        elif not is_pure(instruction):
            return


class _Merger:
    def __init__(self, function: Function) -> None:
        self.function, self.graph = function, Graph(function)
        self.homes: dict[Value, Block] = {}
        self.numbers: dict[Value, int] = {}  # equal for the same arithmetic on the same values
        forms: dict[Hashable, int] = {}
        for block in self.graph.order:
            for each in block.instructions:
                if each.op in _REPEATABLE:
                    form = (each.op, each.type, each.name, each.flags, each.size, *map(self._identity, each.operands))
                    self.homes[each], self.numbers[each] = block, forms.setdefault(form, len(forms))

    def _identity(self, value: Value) -> Hashable:
        known = integer_value(value)
        return self.numbers.get(value, value) if known is None else (value.type, known)

    def place(self, store: Instruction) -> Hashable:
        return self._identity(store.address), store.accessed_type, store.align

    def merge(self, arms: Sequence[Block], join: Block) -> None:
        matches: list[Sequence[Instruction]] = []
        for stores in zip(*map(_closing_stores, arms), strict=False):
            if len(set(map(self.place, stores))) > 1:
                break
            matches.append(stores)
        matches.reverse()
        builder = Builder(self.function)
        for phi in join.phis:
            value = _choose(builder, arms, list(map(phi.incoming, arms)))
            kept = [pair for pair in zip(phi.operands, phi.blocks, strict=True) if pair[1] not in arms]
            phi.operands, phi.blocks = [each for each, _ in kept], [each for _, each in kept]
            phi.add_incoming(value, builder.block)
        values = [_choose(builder, arms, [store.operands[0] for store in stores]) for stores in matches]
        for value, (first, *_) in zip(values, matches, strict=True):
            builder.append(first.clone([value, self._compute_again(builder, first.address, join)]))
        builder.jump(join)
        moved = {store for stores in matches for store in stores}
        for arm in arms:
            arm.instructions = [each for each in arm.instructions if each not in moved]
            arm.terminator.blocks = [builder.block]

    def _compute_again(self, builder: Builder, address: Value, join: Block) -> Value:
        """A choice among the arms' own addresses would hide their stride."""

        def inputs(value: Value) -> Sequence[Value]:
            is_missing = value in self.homes and not self.graph.dominates(self.homes[value], join)
            return value.operands if isinstance(value, Instruction) and is_missing else ()

        copies: dict[Value, Value] = {}
        for each in reversed(reverse_postorder(address, inputs)):
            operands = [copies[operand] for operand in inputs(each)]
            copies[each] = builder.append(each.clone(operands)) if isinstance(each, Instruction) and operands else each
        return copies[address]


def _choose(builder: Builder, arms: Sequence[Block], values: Sequence[Value]) -> Value:
    if len(set(values)) == 1:
        return values[0]
    phi = builder.emit("phi", values[0].type, *values)
    phi.blocks = list(arms)
    return phi
