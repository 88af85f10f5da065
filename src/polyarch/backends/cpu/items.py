"""The loops that run one region for every work-item of a group."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from polyarch.backends.cpu.cost import Version
from polyarch.backends.cpu.frame import Item, Scratch
from polyarch.backends.cpu.lanes import Lanes
from polyarch.backends.cpu.memory import Memory
from polyarch.backends.cpu.plans import OneByOne, Plan
from polyarch.backends.cpu.streaming import Streams
from polyarch.backends.cpu.trips import Probe
from polyarch.backends.cpu.vectorize import GangEmitter, emit_preflight, emit_scalar
from polyarch.ir.builder import Builder
from polyarch.ir.model import FALSE, Function, Value, constant
from polyarch.ir.types import I64
from polyarch.targets.table import Target

_ZERO = constant(I64, 0)


class ItemLoops:
    def __init__(
        self, builder: Builder, item: Item, size: Sequence[Value], target: Target, scratch: Scratch, streams: Streams
    ) -> None:
        """`size` is this group's own, which is smaller at the edge of the range."""
        self.builder, self.item, self.size, self.target, self.scratch = builder, item, size, target, scratch
        self.streams = streams

    def emit(self, function: Function, plan: Plan | OneByOne) -> None:
        builder = self.builder
        if isinstance(plan, Plan) and plan.usual.gang.is_whole_group:
            self._full_gang(plan.usual, self._lanes(plan.usual, _ZERO, _ZERO, _ZERO))
            return
        sub_groups = builder.variable(I64, 0)
        with self._planes(function) as (z, height), builder.count(0, height, _rows_of(plan)) as y:
            if isinstance(plan, OneByOne):
                self._one_by_one(function, _ZERO, self.size[0], y, z)
            elif plan.general is None:
                with builder.count(0, self.size[0], plan.usual.gang.lanes) as x:
                    # LLVM folds the lanes' numbers to constants once it sees that a gang is aligned.
                    lanes = self._lanes(plan.usual, builder.binary("and", x, -plan.usual.gang.lanes), y, z)
                    lanes.set_firsts(self.item.position, [builder.mul(sub_groups.get(), lanes.gang.lanes, "nuw nsw")])
                    self._full_gang(plan.usual, lanes)
                    sub_groups.set(builder.add(sub_groups.get(), 1))
            elif plan.fast is None:
                self._general(function, plan, _ZERO, self.size[0], y, z)
            else:
                self._row_of_gangs(function, plan, y, z, height)

    def _full_gang(self, version: Version, lanes: Lanes) -> None:
        GangEmitter(Memory(lanes, self.scratch, version.bundles, self.streams), None).emit()

    @contextmanager
    def _planes(self, function: Function) -> Iterator[tuple[Value, Value]]:
        """A region that knows neither y nor z sees the group as one tall plane."""
        if any(operand in (self.item.y, self.item.z) for each in function.instructions() for operand in each.operands):
            with self.builder.count(0, self.size[2]) as z:
                yield z, self.size[1]
        else:
            yield _ZERO, self.builder.mul(self.size[1], self.size[2], "nuw nsw")

    def _row_of_gangs(self, function: Function, plan: Plan, y: Value, z: Value, height: Value) -> None:
        builder, fast, gang, length = self.builder, plan.usual, plan.usual.gang, self.size[0]
        position = builder.variable(I64, 0)
        with builder.loop() as done:
            # The fast gangs have a loop of their own, which keeps the general code's values out of its registers.
            with builder.loop() as slow:
                x = position.get()
                x_end, y_end = builder.add(x, gang.lanes, "nuw nsw"), builder.add(y, gang.rows, "nuw nsw")
                fits = builder.binary(
                    "and", builder.compare("sle", x_end, length), builder.compare("sle", y_end, height)
                )
                builder.leave_if(builder.invert(fits), slow)
                builder.leave_if(builder.invert(emit_preflight(self._lanes(fast, x, y, z))), slow, expect=False)
                if plan.balance:
                    builder.leave_if(builder.invert(self._is_balanced(*plan.balance, x, x_end, y, z)), slow)
                self._full_gang(fast, self._lanes(fast, x, y, z))
                position.set(x_end)
            builder.leave_if(builder.compare("sge", x, length), done, expect=True)
            x_end = builder.intrinsic("smin", x_end, length)
            if gang.rows == 1:
                self._general(function, plan, x, x_end, y, z)
            else:
                with builder.count(y, builder.intrinsic("smin", y_end, height)) as row:
                    self._general(function, plan, x, x_end, row, z)
            position.set(x_end)

    def _general(self, function: Function, plan: Plan, start: Value, stop: Value, y: Value, z: Value) -> None:
        builder, general = self.builder, plan.general
        assert general
        position = builder.variable(I64, start)
        with builder.loop() as done:
            x = position.get()
            count = builder.intrinsic("smin", builder.sub(stop, x), general.gang.lanes)
            advance = builder.new_block()
            following, tests = builder.add(x, count, "nuw nsw"), list[Value]()
            if plan.worthwhile:
                tests.append(emit_preflight(self._lanes(plan.worthwhile, x, y, z)))
            if plan.balance:
                tests.append(self._is_balanced(*plan.balance, x, following, y, z))
            if tests:
                with builder.when(builder.invert(builder.fold("and", tests)), then=advance):
                    position.set(following)
                    self._one_by_one(function, x, following, y, z)
            # Where an index wraps, work-items go one at a time: every stride is right for the first lane.
            count = builder.select(emit_preflight(self._lanes(general, x, y, z)), count, 1)
            lanes = self._lanes(general, x, y, z)
            GangEmitter(Memory(lanes, self.scratch, general.bundles, Streams()), lanes.first_lanes(count)).emit()
            position.set(builder.add(x, count, "nuw nsw"))
            builder.continue_in(advance)
            builder.leave_if(builder.compare("sge", position.get(), stop), done)

    def _is_balanced(self, probe: Probe, least_share: float, start: Value, stop: Value, y: Value, z: Value) -> Value:
        """Whether the work-items' mean count of trips is at least that share of their greatest."""
        builder = self.builder
        distance, total, longest = (builder.variable(I64, 0) for _ in range(3))
        with builder.count(start, stop) as x:
            distance.set(0)
            emit_scalar(builder, probe.function, self._own_ids(x, y, z) | {probe.distance: distance.address})
            trips = builder.intrinsic("abs", distance.get(), FALSE)
            total.set(builder.add(total.get(), trips))
            longest.set(builder.intrinsic("umax", longest.get(), trips))
        waited = builder.mul(longest.get(), builder.sub(stop, start))
        return builder.compare("uge", builder.mul(total.get(), 100), builder.mul(waited, round(100 * least_share)))

    def _one_by_one(self, function: Function, start: Value, stop: Value, y: Value, z: Value) -> None:
        with self.builder.count(start, stop) as x:
            emit_scalar(self.builder, function, self._own_ids(x, y, z))

    def _own_ids(self, x: Value, y: Value, z: Value) -> dict[Value, Value]:
        return {key: rows[0] for key, rows in self._ids(x, y, z, 1, 1).items()}

    def _lanes(self, version: Version, x: Value, y: Value, z: Value) -> Lanes:
        gang = version.gang
        return Lanes(self.builder, self.target, gang, version.shapes, self._ids(x, y, z, gang.rows, gang.lanes))

    def _ids(self, x: Value, y: Value, z: Value, rows: int, lanes: int) -> dict[Value, list[Value]]:
        """The ids in the first lane of each row."""
        builder, item = self.builder, self.item
        ys = [builder.add(y, row, "nuw nsw") for row in range(rows)]
        lines = [builder.add(each, builder.mul(z, self.size[1])) for each in ys]
        return {
            item.x: [x],
            item.y: ys,
            item.z: [z],
            item.position: [builder.add(builder.mul(line, self.size[0]), x) for line in lines],
            item.lane: [constant(I64, row * lanes) for row in range(rows)],
        }


def _rows_of(plan: Plan | OneByOne) -> int:
    return plan.usual.gang.rows if isinstance(plan, Plan) else 1
