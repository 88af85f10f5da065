"""Race a CPU kernel's general entry against one for the group size that it is launched with, and keep the faster.

If the image lacks that entry, its build waits until the kernel has run for a time that grows with its size. So a short
job never pays for one.
"""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from polyarch.errors import Error, OptionError
from polyarch.fatbinary.image import DeviceImage
from polyarch.runtime.adapter import Launch, Report, Stream
from polyarch.runtime.launcher import Bound, Launcher
from polyarch.runtime.lock import building
from polyarch.runtime.ranges import Range, Triple, fits_exact_entry
from polyarch.runtime.tracing import span

if TYPE_CHECKING:
    from polyarch.driver.recipe import Recipe

_MODES = ("auto", "always", "never")
_BRIEF_SECONDS = 50e-6  # timing a shorter launch would keep it from the launch stub, at too high a cost
_LOOKUP_SECONDS = 1e-3
_LEAST_BUILD_SECONDS, _BUILD_SECONDS_PER_BYTE = 0.05, 1e-5
_ROUNDS = 3


def specializer(recipe: "Recipe | None", image: DeviceImage, built: Launcher | None) -> Callable[[Bound], Bound]:
    """What passes one kernel's launches on to its entries for their group sizes. The image may hold one: `built`."""
    mode = os.environ.get("POLYARCH_SPECIALIZE") or "auto"
    if mode not in _MODES:
        raise OptionError(f"POLYARCH_SPECIALIZE={mode} is not one of {', '.join(_MODES)}")
    build_seconds = max(_LEAST_BUILD_SECONDS, _BUILD_SECONDS_PER_BYTE * len(image.code) / len(image.kernels))
    patience = 0 if mode == "always" else build_seconds
    contests: dict[Triple, _Contest] = {}
    if built:
        contests[built.signature.exact_group] = _Contest(None, patience)
        contests[built.signature.exact_group].enter(built)

    def route(bound: Bound) -> Bound:
        group = bound.range.local_size
        if group not in contests and recipe and mode != "never":
            contests.setdefault(group, _Contest(recipe, patience))
        return contests[group].route(bound) if group in contests and fits_exact_entry(bound.range, group) else bound

    return route


class _Contest:
    """Between the general entry and one for a group size. Both are right, so threads may meet here in any order."""

    def __init__(self, recipe: "Recipe | None", patience: float) -> None:
        """With no `patience`, the rival is built at once and wins without a race."""
        self._recipe, self._patience = recipe, patience
        self.rival: Launcher | None = None
        self.has_rival_won: bool | None = None
        self._seconds: float | None = None
        self._has_looked, self._finding = False, threading.Lock()
        self._paces: tuple[list[float], list[float]] = [], []  # seconds for each work-item, of the general entry first

    def enter(self, rival: Launcher) -> None:
        self._prepare = lru_cache(maxsize=64)(rival.function.prepare)
        self.rival, self._seconds = rival, 0
        self.has_rival_won = None if self._patience else True

    def route(self, bound: Bound) -> Bound:
        if not self.rival and self._finding.acquire(blocking=False):  # other threads go on with the general entry
            try:
                if self.has_rival_won is None and not self.rival:
                    self._find_rival(bound)
            finally:
                self._finding.release()
        is_its_turn = len(self._paces[1]) <= len(self._paces[0]) if self.has_rival_won is None else self.has_rival_won
        rival = self.rival if is_its_turn else None
        if rival:
            bound = bound._replace(launcher=rival, launch=self._prepare(bound.range))
        return bound._replace(launch=_Timed(self, bound, bool(rival))) if self.has_rival_won is None else bound

    def record(self, launch: Range, seconds: float, is_exact: bool) -> None:
        # The first launch may have started threads, and touched new pages.
        self._seconds = 0 if self._seconds is None else self._seconds + seconds
        # A brief launch shows little but overheads, so the rival keeps its turn.
        if self.rival and self.has_rival_won is None and (seconds >= _BRIEF_SECONDS or not is_exact):
            self._paces[is_exact].append(seconds / math.prod(launch.global_size))
            if rounds := min(map(len, self._paces)):
                is_ahead = min(self._paces[1]) < min(self._paces[0])
                # The rival goes first, and so may have paid for a cold start: it never loses early.
                if rounds >= _ROUNDS or (is_ahead and self._seconds > self._patience):
                    self.has_rival_won = is_ahead

    def _find_rival(self, bound: Bound) -> None:
        assert self._recipe
        seconds = self._seconds or 0
        may_build = seconds >= self._patience
        if not may_build and (self._has_looked or seconds < _LOOKUP_SECONDS):
            return
        self._has_looked, images = True, None
        general, group = bound.launcher, bound.range.local_size
        # A launch that the general entry can run must not fail because, say, clang has since been removed.
        tolerating = contextlib.suppress(Error) if self._patience else contextlib.nullcontext()
        with tolerating, building(), span("build", f"specialise {general.signature.name}", local_size=group):
            images = self._recipe.specialized(general.signature, group, may_build)
        if images and images[0].kernels:
            self.enter(Launcher(general.device, general.device.load(images[0]).find(images[0].kernels[0])))
        elif images or may_build:
            self.has_rival_won = False


class _Timed(Launch):
    __slots__ = ("_bound", "_contest", "_is_exact", "_seconds")

    def __init__(self, contest: _Contest, bound: Bound, is_exact: bool) -> None:
        self._contest, self._bound, self._is_exact, self._seconds = contest, bound, is_exact, math.inf

    def start(self, stream: Stream, fields: list[Any], local_bytes: int) -> Report | None:
        assert self._bound.launch
        began = time.perf_counter()
        report = self._bound.launch.start(stream, fields, local_bytes)
        self._seconds = time.perf_counter() - began
        self._contest.record(self._bound.range, self._seconds, self._is_exact)
        return report

    @property
    def is_on_trial(self) -> bool:
        return self._seconds >= _BRIEF_SECONDS or (bool(self._contest.rival) and not self._is_exact)

    def template(self, local_bytes: int, status: int) -> Sequence[bytes]:
        assert self._bound.launch
        return self._bound.launch.template(local_bytes, status)
