"""What the code of one work-group has to hand: its ids, and its thread's scratch memory."""

from typing import NamedTuple

from polyarch.backends.cpu.shapes import Shape
from polyarch.fatbinary.signature import SCRATCH_PADDING, align_up
from polyarch.ir import types
from polyarch.ir.builder import Builder
from polyarch.ir.model import Argument, Instruction, Value
from polyarch.ir.types import I64, LOCAL
from polyarch.targets.table import MAX_GROUP_SIZE

CACHE_LINE = 64
# Room for every work-item of a group. The excess keeps arrays from falling in the same cache sets.
GROUP_CAPACITY = MAX_GROUP_SIZE + 16


class Item(NamedTuple):
    """What tells one work-item from another."""

    x: Value
    y: Value
    z: Value
    position: Value  # in the group
    lane: Value  # in the gang

    @classmethod
    def placeholders(cls) -> "Item":
        return cls(*(Argument(I64) for _ in cls._fields))

    def shapes(self, by_row: bool) -> dict[Value, Shape]:
        """With `by_row`, for a gang of several rows or a whole group."""
        along, across = Shape(1, by_row), Shape(0, by_row)
        return {self.x: Shape(1), self.y: across, self.z: across, self.position: along, self.lane: along}


class Scratch:
    """Memory that one thread owns. Its pointers are in the local address space, which is how accesses know it."""

    def __init__(self, builder: Builder, start: Value) -> None:
        self.start = builder.cast("addrspacecast", start, types.pointer(LOCAL))
        self.size = SCRATCH_PADDING

    def reserve(self, size: int, align: int = CACHE_LINE) -> int:
        offset = align_up(self.size, max(align, CACHE_LINE))
        self.size = offset + size
        return offset

    def at(self, builder: Builder, offset: int | Value) -> Value:
        return builder.offset(self.start, offset)

    def steps_to(self, address: Value) -> list[Instruction]:
        """The offsets that lead from the start to an address, from the first. Empty if they cannot be seen."""
        steps = []
        while address is not self.start:
            if not isinstance(address, Instruction) or address.op not in ("gep", "addrspacecast"):
                return []
            steps += [address] * (address.op == "gep")
            address = address.operands[0]
        return steps[::-1]
