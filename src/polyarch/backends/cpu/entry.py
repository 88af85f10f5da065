"""A kernel's entry point: `i32 (ptr arguments, ptr scratch, i64 first, i64 end)`.

It runs the work-groups from `first` up to `end`, in order, and gives 1 as soon as a check fails, else 0.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from polyarch.backends.checks import abandon_waits
from polyarch.backends.cpu.atomics import avoid_locks
from polyarch.backends.cpu.axes import order_axes
from polyarch.backends.cpu.bundles import merge_narrow_accesses, narrow_bundles
from polyarch.backends.cpu.flat import find_flat_bundles
from polyarch.backends.cpu.frame import GROUP_CAPACITY, Item, Scratch
from polyarch.backends.cpu.invariants import hoist_loads
from polyarch.backends.cpu.items import ItemLoops
from polyarch.backends.cpu.joins import merge_stores
from polyarch.backends.cpu.lockstep import fits_in_registers
from polyarch.backends.cpu.plans import (
    Limits,
    OneByOne,
    Plan,
    can_run_in_lockstep,
    plan_region,
    plan_sub_group,
    runs_once,
    vector_width,
)
from polyarch.backends.cpu.prefetching import add_prefetches
from polyarch.backends.cpu.prepare import simplify_operations, widen_indices
from polyarch.backends.cpu.private import place_private_arrays
from polyarch.backends.cpu.regions import IN_STEP, Region, Split
from polyarch.backends.cpu.shapes import Shapes
from polyarch.backends.cpu.streaming import Streams, streamed_stores
from polyarch.backends.cpu.sub_groups import lower_sub_groups
from polyarch.backends.cpu.vectorize import emit_scalar
from polyarch.backends.cpu.whole_group import join_light_steps, plan_whole_group, whole_gang
from polyarch.backends.lowering import in_slot_order, lower_queries, report_failure
from polyarch.fatbinary.signature import HIDDEN_SLOTS, MAX_ALIGNMENT, STATUS_WORDS, Signature, slots
from polyarch.ir.builder import Builder
from polyarch.ir.copying import copy_function
from polyarch.ir.model import FALSE, Argument, Block, Function, Instruction, Value, constant, undefined
from polyarch.ir.passes import local_layout, remove_dead_code, restore_dominance, rewrite
from polyarch.ir.primitives import BARRIER, CHECK, LINEAR_ID, SUB_GROUP_OPERATIONS, WORK_DIM, is_call, query_name
from polyarch.ir.scalarize import scalarize
from polyarch.ir.types import I32, I64, PTR, VOID
from polyarch.targets.options import Options
from polyarch.targets.table import Target

_CACHED_PRIVATE_BYTES = 16 << 10  # half of a small first-level cache
_AXES = range(3)
_SHORT_ROW, _LONGEST_SCALAR_ROW = 8, 2
_LARGEST_WITH_SHORT_ROWS = 300  # instructions


class Built(NamedTuple):
    functions: Sequence[Function]  # the entry point, then any that it calls
    signature: Signature
    plans: Sequence[tuple[Function, Plan | OneByOne]]  # for each region

    @property
    def has_whole_gang(self) -> bool:
        return any(isinstance(plan, Plan) and plan.usual.gang.is_whole_group for _, plan in self.plans)


def build_entry(kernel: Function, signature: Signature, target: Target, options: Options) -> Built:
    """Where one kind of launch gains much from code of its own, the entry passes such launches on to that."""
    width = vector_width(target, options)
    if width > 1 and not (signature.uses_groups or options.group_size):
        signature = signature._replace(axes=order_axes(kernel, width))
    entry, own = _Entry(kernel, signature, target, options), signature._replace(symbol=f"{signature.symbol}.special")
    is_whole = entry.gains_from_whole_sub_groups()
    if signature.exact_group:
        is_whole = is_whole and not signature.exact_group[0] % entry.sub_group_size
        return _Entry(kernel, signature, target, options, is_whole).build()
    if is_whole:
        special = _Entry(copy_function(kernel, {}), own, target, options, has_whole_sub_groups=True).build()
        built = entry.build(own.symbol, entry.has_rows_of_sub_groups)
    elif options.optimization > 1 and (steps := _row_steps(signature)):
        dense, names = copy_function(kernel, {}), (slot.name for slot in slots(signature._replace(hidden=())))
        pairs = zip(dense.arguments, names, strict=True)
        dense.replace({argument: constant(I64, steps[name]) for argument, name in pairs if name in steps})
        special = _Entry(dense, own, target, options).build()
        built = entry.build(own.symbol, partial(entry.has_arguments, steps))
    elif entry.gains_from_short_rows():
        narrow = options._replace(group_size=(_SHORT_ROW, _SHORT_ROW))
        special = _Entry(copy_function(kernel, {}), own, target, narrow).build()
        built = entry.build(own.symbol, partial(entry.has_rows_within, _SHORT_ROW))
    elif entry.gains_from_lone_items():
        special = _Entry(copy_function(kernel, {}), own, target, options._replace(vector_width=1)).build()
        built = entry.build(own.symbol, partial(entry.has_rows_within, _LONGEST_SCALAR_ROW))
    else:
        return entry.build()
    special.functions[0].is_internal = True
    signature = built.signature._replace(scratch_bytes=max(each.signature.scratch_bytes for each in (built, special)))
    return Built([*built.functions, *special.functions], signature, (special if is_whole else built).plans)


def _row_steps(signature: Signature) -> dict[str, int]:
    """The last stride of each array, if it is a slice whose rows are dense, as most are."""
    arrays = [each for each in signature.parameters if each.kind == "array" and signature.strided]
    has_rows = any(each.rank > 1 for each in arrays)
    return {f"{each.name}.stride.{each.rank - 1}": each.size for each in arrays if has_rows}


class _Entry:
    def __init__(
        self,
        kernel: Function,
        signature: Signature,
        target: Target,
        options: Options,
        has_whole_sub_groups: bool = False,
    ) -> None:
        self.kernel, self.target, self.options = kernel, target, options
        self.has_whole_sub_groups = has_whole_sub_groups
        self.sub_group_size = signature.sub_group_size or target.sub_group_sizes[0]
        # The groups to expect. The code is right for any other too.
        self.group = signature.exact_group or signature.required_group_size
        self.group = self.group or (options.group_size if signature.uses_groups else ())
        self.width = vector_width(target, options, *self.group[:1])
        is_free = signature.exact_group and not options.interleave
        self.whole_gang = whole_gang(signature.exact_group, self.width) if is_free else None
        self.calls = set(kernel.callees())
        # A kernel that asks for every local id and no other is making a linear id, and is seldom launched with rows.
        queries = "global_id", "group_id" if query_name("local_id", 2) in self.calls else "local_id"
        self.has_rows = any(query_name(query, signature.axes[1]) in self.calls for query in queries)
        hidden = {name for name in HIDDEN_SLOTS if "." in name and not name.startswith("group_offset")}
        hidden |= {name for name, call in (("work_dim", WORK_DIM), ("status", CHECK)) if call in self.calls}
        self.signature = signature._replace(hidden=in_slot_order(hidden))

        pointers = [Argument(PTR, f"noalias align {MAX_ALIGNMENT}") for _ in range(2)]
        self.function = Function(signature.symbol, [*pointers, Argument(I64), Argument(I64)], I32)
        self.builder = Builder(self.function)
        self.builder.continue_in(self.builder.new_block())  # the first block holds variables alone
        self.scratch = Scratch(self.builder, pointers[1])
        self.scratch_end = self.builder.emit("freeze", I64)  # its operand comes when all is reserved
        self.item = Item.placeholders()
        # The answer to each query that is the same for the whole group, by its name in the hidden slots. Here, and in
        # all that follows, axes are numbered in the order of `signature.axes`.
        self.known: dict[str, Value] = {}
        self.plans: list[tuple[Function, Plan | OneByOne]] = []

    def gains_from_whole_sub_groups(self) -> bool:
        is_used = not SUB_GROUP_OPERATIONS.isdisjoint(self.calls)
        fits = is_used and fits_in_registers(self.target, self.width, self.sub_group_size)
        return fits and can_run_in_lockstep(self.kernel)

    def has_rows_of_sub_groups(self) -> Value:
        lengths = self.builder.binary("or", self.known["local_size.0"], self.known["global_size.0"])
        return self.builder.compare("eq", self.builder.binary("urem", lengths, self.sub_group_size), 0)

    def gains_from_short_rows(self) -> bool:
        """Groups of 8 by 8 are common, and would leave half of each vector idle."""
        return self._may_see_any_group() and self.has_rows and self.width > _SHORT_ROW

    def gains_from_lone_items(self) -> bool:
        """Code that is written for CPUs often has one work-item in each group, and so no barrier."""
        return self._may_see_any_group() and not self.has_rows and BARRIER not in self.calls

    def _may_see_any_group(self) -> bool:
        options = self.options
        is_open = not (self.group or options.vector_width or options.interleave) and options.optimization > 1
        is_small = sum(1 for _ in self.kernel.instructions()) <= _LARGEST_WITH_SHORT_ROWS
        return is_open and is_small and self.signature.uses_groups

    def has_rows_within(self, length: int) -> Value:
        return self.builder.compare("ule", self.known["local_size.0"], length)

    def has_arguments(self, values: Mapping[str, int]) -> Value:
        builder, block = self.builder, self.function.arguments[0]
        found = (
            (builder.offset(block, slot.offset), slot.name) for slot in slots(self.signature) if slot.name in values
        )
        return builder.fold("and", [builder.compare("eq", builder.load(I64, at), values[name]) for at, name in found])

    def build(self, special: str = "", suits_special: Callable[[], Value] | None = None) -> Built:
        kernel, function = self.kernel, self.function
        scalarize(kernel)
        simplify_operations(kernel)
        self._load_arguments()
        if suits_special:
            with self.builder.when(suits_special()):
                self.builder.ret(self.builder.call(special, I32, *function.arguments))
        if CHECK in self.calls:
            abandon_waits(kernel, lambda: self.known["status"])
        with self._each_group() as size:
            lower_queries(kernel, self._answer)
            kernel.replace({each: self.item.position for each in kernel.instructions() if each.name == LINEAR_ID})
            if self.calls & SUB_GROUP_OPERATIONS and not self.has_whole_sub_groups:
                lower_sub_groups(kernel, self.item, self.scratch, self.sub_group_size, self.builder.fold("mul", size))
            limits = self._place_private_memory()
            streams = self._prepare_for_vectors(limits) if self.width > 1 else Streams()
            remove_dead_code(kernel)
            if self.whole_gang:
                join_light_steps(kernel, self.item, self.whole_gang, self.target)
            split = Split(kernel, self.builder, self.item, self.scratch, self.width)
            loops = ItemLoops(self.builder, self.item, size, self.target, self.scratch, streams)
            self._run_regions(split, loops, limits)
        if streams.stores:
            self.builder.emit("fence", VOID).ordering = "seq_cst"  # nothing else orders streamed stores
        self.builder.ret(constant(I32, 0))

        scratch_bytes = self.scratch.reserve(0, MAX_ALIGNMENT)
        self.scratch_end.operands = [constant(I64, scratch_bytes)]
        if self.whole_gang:  # what stays in registers then need not be stored too, even if a check may end the launch
            function.arguments[1].attributes += f" writable dereferenceable({scratch_bytes}) dead_on_return"
        self._lower_checks()
        avoid_locks(function)
        remove_dead_code(function)
        restore_dominance(function)
        return Built([function], self.signature._replace(scratch_bytes=scratch_bytes), self.plans)

    def _load_arguments(self) -> None:
        builder, arguments = self.builder, iter(self.kernel.arguments)
        values: dict[Value, Value] = {}
        for slot in slots(self.signature):
            address = builder.offset(self.function.arguments[0], slot.offset)
            if slot.parameter is None:
                field, _, axis = slot.name.partition(".")
                name = f"{field}.{self.signature.axes.index(int(axis))}" if axis else field
                self.known[name] = builder.load(PTR if name == "status" else I64, address)
            elif slot.parameter.kind == "record":
                values[next(arguments)] = address
            elif slot.parameter.kind == "local":
                # Counted in units of its alignment, so that later steps can see that.
                units = builder.binary("udiv", builder.add(builder.load(I64, address), self.scratch_end), MAX_ALIGNMENT)
                values[next(arguments)] = builder.offset(self.scratch.start, units, MAX_ALIGNMENT)
            else:
                argument = next(arguments)
                values[argument] = builder.load(argument.type, address)
        exact = enumerate(self.signature.exact_group)
        self.known |= {f"local_size.{axis}": constant(I64, extent) for axis, extent in exact}
        offsets, size = local_layout(self.kernel)
        start = self.scratch.reserve(size, max((variable.align for variable in offsets), default=1))
        values |= {variable: self.scratch.at(builder, start + offset) for variable, offset in offsets.items()}
        self.kernel.replace(values)

    @contextmanager
    def _each_group(self) -> Iterator[list[Value]]:
        """Gives the group's size. Ids are counted up, since dividing for each group would cost more."""
        builder, known = self.builder, self.known
        first, end = list[Value](self.function.arguments[2:])
        if self.options.check:
            # The checker's state takes no locks, so the thread that has the first group runs them all.
            with builder.when(builder.compare("ne", first, 0)):
                builder.ret(constant(I32, 0))
            end = builder.fold("mul", [known[f"num_groups.{axis}"] for axis in _AXES])
        counters = []
        rest: Value = first
        for axis in _AXES:
            counters.append(builder.variable(I64, builder.binary("urem", rest, known[f"num_groups.{axis}"])))
            rest = builder.binary("udiv", rest, known[f"num_groups.{axis}"])
        with builder.count(first, end):
            sizes = []
            for axis in _AXES:
                known[f"group_id.{axis}"] = counters[axis].get()
                full = known[f"local_size.{axis}"]
                start = builder.mul(known[f"group_id.{axis}"], full, "nuw nsw")
                left = builder.sub(known[f"global_size.{axis}"], start)
                sizes.append(full if self.signature.exact_group else builder.intrinsic("smin", left, full))
                if axis == 0 and self.has_whole_sub_groups:  # true already, but LLVM cannot know it
                    sizes[axis] = builder.binary("and", sizes[axis], -self.sub_group_size)
                known[f"first_id.{axis}"] = builder.add(start, known[f"global_offset.{axis}"], "nuw nsw")
                known[f"own_size.{axis}"] = sizes[axis]
            yield sizes
            carry: Value = constant(I64, 1)
            for axis in _AXES:
                following = builder.add(known[f"group_id.{axis}"], carry)
                wraps = builder.compare("eq", following, known[f"num_groups.{axis}"])
                counters[axis].set(builder.select(wraps, constant(I64, 0), following))
                carry = builder.resize(wraps, I64)

    def _answer(self, builder: Builder, query: str, axis: int) -> Value:
        axis = self.signature.axes.index(axis)
        if query == "local_id":
            return self.item[axis]
        if query == "global_id":
            return builder.add(self.known[f"first_id.{axis}"], self.item[axis], "nuw nsw")
        name = {"local_size": "own_size", "enqueued_local_size": "local_size"}.get(query, query)
        return self.known[query if query == "work_dim" else f"{name}.{axis}"]

    def _prepare_for_vectors(self, limits: Limits) -> Streams:
        kernel, known = self.kernel, self.known
        merge_stores(kernel)
        shapes = Shapes(kernel, self.item.shapes(by_row=False), self.width)
        hoist_loads(shapes)
        if narrow_bundles(shapes):
            flat = find_flat_bundles(Shapes(kernel, self.item.shapes(by_row=False), self.width, "all"))
            merge_narrow_accesses(kernel, narrow_bundles(shapes, flat))
        widen_indices(kernel, shapes)
        if limits.rows > 1 and self.signature.uses_groups:
            steps = {known["group_id.0"]: constant(I64, 1), known["first_id.0"]: known["local_size.0"]}
            add_prefetches(kernel, Shapes(kernel, self.item.shapes(by_row=True), self.width), steps)
        sizes = (known[f"global_size.{axis}"] for axis in _AXES)
        return Streams.for_launch(self.builder, streamed_stores(kernel), sizes, known["local_size.0"])

    def _place_private_memory(self) -> Limits:
        """Also gives the largest gang worth making."""
        width = self.width
        likely = (16 if self.signature.uses_groups else 64, 8) if self.has_rows else (64,)
        lanes, rows, *_ = *(self.group or likely), 1
        limits = Limits(width, lanes & -lanes, rows & -rows, 8 * width)
        if BARRIER in self.calls or self.calls & SUB_GROUP_OPERATIONS:
            place_private_arrays(self.kernel, self.scratch, self.item.position, GROUP_CAPACITY)
        elif sizes := [each.size for each in self.kernel.instructions() if each.op == "alloca"]:
            vectors = self.options.interleave or (4 if 4 * width * sum(sizes) <= _CACHED_PRIVATE_BYTES else 2)
            total = width * vectors if width > 1 else 1
            # Such a kernel's work is mostly in its arrays, so more lanes hide no misses.
            limits = limits._replace(total=total, scattered=total, lopsided=2 * width)
            place_private_arrays(self.kernel, self.scratch, self.item.lane, limits.total)
        return limits

    def _run_regions(self, split: Split, loops: ItemLoops, limits: Limits) -> None:
        builder = self.builder
        blocks: dict[Region | None, Block] = {region: builder.new_block() for region in (*split.regions, None)}
        builder.jump(blocks[split.regions[0]])
        builder.block = dispatcher = builder.new_block()
        self._dispatch([*split.by_priority, None], blocks)
        for region in split.regions:
            builder.block = blocks[region]
            for cleared in filter(None, region.successors) if split.stays_together else [region]:
                cleared.is_awaited.set(FALSE)
            builder.block.instructions += region.shared_loads
            if IN_STEP not in region.function.callees() and runs_once(region.function, self.item):
                emit_scalar(builder, region.function, {})
            else:
                plan = self._plan(region, limits)
                self.plans.append((region.function, plan))
                loops.emit(region.function, plan)
            if split.stays_together:
                self._dispatch(sorted(region.successors, key=lambda each: each is None) or [None], blocks)
            builder.jump(dispatcher)
        builder.block = blocks[None]

    def _plan(self, region: Region, limits: Limits) -> Plan | OneByOne:
        if self.whole_gang and IN_STEP in region.function.callees():
            return plan_whole_group(region, self.item, self.whole_gang)
        if SUB_GROUP_OPERATIONS.isdisjoint(region.function.callees()):
            return plan_region(region, self.item, limits, self.target, self.options)
        return plan_sub_group(region, self.item, self.width, self.sub_group_size)

    def _dispatch(self, choices: Sequence[Region | None], blocks: dict[Region | None, Block]) -> None:
        """Go to the first region that is awaited, or else to the last."""
        for region in filter(None, choices[:-1]):
            self.builder.leave_if(region.is_awaited.get(), blocks[region])
        self.builder.jump(blocks[choices[-1]])

    def _lower_checks(self) -> None:
        """Every failure goes to one block, which reports it and ends the launch."""
        if CHECK not in self.calls:
            return
        failure = Builder(self.function)
        details = [failure.variable(type) for type in (I32, *[I64] * (STATUS_WORDS - 1))]
        start = failure.block

        def lower(builder: Builder, instruction: Instruction) -> Value | None:
            if not is_call(instruction, CHECK):
                return None
            with builder.when(builder.invert(instruction.operands[0]), expect=False, then=start):
                for variable, value in zip(details, instruction.operands[1:], strict=True):
                    builder.store(value, variable.address)
            return undefined(VOID)

        rewrite(self.function, lower)
        self.function.blocks.append(start)
        report_failure(failure, self.known["status"], [variable.get() for variable in details])
        failure.ret(constant(I32, 1))
