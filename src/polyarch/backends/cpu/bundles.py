"""Find a work-item's accesses to neighbouring elements, such as a vector's lanes, which are cheaper made together."""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from polyarch.backends.cpu.atomics import updates_one_element
from polyarch.backends.cpu.shapes import Shapes
from polyarch.ir import types
from polyarch.ir.addresses import Term, linear_address
from polyarch.ir.builder import Builder
from polyarch.ir.model import Block, Function, Instruction, Value, undefined
from polyarch.ir.passes import rewrite
from polyarch.ir.primitives import is_pure
from polyarch.ir.types import CONSTANT, VOID, Type

# Up to this many elements apart, lanes are accessed along with what lies between them, and shuffled.
WIDEST_SHUFFLED_STEP = 4
CHUNK_BYTES = 16  # what one instruction moves between memory and part of a vector
_LONGEST_RUN = 32  # of stores, since each access is compared with them all


def element_step(stride: int | None, type: Type) -> int | None:
    """A stride in elements, if it is whole and a vector of the type is laid out like an array of it."""
    is_packed = type.bits == 8 * type.size and type.bits <= 64
    return stride // type.size if stride is not None and is_packed and stride % type.size == 0 else None


def is_scattered(instruction: Instruction, shapes: Shapes) -> bool:
    """Whether it accesses memory lane by lane."""
    if instruction.op not in ("load", "store") or instruction.is_ordered:
        return instruction.is_ordered and instruction.op != "fence" and not updates_one_element(instruction, shapes)
    stride = shapes[instruction.address].stride
    step = stride and element_step(stride, instruction.accessed_type)
    return step is None or abs(step) > WIDEST_SHUFFLED_STEP


def goes_down_a_column(access: Instruction, shapes: Shapes) -> bool:
    """Whether lanes are far apart, but each row of work-items is likely to be one element on from the row before."""
    if access.op not in ("load", "store") or access.is_ordered or not is_scattered(access, shapes):
        return False
    type, terms = access.accessed_type, linear_address(access.address).terms
    moving = [(value, factor) for value, _, factor in terms if shapes[value].by_row]
    if len(moving) != 1 or type.kind == "pointer" or not element_step(type.size, type):
        return False
    ((value, factor),) = moving
    is_counter = not isinstance(value, Instruction) or value.op in ("trunc", "add", "ashr", "and")
    return is_counter and factor == type.size and shapes[value].is_uniform_in_row


class Access(NamedTuple):
    offset: int
    position: int
    instruction: Instruction

    def overlaps(self, other: "Access") -> bool:
        low, high = sorted([self, other])
        return low.offset + low.instruction.accessed_type.size > high.offset


class Bundle(NamedTuple):
    """Loads are all made where the first stands, and stores where the last does. That one leads."""

    leader: Instruction
    places: dict[Instruction, int]  # in elements from the lowest
    is_flat: bool = False  # whether its elements keep their order in memory; see `flat.py`

    @classmethod
    def of(cls, accesses: Sequence[Access]) -> "Bundle":
        """`accesses` are in the order of their addresses."""
        first, size = accesses[0], accesses[0].instruction.accessed_type.size
        leader = (min if first.instruction.op == "load" else max)(accesses, key=lambda each: each.position)
        return cls(leader.instruction, {each.instruction: (each.offset - first.offset) // size for each in accesses})

    @classmethod
    def alone(cls, access: Instruction) -> "Bundle":
        return cls(access, {access: 0})

    @property
    def span(self) -> int:
        return max(self.places.values()) + 1

    @property
    def lead(self) -> int:
        """The bytes from the lowest address to the leader's."""
        return self.places[self.leader] * self.leader.accessed_type.size


def find_bundles(
    shapes: Shapes, taken: Container[Instruction] = (), most_bytes: int = CHUNK_BYTES
) -> dict[Instruction, Bundle]:
    bundles = (
        bundle
        for block in shapes.graph.order
        for run in movable_runs(block)
        for bundle in _neighbours([each for each in run if each.instruction not in taken], shapes, most_bytes)
    )
    return {member: bundle for bundle in bundles for member in bundle.places}


def movable_runs(block: Block) -> Iterator[list[Access]]:
    """Loads, or stores, from one base, with nothing between them that they could not be moved past."""
    loads: dict[frozenset[Term], list[Access]] = {}
    stores: list[Access] = []
    stored: frozenset[Term] | None = None
    for position, instruction in enumerate(block.instructions):
        if is_pure(instruction) or instruction.op == "phi":
            continue
        is_plain = instruction.op in ("load", "store") and not instruction.is_ordered
        terms, offset = linear_address(instruction.address) if is_plain else (frozenset(), 0)
        access = Access(offset, position, instruction)
        if is_plain and instruction.address.type.space == CONSTANT:
            loads.setdefault(terms, []).append(access)
            continue
        conflicts = bool(stores) and (terms != stored or any(map(access.overlaps, stores)))
        if not is_plain or conflicts or len(stores) == _LONGEST_RUN:
            yield from (*loads.values(), stores)
            loads, stores = {}, []
        if is_plain and instruction.op == "load":
            loads.setdefault(terms, []).append(access)
        elif is_plain:
            yield from (loads.pop(other) for other in list(loads) if other != terms)
            stores.append(access)
            stored = terms


def _neighbours(run: Sequence[Access], shapes: Shapes, most_bytes: int) -> Iterator[Bundle]:
    windows: list[list[Access]] = []
    for access in sorted(run):
        type, stride = access.instruction.accessed_type, shapes[access.instruction.address].stride
        step = element_step(stride, type)
        if type.kind == "pointer" or not element_step(type.size, type) or step in (-1, 0, 1):
            continue
        # Where lanes are close, what one work-item covers is best handled whole.
        is_close = step is not None and abs(step) <= WIDEST_SHUFFLED_STEP
        room = min(abs(stride or 0), 2 * most_bytes if most_bytes == CHUNK_BYTES else most_bytes)
        if windows and _continues(windows[-1], access, room if is_close else most_bytes):
            windows[-1].append(access)
        else:
            windows.append([access])
    return (Bundle.of(window) for window in windows if len(window) > 1)


def _continues(window: Sequence[Access], access: Access, room: int) -> bool:
    size, distance = access.instruction.accessed_type.size, access.offset - window[0].offset
    if size != window[0].instruction.accessed_type.size or distance % size or distance + size > room:
        return False
    return access.instruction.op == "load" or access.offset == window[-1].offset + size


def narrow_bundles(shapes: Shapes, taken: Container[Instruction] = ()) -> dict[Instruction, Bundle]:
    bundles = find_bundles(shapes, taken, most_bytes=4).items()
    return {member: bundle for member, bundle in bundles if bundle.span * member.accessed_type.size in (2, 4)}


def merge_narrow_accesses(function: Function, bundles: Mapping[Instruction, Bundle]) -> None:
    """Access neighbouring bytes and shorts as one word. Shifting them out is cheaper than shuffling them."""
    words: dict[Instruction, Value] = {}

    def lower(builder: Builder, access: Instruction) -> Value | None:
        if not (bundle := bundles.get(access)):
            return None
        leader, bits = bundle.leader, access.accessed_type.bits
        word, part, shift = types.integer(bits * bundle.span), types.integer(bits), bits * bundle.places[access]
        if access.op == "load":
            if access is leader:
                words[leader] = builder.load(word, builder.offset(access.address, -bundle.lead), access.align)
            return builder.cast(
                "bitcast", builder.resize(builder.binary("lshr", words[leader], shift), part), access.type
            )
        # One undefined part must not spoil the others.
        value = builder.freeze(builder.cast("bitcast", access.operands[0], part))
        value = builder.binary("shl", builder.resize(value, word), shift)
        words[leader] = builder.binary("or", words[leader], value) if leader in words else value
        if access is leader:
            builder.store(words[leader], builder.offset(access.address, -bundle.lead), access.align)
        return undefined(VOID)

    rewrite(function, lower)
