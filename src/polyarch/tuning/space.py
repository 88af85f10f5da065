"""What there is to try: knobs, each with the option words of its settings."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from polyarch.fatbinary.signature import Signature
from polyarch.runtime.adapter import Device
from polyarch.runtime.ranges import DEFAULT_GROUP_SIZE, Range

Setting = tuple[str, ...]
Knob = list[Setting]  # the first is where the search starts

_MERGES = ((2, 1), (4, 1), (8, 1), (1, 2), (1, 4), (1, 8), (2, 2), (2, 4), (4, 2), (4, 4), (2, 8), (4, 8))
_GROUPS = ((32, 1), (64, 1), (128, 1), (256, 1), (512, 1), (1024, 1))
_TILES = ((8, 8), (16, 4), (16, 8), (16, 16), (32, 2), (32, 4), (32, 8), (64, 2), (64, 4), (128, 1), (256, 1))
_NVIDIA_KNOBS = {"-unroll=": (4, 8, 16, 32), "-maxrregcount=": (32, 64, 128, 255)}


def macro_knobs(defines: Mapping[str, Sequence[object]]) -> list[Knob]:
    return [[(f"-D{name}={value}",) for value in values] for name, values in defines.items()]


def device_knobs(device: Device, kernel: Signature, launch: Range, is_group_given: bool) -> list[Knob]:
    def own(*words: str) -> Setting:
        return tuple(f"-kernel={kernel.name}:{word}" for word in words)

    def knob(spelling: str, values: Sequence[Sequence[int]]) -> Knob:
        return [(), *(own(spelling + ",".join(map(str, value))) for value in values)]

    target, groups = device.build_target, list(_groups(device, kernel, launch, is_group_given))
    if target.family == "cpu":
        widest = target.vector_bits // 32
        pairs = itertools.product((widest, widest // 2), (1, 2, 4, 8))
        gangs = [own(f"-vector-width={width}", f"-interleave={count}") for width, count in pairs]
        return [knob("-group-size=", groups), [(), *gangs, own("-vector-width=1")]]
    merges = [each for each in _MERGES if not kernel.sub_group_size and (each[1] == 1 or launch.global_size[1] > 1)]
    knobs = [knob("-merge=", merges), knob("-group-size=", groups)]
    if is_group_given:  # knowing its size changes which merge is best
        knobs = [[merge + group for group in knobs[1] for merge in knobs[0]]]
    if target.family == "nvidia":
        knobs += [knob(spelling, [[each] for each in values]) for spelling, values in _NVIDIA_KNOBS.items()]
    return knobs


def _groups(device: Device, kernel: Signature, launch: Range, is_group_given: bool) -> Iterator[Sequence[int]]:
    is_cpu = device.build_target.family == "cpu"
    if kernel.required_group_size or (is_cpu and not kernel.uses_groups):
        return
    if is_group_given:
        if kernel.uses_groups and device.build_target.family in ("cpu", "nvidia"):  # the code gains from knowing it
            yield launch.local_size
        return
    # A kernel that can tell its group may have sized its local arrays for the default one.
    most = min(device.limits.max_group_size, DEFAULT_GROUP_SIZE if kernel.uses_groups else 1024)
    for shape in _TILES if launch.global_size[1] > 1 else _GROUPS:
        divides = all(size % extent == 0 for size, extent in zip(launch.global_size, shape, strict=False))
        if math.prod(shape) <= most and (divides or not kernel.uses_groups):
            yield shape
