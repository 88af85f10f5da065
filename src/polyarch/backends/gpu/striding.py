"""Unroll a loop whose step is not known until run time, such as one that strides by the range's size.

LLVM cannot count its trips, so each load would wait for its own trip's test. Here the tests of several trips are made
first, and if all pass, those trips run without them. The loop itself is left to run the last few.
"""

from collections.abc import Iterator, Mapping

from polyarch.ir.builder import Builder
from polyarch.ir.cfg import Graph, reachable
from polyarch.ir.copying import copy_blocks
from polyarch.ir.model import Block, Constant, Function, Instruction, Value
from polyarch.ir.primitives import can_run_early, is_pure, query_of
from polyarch.ir.types import GLOBAL

_ROLLED = {"llvm.loop": '!{!"llvm.loop.unroll.disable"}'}


def loads_global_memory(block: Block) -> bool:
    return any(each.op == "load" and each.address.type.space == GLOBAL for each in block.instructions)


class StridingLoop:
    def __init__(self, blocks: list[Block], entry: Block, latch: Block, test: Block) -> None:
        self.blocks, self.entry, self.latch, self.test = blocks, entry, latch, test
        self.body = [each for block in blocks for each in block.instructions]
        self.inside, self.phis = set(self.body), blocks[0].phis
        self.steering = reachable(test.terminator.operands, self._sources)

    @classmethod
    def match(cls, graph: Graph, blocks: list[Block], exits: list[Block]) -> "StridingLoop | None":
        sources = [each for each in graph.predecessors[blocks[0]] for to in each.successors if to is blocks[0]]
        if len(sources) != 2 or len(exits) != 1 or not graph.dominates(exits[0], sources[1]):
            return None
        found = cls(blocks, sources[0], sources[1], exits[0])
        return found if found._can_test_ahead() and found._gains() else None

    def _sources(self, value: Value) -> list[Value]:
        if not isinstance(value, Instruction) or value not in self.inside:
            return []
        return [value.incoming(self.latch)] if value in self.phis else value.operands

    def _can_test_ahead(self) -> bool:
        steps = (each for each in self.body if each in self.steering and each not in self.phis)
        return (
            self.test.terminator.op == "br"
            and all(can_run_early(each) or query_of(each) for each in steps)
            # Lanes may take different copies of the body, so it must not involve its neighbours.
            and all(is_pure(each) for each in self.body if each.op == "call")
        )

    def _gains(self) -> bool:
        behind_counters = reachable(self.steering.intersection(self.phis), self._sources)
        return (
            "llvm.loop" not in (self.latch.terminator.metadata or ())  # its author has chosen
            and any(not self._sources(each) and not isinstance(each, Constant) for each in behind_counters)
            and any(map(loads_global_memory, self.blocks))
        )

    def unroll(self, function: Function, trips: int) -> None:
        header, builder, rest = self.blocks[0], Builder(function), Block()
        start = builder.block
        self.entry.terminator.blocks = [start if each is header else each for each in self.entry.successors]
        carried = {phi: builder.emit("phi", phi.type) for phi in self.phis}
        for phi, own in carried.items():
            own.add_incoming(phi.incoming(self.entry), self.entry)
            phi.operands, phi.blocks = [own, phi.incoming(self.latch)], [rest, self.latch]

        builder.leave_if(builder.invert(self._all_stay(builder, carried, trips)), rest)
        values: Mapping[Instruction, Value] = carried
        for _ in range(trips):
            values = self._copy_trip(builder, values)
        for phi, own in carried.items():
            own.add_incoming(values[phi], builder.block)
        builder.jump(start)
        builder.block.terminator.metadata = self.latch.terminator.metadata = _ROLLED
        function.blocks.append(rest)
        Builder(function, rest).jump(header)

    def _following(self, values: Mapping[Value, Value]) -> dict[Instruction, Value]:
        return {phi: values.get(source := phi.incoming(self.latch), source) for phi in self.phis}

    def _all_stay(self, builder: Builder, carried: Mapping[Instruction, Value], trips: int) -> Value:
        """Whether each of the next trips passes its test."""
        branch, ahead = self.test.terminator, self._look_ahead(builder, carried)
        (test,), stays_if_true = branch.operands, branch.blocks[0] in self.blocks
        if stays_if_true and isinstance(test, Instruction) and self._rises_evenly_to_a_bound(test):
            (now, following), (counter, bound) = (next(ahead), next(ahead)), test.operands
            step, room = builder.sub(following[counter], now[counter]), builder.sub(now.get(bound, bound), now[counter])
            is_small = builder.compare("ult", step, (1 << counter.type.bits - 1) // trips)
            tests = [now[test], is_small, builder.compare("ugt", room, builder.mul(step, trips - 1))]
        else:
            outcomes = (next(ahead).get(test, test) for _ in range(trips))
            tests = [each if stays_if_true else builder.invert(each) for each in outcomes]
        return builder.fold("and", list(map(builder.freeze, tests)))

    def _rises_evenly_to_a_bound(self, test: Instruction) -> bool:
        def counters(value: Value) -> set[Value]:
            return reachable([value], self._sources).intersection(self.phis)

        if test.op != "icmp" or test.name not in ("slt", "ult") or counters(test.operands[1]):
            return False
        return any(
            test.operands[0] in (phi, following)
            and isinstance(following, Instruction)
            and following.op == "add"
            and [each for each in following.operands if counters(each)] == [phi]
            for phi, following in self._following({}).items()
        )

    def _look_ahead(self, builder: Builder, carried: Mapping[Instruction, Value]) -> Iterator[dict[Value, Value]]:
        """What steers each trip in turn."""
        while True:
            values: dict[Value, Value] = {phi: carried[phi] for phi in self.phis}
            for each in self.body:
                if each in self.steering and each not in values:
                    values[each] = copy = builder.append(each.clone([values.get(used, used) for used in each.operands]))
                    copy.flags = ""  # past the last trip a counter may overflow
            yield values
            carried = self._following(values)

    def _copy_trip(self, builder: Builder, carried: Mapping[Instruction, Value]) -> dict[Instruction, Value]:
        values: dict[Value, Value] = {phi: carried[phi] for phi in self.phis}
        twins = copy_blocks(self.blocks, values)
        builder.function.blocks += twins.values()
        header, test, latch = (twins[each] for each in (self.blocks[0], self.test, self.latch))
        test.terminator.operands = []
        test.terminator.blocks = [twins[each] for each in self.test.successors if each in twins]
        test.terminator.metadata = None
        builder.jump(header)
        builder.block = builder.new_block()
        latch.terminator.blocks = [builder.block if each is header else each for each in latch.successors]
        return self._following(values)
