"""The shape of a launch: checking it, choosing groups, and splitting it. Axis 0 moves fastest."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, SupportsIndex

from polyarch.errors import LaunchError
from polyarch.fatbinary.signature import EXACT_ID_LIMIT, RANGE_FIELDS, Signature

Extents = SupportsIndex | Sequence[SupportsIndex]
Triple = tuple[int, ...]

DEFAULT_GROUP_SIZE = 256
_ROW = 32  # the work-items whose accesses a GPU joins
_BRIEF_ITEMS = 1 << 16  # a launch of fewer takes longer to start than to run
MAX_ITEMS = 1 << 62
MAX_PYTHON_INDEX = 1 << 48  # the Python front end proves that arithmetic on such ids and extents cannot wrap
MAX_PIECES = 1 << 16
ORIGIN = (0, 0, 0)
_SLOT_NAMES = {field: [f"{field}.{axis}" for axis in range(3)] for field in RANGE_FIELDS}


class Range(NamedTuple):
    global_size: Triple
    # Empty if the adapter may choose any: the caller gave none, and the kernel cannot tell.
    local_size: Triple
    global_offset: Triple = ORIGIN
    work_dim: int = 3

    @property
    def num_groups(self) -> Triple:
        return tuple(-(-size // group) for size, group in zip(self.global_size, self.local_size, strict=True))

    def has_only(self, group: Triple) -> bool:
        """Whether every group has this size, those at the edges too."""
        return self.local_size == group and not any(map(operator.mod, self.global_size, group))

    def hidden_slots(self, signature: Signature, group_offset: Triple = ORIGIN) -> list[int]:
        """The values of a kernel's hidden slots, with zero for the status buffer's address."""
        values = {"work_dim": self.work_dim, "status": 0}
        for field, names in _SLOT_NAMES.items():
            values.update(zip(names, group_offset if field == "group_offset" else getattr(self, field), strict=True))
        return [values[name] for name in signature.hidden]


class Piece(NamedTuple):
    """Part of a launch whose groups all have one shape."""

    group_offset: Triple
    num_groups: Triple
    local_size: Triple


def check_range(
    signature: Signature, max_size: int, max_shape: Triple, global_size: Any, local_size: Any, global_offset: Any
) -> Range:
    """The range that a caller's launch keywords mean, on a device with the given limits on a group."""
    sizes = _integers("global_size", global_size, 0)
    rank = len(sizes)
    if signature.rank not in (0, rank):
        raise LaunchError(f"the kernel has rank {signature.rank}, but global_size={global_size} has rank {rank}")

    def triple(keyword: str, given: Any, least: int, padding: int) -> Triple:
        values = _integers(keyword, given, least)
        if len(values) != rank:
            raise LaunchError(f"{keyword}={given} has rank {len(values)}, but global_size has rank {rank}")
        return (*in_language_order(signature, values, rank), padding, padding)[:3]

    sizes = triple("global_size", sizes, 0, 1)
    offset = ORIGIN if global_offset is None else triple("global_offset", global_offset, 0, 0)
    if max(math.prod(sizes), *map(operator.add, sizes, offset)) >= MAX_ITEMS:
        raise LaunchError("the range is too large: global_size and global_offset must keep ids and counts below 2**62")
    if signature.language == "python" and max(map(operator.add, sizes, offset)) >= MAX_PYTHON_INDEX:
        raise LaunchError("the range is too large: global_size and global_offset must keep ids below 2**48")

    required = signature.required_group_size and (*signature.required_group_size, 1, 1)[:3]
    group = required if local_size is None else triple("local_size", local_size, 1, 1)
    if required and (group != required or math.prod(required[rank:]) != 1):
        raise LaunchError(f"the kernel requires local_size={required}, and a global_size of a rank to match")
    if math.prod(group) > max_size:
        raise LaunchError(
            f"local_size has {math.prod(group)} work-items, but the limit for this kernel and device is {max_size}"
        )
    if any(map(operator.gt, group, max_shape)):
        given, limit = (in_language_order(signature, each, rank) for each in (group, max_shape))
        raise LaunchError(f"local_size={given} is past this device's limit of {limit} in each dimension")
    if not group and signature.uses_groups:
        group = preferred_group(signature, rank, max_size, max_shape) or dividing_group(sizes, max_size, max_shape)
    return Range(sizes, group, offset, rank)


def fits_exact_entry(launch: Range, group: Triple) -> bool:
    """Whether a CPU's entry for one group size can run it."""
    return launch.has_only(group) and max(map(operator.add, launch.global_size, launch.global_offset)) < EXACT_ID_LIMIT


def in_language_order(signature: Signature, values: Sequence[int], rank: int) -> Triple:
    """Turn axes into a kernel's own dimensions, or back. In Python and SYCL the last one moves fastest."""
    return tuple(values[:rank])[:: -1 if signature.language in ("python", "sycl") else 1]


def preferred_group(signature: Signature, rank: int, max_size: int, max_shape: Triple) -> Triple:
    """The group that the kernel was built to prefer, if the launch and the device allow it."""
    group = signature.default_group_size
    fits = math.prod(group[rank:]) == 1 and math.prod(group) <= max_size and all(map(operator.le, group, max_shape))
    return group if fits else ()


def dividing_group(global_size: Triple, max_size: int, max_shape: Triple) -> Triple:
    """The largest group up to the default size that divides the range, filling axis 0 first."""
    room, group = min(DEFAULT_GROUP_SIZE, max_size), []
    for size, limit in zip(global_size, max_shape, strict=True):
        group.append(_divisor(size, max(1, min(size, room, limit)), 1))
        room //= group[-1]
    return tuple(group)


def occupying_group(global_size: Triple, max_size: int, max_shape: Triple, units: int, tiled: bool) -> Triple:
    """The group on a GPU for a kernel that cannot tell how it is grouped.

    It is small enough to give each compute unit two. If `tiled`, neighbouring rows are in it and share cache lines.
    An edge group costs a launch of its own, so an extent gives up as much as half of itself to divide the range.
    """
    items, room = math.prod(global_size), DEFAULT_GROUP_SIZE
    while room > max_size or (room > _ROW and items < 2 * units * room):
        room //= 2
    group = []
    for axis, (size, limit) in enumerate(zip(global_size, max_shape, strict=True)):
        wanted = max(_ROW, room // math.prod(global_size[1:])) if axis == 0 and tiled else room
        most = max(1, min(size, room, limit, wanted))
        step = _ROW if axis == 0 and items > _BRIEF_ITEMS else 1
        even = _divisor(size, most, step)
        group.append(even if 2 * even >= most else most - most % step or most)
        room //= group[-1]
    return tuple(group)


def _divisor(size: int, most: int, step: int) -> int:
    """The largest multiple of `step`, up to `most`, that divides `size`; or zero."""
    return next((extent for extent in range(most - most % step, 0, -step) if size % extent == 0), 0)


def split(launch: Range, max_groups: Triple) -> list[Piece]:
    """Cover a range exactly, for a device whose launches have equal groups and at most `max_groups` of them."""
    if math.prod(-(-count // limit) for count, limit in zip(launch.num_groups, max_groups, strict=True)) > MAX_PIECES:
        raise LaunchError(f"the range needs over {MAX_PIECES} launches of at most {max_groups} groups: reshape it")
    axes = []
    for size, group, limit in zip(launch.global_size, launch.local_size, max_groups, strict=True):
        whole, edge = divmod(size, group)
        runs = [(first, min(limit, whole - first), group) for first in range(0, whole, limit)]
        axes.append([*runs, (whole, 1, edge)] if edge else runs)
    return [Piece(*zip(*runs, strict=True)) for runs in itertools.product(*axes)]


def as_integers(extents: Any) -> tuple[int, ...]:
    """An integer or a sequence of them, as a tuple. Anything else is a TypeError."""
    return tuple(map(operator.index, extents if isinstance(extents, tuple | list) else [extents]))


def _integers(keyword: str, given: Any, least: int) -> Triple:
    try:
        values = as_integers(given)
    except TypeError:
        raise LaunchError(f"{keyword} must be an integer or a tuple of integers, not {given!r}") from None
    if not 1 <= len(values) <= 3:
        raise LaunchError(f"{keyword} must have one to three entries, not {len(values)}")
    if min(values) < least:
        raise LaunchError(f"{keyword}={given}: each entry must be at least {least}")
    return values
