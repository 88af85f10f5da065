"""Loads, stores and atomics for a gang, by the cheapest way that the address's shape allows."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from polyarch.backends.cpu.atomics import as_one_update, lane_by_lane, updates_one_element
from polyarch.backends.cpu.blocks import find_subscript, locate_blocks
from polyarch.backends.cpu.bundles import CHUNK_BYTES, WIDEST_SHUFFLED_STEP, Bundle, element_step, goes_down_a_column
from polyarch.backends.cpu.flat import is_contiguous, piece_length
from polyarch.backends.cpu.frame import CACHE_LINE, Scratch
from polyarch.backends.cpu.lanes import Lanes, Mask
from polyarch.backends.cpu.streaming import Streams
from polyarch.backends.cpu.tables import can_permute, find_table, is_readable, look_up, permute
from polyarch.backends.cpu.transposition import by_element, by_lane
from polyarch.fatbinary.signature import SCRATCH_PADDING
from polyarch.ir import types
from polyarch.ir.addresses import linear_address
from polyarch.ir.model import Argument, Instruction, Poison, Value, constant, undefined
from polyarch.ir.types import F32, I1, I32, I64, LOCAL, PTR, VOID, Type

_READ_DATA_SOON = (0, 3, 1)

# A condition (None for always), and what to emit if it holds and no earlier one did. That gives a vector for each
# column of each member of the bundle, member by member.
Way = tuple[Value | None, Callable[[], Sequence[Value]]]


class Stretch(NamedTuple):
    """Where one row's lanes lie, if they are so close together that whole vectors can be accessed."""

    step: int  # in elements
    holds: Value | None  # None if it is certain
    starts: Sequence[Value]  # the lowest address in each vector
    picks: Sequence[Value] = ()  # for each vector, how its lanes are exchanged, if they are


class Memory:
    def __init__(self, lanes: Lanes, scratch: Scratch, bundles: Mapping[Instruction, Bundle], streams: Streams) -> None:
        self.lanes, self.builder, self.gang, self.target = lanes, lanes.builder, lanes.gang, lanes.target
        self.scratch, self.bundles, self.streams = scratch, bundles, streams

    def emit(self, access: Instruction, mask: Mask) -> None:
        lanes, bundle = self.lanes, self.bundles.get(access) or Bundle.alone(access)
        if access is not bundle.leader:
            return
        rows = lanes.rows(*bundle.places, *(operand for member in bundle.places for operand in member.operands))
        if not access.is_ordered and all(lanes.shapes[operand].is_uniform_in_row for operand in access.operands):
            lanes.set_firsts(access, [lanes.scalar_copy(access, row) for row in rows])
            return
        if mask is None and access not in self.bundles and (length := self._adjacent_rows(access)):
            self._across_rows(access, length)
            return
        ways = self._ordered_ways if access.is_ordered else self._load_ways if access.op == "load" else self._store_ways
        ways = self._flat_ways if bundle.is_flat else ways
        columns, results = self.gang.columns, [member.type for member in bundle.places if member.type is not VOID]
        loaded = [self._choose(ways(bundle, row, mask), results) for row in rows]
        for index, member in enumerate(bundle.places if results else ()):
            own = [vectors[index * columns : (index + 1) * columns] for vectors in loaded]
            lanes.set_vectors(member, own[: len(lanes.rows(member))], mask)

    def _adjacent_rows(self, access: Instruction) -> int:
        """How many rows can share a chunk, if the access goes down a column as in a transpose."""
        type, shapes = access.accessed_type, self.lanes.shapes
        length = min(self.gang.rows, self.gang.width, CHUNK_BYTES // type.size)
        return length if length > 1 and goes_down_a_column(access, shapes) else 0

    def _across_rows(self, access: Instruction, length: int) -> None:
        builder, lanes, alone = self.builder, self.lanes, Bundle.alone(access)
        loaded: list[list[Value]] = []
        for top in range(0, self.gang.rows, length):
            rows = range(top, top + length)
            first, *others = (lanes.picker(access.address, row, True)(constant(I64, 0)) for row in rows)
            size = access.accessed_type.size
            tests = [builder.compare("eq", each, builder.offset(first, n * size)) for n, each in enumerate(others, 1)]

            def together(rows: range = rows) -> list[Value]:
                addresses = self._lane_addresses(access, rows[0], None)
                if access.op == "load":
                    return [
                        each for row in zip(*self._read_chunks(access, addresses, length), strict=True) for each in row
                    ]
                columns = zip(*(lanes.vectors(access.operands[0], row) for row in rows), strict=True)
                return self._write_chunks(access, addresses, list(columns))

            def apart(rows: range = rows) -> list[Value]:
                emit = self._gather if access.op == "load" else self._scatter
                return [each for row in rows for each in emit(alone, row, None)]

            ways = [(builder.freeze(builder.fold("and", tests)), together), (None, apart)]
            vectors, columns = self._choose(ways, [access.type] * length * (access.op == "load")), self.gang.columns
            loaded += [vectors[start : start + columns] for start in range(0, len(vectors), columns)]
        if loaded:
            lanes.set_vectors(access, loaded, None)

    def prefetch(self, address: Value, mask: Mask) -> None:
        """The line that a row starts in has often come already, with the tile before."""
        span = 0 if mask else (self.lanes.shapes[address].stride or 0) * self.gang.lanes
        for row in self.lanes.rows(address):
            for end in range(span, 0, -CACHE_LINE):
                line = self.builder.offset(self.lanes.first(address, row), end - 1)
                self.builder.call("llvm.prefetch", VOID, line, *(constant(I32, each) for each in _READ_DATA_SOON))

    def is_one_blend(self, store: Instruction) -> bool:
        """Whether a masked store needs no branch."""
        shape = self.lanes.shapes[store.address]
        is_whole = shape.is_scalar and element_step(shape.stride, store.accessed_type) == 1
        return is_whole and not store.is_ordered and (self.target.has_mask_registers or self._is_padded(store))

    def _choose(self, ways: Sequence[Way], result_types: Sequence[Type]) -> list[Value]:
        builder = self.builder
        vectors = [self.lanes.vector_type(type) for type in result_types for _ in range(self.gang.columns)]
        if ways[0][0] is None:
            return [builder.cast("bitcast", *pair) for pair in zip(ways[0][1](), vectors, strict=True)]
        done, results = builder.new_block(), list(map(builder.variable, vectors))
        for condition, emit in ways:
            otherwise = builder.new_block()
            if condition:
                builder.leave_if(builder.invert(condition), otherwise, expect=False)
            for result, value in zip(results, emit(), strict=True):
                result.set(builder.cast("bitcast", value, result.type))
            builder.jump(done)
            builder.block = otherwise
            if condition is None:
                break
        builder.jump(done)
        builder.block = done
        return [result.get() for result in results]

    def _stretch(self, bundle: Bundle, row: int) -> Stretch | None:
        lanes, address, type = self.lanes, bundle.leader.address, bundle.leader.accessed_type
        subscript = find_subscript(address, lanes.shapes)
        step = element_step(subscript.stride if subscript else lanes.shapes[address].stride, type)
        if step is None or not bundle.span <= max(1, abs(step)) <= WIDEST_SHUFFLED_STEP:
            return None
        if not subscript:
            return Stretch(step, lanes.holds(address, row), self._column_starts(bundle, row, step))
        blocks = locate_blocks(lanes, subscript, row, type.bits == 32 and can_permute(self.target, self.gang.width))
        return Stretch(
            step, blocks.holds, [self.builder.offset(each, -bundle.lead) for each in blocks.starts], blocks.picks
        )

    def _exchange(self, stretch: Stretch, column: int, vector: Value) -> Value:
        """From the order of lanes to that of memory, or back. It takes a mask too."""
        if not stretch.picks:
            return vector
        builder, words = self.builder, self.lanes.vector_type(I32)
        there, back = ("sext", "trunc") if vector.type.scalar is I1 else ("bitcast", "bitcast")
        moved = permute(builder, [builder.freeze(builder.cast(there, vector, words))], stretch.picks[column])
        return builder.cast(back, moved, vector.type)

    def _is_padded(self, access: Instruction) -> bool:
        """Whether inactive lanes may touch their addresses: no other thread sees them, and they are mapped."""
        stride = self.lanes.shapes[access.address].stride
        # With no stride, nothing ties a vector that has no active lane to one that has.
        is_near = self.gang.columns == 1 if stride is None else abs(stride) * self.gang.lanes <= SCRATCH_PADDING
        return access.address.type.space == LOCAL and is_near

    def _is_chunked(self, bundle: Bundle) -> bool:
        """Whether each lane's elements can be moved by one instruction."""
        return 1 < bundle.span <= min(self.gang.width, CHUNK_BYTES // bundle.leader.accessed_type.size)

    def _has_scatter(self, access: Instruction) -> bool:
        return self.target.has_mask_registers and access.accessed_type.bits in (32, 64)

    def _if_full(self, condition: Value | None, mask: Sequence[Value]) -> Value:
        is_full = self.lanes.all(mask)
        return self.builder.binary("and", condition, is_full) if condition else is_full

    def _column_starts(self, bundle: Bundle, row: int, step: int) -> list[Value]:
        """The lowest address in each vector."""
        width, first = self.gang.width, self.lanes.first(bundle.leader.address, row)
        lowest = (column * width * step + min(0, step * (width - 1)) for column in range(self.gang.columns))
        return [self.builder.offset(first, each * bundle.leader.accessed_type.size - bundle.lead) for each in lowest]

    def _by_member(self, bundle: Bundle, columns: Sequence[Sequence[Value] | Mapping[int, Value]]) -> list[Value]:
        return [column[place] for place in bundle.places.values() for column in columns]

    # Loads

    def _load_ways(self, bundle: Bundle, row: int, mask: Mask) -> list[Way]:
        load, ways = bundle.leader, list[Way]()
        if stretch := self._stretch(bundle, row):
            step, holds, whole = stretch.step, stretch.holds, partial(self._load_whole, bundle, row, stretch)
            has_instruction = self.target.has_mask_registers or (self.target.vector_bits > 128 and load.type.size >= 4)
            if mask is None or step == 0 or self._is_padded(load):
                ways.append((holds, partial(whole, None)))
            elif step > 0 and (step == 1 or self.target.has_mask_registers) and has_instruction:
                ways.append((holds, partial(whole, mask)))
            else:
                ways.append((self._if_full(holds, mask), partial(whole, None)))
        if bundle.span == 1 and (table := find_table(load, self.lanes.shapes, self.target, self.gang.width)):
            ways.append((is_readable(self.lanes, load, table, row), partial(look_up, self.lanes, load, table, row)))
        return [
            *ways,
            (None, partial(self._load_chunks if self._is_chunked(bundle) else self._gather, bundle, row, mask)),
        ]

    def _load_whole(self, bundle: Bundle, row: int, stretch: Stretch, mask: Mask) -> list[Value]:
        builder, width, load, step = self.builder, self.gang.width, bundle.leader, stretch.step
        if step == 0:
            return [builder.splat(self.lanes.scalar_copy(load, row), width)] * self.gang.columns
        type, length, columns = self.lanes.vector_type(load.type), abs(step) * (width - 1) + bundle.span, []
        # The last piece overlaps the one before, so that nothing past the last lane is read.
        offsets = [min(offset, length - width) for offset in range(0, length, width)]
        skew = self._skew(load) if step == 1 else 0
        for column, start in enumerate(stretch.starts):
            pieces: list[Value] = []
            active = self._exchange(stretch, column, mask[column]) if mask else None
            for offset in offsets:
                address = builder.offset(start, offset, load.type.size)
                if mask:
                    wanted = self._piece_mask(bundle, step, offset, active)
                    pieces.append(builder.call("llvm.masked.load", type, address, wanted, Poison(type)))
                elif skew:
                    lower = builder.offset(address, -skew, load.type.size)
                    pair = (builder.load(type, builder.offset(lower, each, type.size), load.align) for each in (0, 1))
                    pieces.append(builder.shuffle(next(pair), next(pair), range(skew, skew + width)))
                else:
                    pieces.append(builder.load(type, address, load.align))
            whole, members = builder.concatenate(pieces), {}
            for place in bundle.places.values():
                elements = range(place, length, abs(step))[:width][:: 1 if step > 0 else -1]
                picks = [each // width * width + each - offsets[each // width] for each in elements]
                members[place] = self._exchange(
                    stretch, column, whole if step == 1 else builder.shuffle(whole, None, picks)
                )
            columns.append(members)
        return self._by_member(bundle, columns)

    def _skew(self, load: Instruction) -> int:
        """How many elements past a vector's boundary a whole group's load starts in local memory, if that is known.

        A load that straddles two recent stores stalls. Two aligned loads do not, and LLVM keeps them in registers.
        """
        shapes, size, span = self.lanes.shapes, load.type.size, load.type.size * self.gang.width
        if not self.gang.is_whole_group or load.address.type.space != LOCAL:
            return 0
        if any(load in block.instructions for block in shapes.graph.innermost_loop):  # there they would spill
            return 0
        terms, offset = linear_address(load.address)
        is_known = all(
            factor % span == 0 or (isinstance(value, Argument) and (value.type is PTR or shapes[value].stride))
            for value, _, factor in terms
        )
        return offset % span // size if is_known and offset % size == 0 else 0

    def _piece_mask(self, bundle: Bundle, step: int, offset: int, active: Value | None) -> Value:
        """Which elements of the vector at `offset` belong to the bundle in an active lane."""
        width, type = self.gang.width, self.lanes.vector_type(I1)
        lanes = self.lanes.conditions([active])[0] if active else constant(type, 1)
        if step == 1:
            return lanes
        owners = (divmod(element, abs(step)) for element in range(offset, offset + width))
        picks = [(lane if step > 0 else width - 1 - lane) if place < bundle.span else width for lane, place in owners]
        return self.builder.shuffle(lanes, constant(type, 0), picks)

    def _lane_addresses(self, load: Instruction, row: int, mask: Mask) -> list[Value]:
        if mask is None:
            return [address for _, (address,) in self.lanes.each_lane([load.address], row, None)]
        # Inactive lanes read scratch memory, which takes no branches.
        builder, width = self.builder, self.gang.width
        spare = builder.cast("addrspacecast", self.scratch.at(builder, CHUNK_BYTES), load.address.type)
        pairs = zip(self.lanes.conditions(mask), self.lanes.vectors(load.address, row), strict=True)
        vectors = [builder.select(active, vector, builder.splat(spare, width)) for active, vector in pairs]
        return [builder.extract(vector, lane) for vector in vectors for lane in range(width)]

    def _load_chunks(self, bundle: Bundle, row: int, mask: Mask) -> list[Value]:
        addresses = [self.builder.offset(each, -bundle.lead) for each in self._lane_addresses(bundle.leader, row, mask)]
        return self._by_member(bundle, self._read_chunks(bundle.leader, addresses, bundle.span))

    def _read_chunks(self, load: Instruction, addresses: Sequence[Value], length: int) -> list[list[Value]]:
        """For each column, a vector for each place in a chunk."""
        builder, width = self.builder, self.gang.width
        padded = [each if each < length else -1 for each in range(1 << (length - 1).bit_length())]
        chunks: list[Value] = [builder.load(types.vector(load.type, length), each, load.align) for each in addresses]
        if len(padded) > length:
            chunks = [builder.shuffle(chunk, None, padded) for chunk in chunks]
        return [by_element(builder, chunks[lane : lane + width]) for lane in range(0, len(chunks), width)]

    def _gather(self, bundle: Bundle, row: int, mask: Mask) -> list[Value]:
        lanes, builder, width, load = self.lanes, self.builder, self.gang.width, bundle.leader
        type, vectors = lanes.vector_type(load.type), list[Value]()
        distances = [place * load.type.size - bundle.lead for place in bundle.places.values()]
        if self._has_scatter(load) and (mask or not lanes.shapes[load.address].is_scalar):
            pairs = list(zip(self._address_vectors(load.address, row), self._active(mask), strict=True))
            return [
                builder.call("llvm.masked.gather", type, builder.offset(addresses, distance), active, undefined(type))
                for distance in distances
                for addresses, active in pairs
            ]
        addresses = self._lane_addresses(load, row, mask)
        for distance in distances:
            values = [builder.append(load.clone([builder.offset(address, distance)])) for address in addresses]
            vectors += [builder.compose(type, values[lane : lane + width]) for lane in range(0, len(values), width)]
        return vectors

    def _address_vectors(self, address: Value, row: int) -> list[Value]:
        """Offsets in scratch memory fit 32 bits, so one instruction takes twice as many of them as of addresses."""
        lanes, builder, steps = self.lanes, self.builder, self.scratch.steps_to(address)
        if not steps:
            return lanes.vectors(address, row)
        type = lanes.vector_type(I32)
        terms = [
            [builder.mul(builder.resize(each, type, True), step.size) for each in lanes.vectors(step.operands[1], row)]
            for step in steps
        ]
        return [builder.offset(self.scratch.start, builder.fold("add", column)) for column in zip(*terms, strict=True)]

    def _active(self, mask: Mask) -> list[Value]:
        return self.lanes.conditions(mask) if mask else [constant(self.lanes.vector_type(I1), 1)] * self.gang.columns

    # Stores

    def _store_ways(self, bundle: Bundle, row: int, mask: Mask) -> list[Way]:
        store, ways = bundle.leader, list[Way]()
        if (stretch := self._stretch(bundle, row)) and stretch.step:
            step, holds, whole = stretch.step, stretch.holds, partial(self._store_whole, bundle, row, stretch)
            is_dense = bundle.span == abs(step)
            blends = self.target.has_mask_registers or self._is_padded(store)
            if is_dense and mask is None and holds is None and step > 0 and store in self.streams.stores:
                pays = self.streams.pays(self.builder, stretch.starts[0], step * store.accessed_type.size)
                ways.append((pays, partial(whole, None, is_streamed=True)))
            if is_dense and mask is not None and not blends:
                ways.append((self._if_full(holds, mask), partial(whole, None)))
            # AVX2's masked store is slower than storing lane by lane on some processors, but is far less code.
            has_instruction = self.target.vector_bits > 128 and store.accessed_type.size >= 4
            if blends or (is_dense and (mask is None or has_instruction)):
                ways.append((holds, partial(whole, mask)))
        is_chunked = mask is None and self._is_chunked(bundle) and bundle.span.bit_count() == 1
        return [*ways, (None, partial(self._store_chunks if is_chunked else self._scatter, bundle, row, mask))]

    def _stored(self, bundle: Bundle, row: int) -> list[Sequence[Value]]:
        """For each column, the vector for each place."""
        type = self.lanes.vector_type(bundle.leader.accessed_type)
        members = (self.lanes.vectors(member.operands[0], row) for member in bundle.places)
        return [[self.builder.cast("bitcast", each, type) for each in column] for column in zip(*members, strict=True)]

    def _store_whole(
        self, bundle: Bundle, row: int, stretch: Stretch, mask: Mask, is_streamed: bool = False
    ) -> list[Value]:
        builder, width, store, step = self.builder, self.gang.width, bundle.leader, stretch.step
        owners = (divmod(element, abs(step)) for element in range(abs(step) * width))
        picks = [
            min(place, bundle.span - 1) * width + (lane if step > 0 else width - 1 - lane) for lane, place in owners
        ]
        for column, (vectors, start) in enumerate(zip(self._stored(bundle, row), stretch.starts, strict=True)):
            whole = builder.concatenate([self._exchange(stretch, column, each) for each in vectors])
            active = self._exchange(stretch, column, mask[column]) if mask else None
            for offset in range(0, len(picks), width):
                value = whole if step == 1 else builder.shuffle(whole, None, picks[offset : offset + width])
                address = builder.offset(start, offset, store.accessed_type.size)
                if is_streamed:
                    self.streams.store(builder, value, address)
                elif mask is None and bundle.span == abs(step):
                    builder.store(value, address, store.align)
                else:
                    self._store_some(store, value, address, self._piece_mask(bundle, step, offset, active))
        return []

    def _store_some(self, store: Instruction, value: Value, address: Value, wanted: Value) -> None:
        if not self._is_padded(store):
            self.builder.call("llvm.masked.store", VOID, self._hide_truncation(value), address, wanted)
            return
        # A later load cannot take its value from a masked store. `volatile` stops LLVM from making this into one.
        old = self.builder.load(value.type, address, store.align)
        old.flags = "volatile" if self.target.has_mask_registers and not self.gang.is_whole_group else ""
        self.builder.store(self.builder.select(wanted, value, old), address, store.align)

    def _hide_truncation(self, value: Value) -> Value:
        """If a mask turns out to have one lane, LLVM 22 stores that lane as it was before it was truncated."""
        builder, type = self.builder, value.type
        if not self.target.has_mask_registers or type.scalar.kind == "float" or type.scalar.size == 8:
            return value
        whole = value if type.size >= F32.size else builder.concatenate([value, value])
        return builder.shuffle(self.lanes.opaque(whole), None, range(type.count))

    def _store_chunks(self, bundle: Bundle, row: int, mask: Mask) -> list[Value]:
        addresses = [self.builder.offset(each, -bundle.lead) for each in self._lane_addresses(bundle.leader, row, None)]
        return self._write_chunks(bundle.leader, addresses, self._stored(bundle, row))

    def _write_chunks(
        self, store: Instruction, addresses: Sequence[Value], columns: Sequence[Sequence[Value]]
    ) -> list[Value]:
        chunks = [chunk for vectors in columns for chunk in by_lane(self.builder, vectors)]
        for chunk, address in zip(chunks, addresses, strict=True):
            self.builder.store(chunk, address, store.align)
        return []

    def _scatter(self, bundle: Bundle, row: int, mask: Mask) -> list[Value]:
        builder, lanes = self.builder, self.lanes
        # The instruction is slower than unrolled stores, or than the one store of `if (id == 0) *total = x`.
        if mask is None or lanes.shapes[bundle.leader.address].stride == 0 or not self._has_scatter(bundle.leader):
            operands = [operand for member in bundle.places for operand in member.operands]
            for _, picked in lanes.each_lane(operands, row, mask):
                for index, member in enumerate(bundle.places):
                    builder.append(member.clone(picked[2 * index : 2 * index + 2]))
            return []
        for member in bundle.places:
            values, addresses = lanes.vectors(member.operands[0], row), self._address_vectors(member.address, row)
            for column in zip(values, addresses, self._active(mask), strict=True):
                builder.call("llvm.masked.scatter", VOID, *column)
        return []

    # Elements that keep their order

    def _flat_ways(self, bundle: Bundle, row: int, mask: Mask) -> list[Way]:
        access, size = bundle.leader, bundle.leader.accessed_type.size
        if access.op == "load":
            return [(None, partial(self._load_flat, bundle, row))]
        ways: list[Way] = [(None, partial(self._store_flat, bundle, row, False))]
        if access in self.streams.stores and is_contiguous(bundle, self.lanes.shapes):
            pays = self.streams.pays(self.builder, self._column_starts(bundle, row, 1)[0], bundle.span * size)
            ways.insert(0, (pays, partial(self._store_flat, bundle, row, True)))
        return ways

    def _flat_pieces(self, bundle: Bundle, row: int) -> tuple[int, list[list[Value]]]:
        """Their length, and their addresses for each column of each member."""
        width, span, size = self.gang.width, bundle.span, bundle.leader.accessed_type.size
        length, starts = piece_length(bundle, self.lanes.shapes, width), self._lane_addresses(bundle.leader, row, None)
        firsts = ((column * span + place) * width for place in range(span) for column in range(self.gang.columns))
        return length, [
            [
                self.builder.offset(starts[element // span], element % span * size - bundle.lead)
                for element in range(first, first + width, length)
            ]
            for first in firsts
        ]

    def _load_flat(self, bundle: Bundle, row: int) -> list[Value]:
        builder, (length, pieces) = self.builder, self._flat_pieces(bundle, row)
        type, align = types.vector(bundle.leader.type, length), bundle.leader.align
        return [builder.concatenate([builder.load(type, each, align) for each in addresses]) for addresses in pieces]

    def _store_flat(self, bundle: Bundle, row: int, is_streamed: bool) -> list[Value]:
        builder, (length, pieces) = self.builder, self._flat_pieces(bundle, row)
        vectors = [vector for member in bundle.places for vector in self.lanes.vectors(member.operands[0], row)]
        columns = self.gang.columns
        # In the order of their addresses, which lets the processor fill a line at a time.
        for index in sorted(range(len(vectors)), key=lambda index: index % columns):
            for start, address in zip(range(0, self.gang.width, length), pieces[index], strict=True):
                piece = builder.shuffle(vectors[index], None, range(start, start + length))
                if is_streamed:
                    self.streams.store(builder, piece, address)
                else:
                    builder.store(piece, address, bundle.leader.align)
        return []

    # Atomic and volatile accesses

    def _ordered_ways(self, bundle: Bundle, row: int, mask: Mask) -> list[Way]:
        lanes, access, ways = self.lanes, bundle.leader, list[Way]()
        if updates_one_element(access, lanes.shapes):
            ways.append((lanes.holds(access.address, row), partial(as_one_update, lanes, access, row, mask)))
        if mask and access.address.type.space == LOCAL:
            # Unrolled, a local atomic is one instruction for each lane.
            ways.append((lanes.all(mask), partial(lane_by_lane, lanes, access, row, None)))
        return [*ways, (None, partial(lane_by_lane, lanes, access, row, mask))]
