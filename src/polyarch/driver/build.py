"""The one build path: the command line, `Program.build` and `@kernel` all end here.

Each target is planned, and looked up in the cache. Those that miss go through three stages: translate the sources,
link and split them into parts, and compile each part. Targets that would run equal tasks in a stage share one.
"""

import threading
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeVar

from polyarch.driver.outcome import Outcome
from polyarch.driver.plan import Plan, plan_target, refuse_unknown_kernels
from polyarch.driver.recipe import Recipe
from polyarch.driver.sources import Source, Translation
from polyarch.driver.tasks import Schedule, Task
from polyarch.driver.translations import Translations
from polyarch.errors import CompileError, Error
from polyarch.frontends.unit import Unit
from polyarch.storage import cache_key, read_cache, write_cache
from polyarch.targets import tools
from polyarch.targets.options import Options
from polyarch.targets.table import PORTABLE, Target

__all__ = ["Outcome", "build", "build_each", "find_in_cache"]

Key = TypeVar("Key", bound=Hashable)
# Below this much IR, starting a worker would cost more than the task.
_SMALL_TASK_BYTES = 200_000
# `-split=auto` keeps a program in one image up to either size. Past both, several workers can share the work.
_WHOLE_INSTRUCTIONS, _WHOLE_KERNELS = 2500, 3
# ocloc is slow and large, so it runs before the workers have grown. The vectoriser is the next slowest.
_WEIGHTS = {"intel": 4, "cpu": 3}
# One thread at a time compiles in this process. The others go to workers, and so run beside it.
_COMPILING_HERE = threading.Lock()
_DEFAULT_SCHEDULE = Schedule()


def build(
    sources: Sequence[Source],
    plan: Mapping[Target, Options],
    keep_stages: bool = False,
    link: bool = True,
    schedule: Schedule = _DEFAULT_SCHEDULE,
) -> dict[Target, Outcome]:
    """Build each target with its own options. One that fails leaves the others alone."""
    requests = [(sources, target, options) for target, options in plan.items()]
    return dict(zip(plan, build_each(requests, link, keep_stages, schedule), strict=True))


def build_each(
    requests: Sequence[tuple[Sequence[Source], Target, Options]],
    link: bool = True,
    keep_stages: bool = False,
    schedule: Schedule = _DEFAULT_SCHEDULE,
    guess_groups: bool = False,
) -> list[Outcome]:
    """Without `link`, the images are those of a fat object: one for each source."""
    plans = [plan_target(*request) for request in requests]
    plans = [each._replace(options=each.options._replace(guess_groups=guess_groups)) for each in plans]
    translations = Translations(plans, schedule)
    outcomes: dict[int, Outcome] = {}
    found: dict[int, list[Translation]] = {}
    keys: dict[int, str] = {}
    for index, plan in enumerate(plans):
        try:
            found[index] = translations.of(plan)
        except CompileError as error:
            outcomes[index] = Outcome.failure(error)
            continue
        key = _cache_key(plan, found[index], link, keep_stages)
        if entry := read_cache(key):
            outcomes[index] = Outcome.from_bytes(entry, plan.target)
        else:
            keys[index] = key

    if keys:
        stages = _Stages({index: (plans[index], found[index]) for index in keys}, keep_stages, schedule)
        for index, outcome in stages.run(link).items():
            outcomes[index] = outcome
            if outcome.images:
                write_cache(keys[index], outcome.to_bytes())
    for index, each in found.items():
        read = dict.fromkeys(path for translation in each for path in translation.dependencies)
        recipe = Recipe(each, plans[index].target, plans[index].options)
        outcomes[index] = outcomes[index]._replace(dependencies=tuple(read), recipe=recipe)
    return [outcomes[index] for index in range(len(plans))]


def find_in_cache(sources: Sequence[Source], target: Target, options: Options) -> Outcome | None:
    plan = plan_target(sources, target, options)
    entry = read_cache(_cache_key(plan, Translations([plan], _DEFAULT_SCHEDULE).of(plan), True, False))
    return Outcome.from_bytes(entry, target) if entry else None


def _cache_key(plan: Plan, translations: Sequence[Translation], link: bool, keep_stages: bool) -> str:
    row = [sorted(field) if isinstance(field, frozenset) else field for field in plan.target]
    vendor_tools = tools.identity(plan.target) if link else None
    return cache_key("image", row, plan.options, vendor_tools, link, keep_stages, [t.identity for t in translations])


class _Stages:
    def __init__(
        self, misses: Mapping[int, tuple[Plan, list[Translation]]], keep_stages: bool, schedule: Schedule
    ) -> None:
        self._plans = {index: plan for index, (plan, _) in misses.items()}
        self._translations = {index: translations for index, (_, translations) in misses.items()}
        self._keep_stages, self._schedule = keep_stages, schedule
        self._is_alone = len(misses) == 1
        self._outcomes: dict[int, Outcome] = {}

    def run(self, link: bool) -> dict[int, Outcome]:
        units = self._translate()
        if link:
            self._compile(units, self._split(units))
        else:
            self._store(units)
        return self._outcomes

    def _translate(self) -> dict[int, list[Unit]]:
        distinct = {each.identity: each.unit for found in self._translations.values() for each in found}
        tasks = {identity: unit for identity, unit in distinct.items() if isinstance(unit, Task)}
        made = distinct | self._run("translating", tasks)
        return self._survivors({index: [made[each] for each in self._identities(index)] for index in self._plans})

    def _split(self, units: Mapping[int, list[Unit]]) -> dict[int, list[list[Unit]]]:
        """Each target's parts. A small program is one part, and is linked by the task that compiles it."""
        keys, tasks = {}, {}
        for index, own in units.items():
            plan = self._plans[index]
            mode = plan.options.split
            refuse_unknown_kernels(own, plan.target, plan.options)
            if plan.options.constants:
                from polyarch.driver.constants import refuse_unknown

                refuse_unknown(own, plan.target, plan.options)
            if not (mode == "off" or plan.target == PORTABLE or (mode == "auto" and _is_small(own))):
                keys[index] = key = self._identities(index), mode
                tasks[key] = Task("polyarch.driver.split", "split_units", (own, mode), _size(own), plan.target.name)
        made = self._run("linking", tasks)
        split = self._survivors({index: [made[key]] for index, key in keys.items()})
        whole = {index: [own] for index, own in units.items() if index not in keys}
        return whole | {index: [[part] for part in parts] for index, (parts,) in split.items()}

    def _compile(self, units: Mapping[int, list[Unit]], parts: Mapping[int, list[list[Unit]]]) -> None:
        tasks = {}
        for index, own in parts.items():
            target, options = self._plans[index].target, self._plans[index].options
            for number, part in enumerate(own):
                arguments = part, target, options, self._keep_stages
                task = Task("polyarch.driver.job", "compile_part", arguments, _size(part), target.name)
                tasks[index, number] = task._replace(weight=_WEIGHTS.get(target.family, 1))
        made = self._run("compiling", tasks)
        results = {index: [made[index, number] for number in range(len(own))] for index, own in parts.items()}
        for index, outcomes in self._survivors(results).items():
            self._outcomes[index] = Outcome.joined([unit.log for unit in units[index]], outcomes)

    def _store(self, units: Mapping[int, list[Unit]]) -> None:
        tasks = {
            identity: Task("polyarch.driver.job", "object_code", (unit,), len(unit.ir), source.name)
            for index, own in units.items()
            for identity, unit, source in zip(self._identities(index), own, self._plans[index].sources, strict=True)
        }
        made = self._run("writing objects", tasks)
        codes = self._survivors({index: [made[each] for each in self._identities(index)] for index in units})
        for index, own in codes.items():
            plan = self._plans[index]
            self._outcomes[index] = Outcome.of_object(plan.target, plan.options, units[index], own, self._keep_stages)

    def _identities(self, index: int) -> tuple[str, ...]:
        return tuple(each.identity for each in self._translations[index])

    def _survivors(self, results: Mapping[int, list[Any]]) -> dict[int, list[Any]]:
        """Record the targets that have failed, and give the others' results."""
        for index, own in results.items():
            for error in (each for each in own if isinstance(each, Error) and not isinstance(each, CompileError)):
                raise error
            if errors := [each for each in own if isinstance(each, CompileError)]:
                self._outcomes[index] = Outcome.failure(*errors)
        return {index: own for index, own in results.items() if index not in self._outcomes}

    def _run(self, stage: str, tasks: Mapping[Key, Task]) -> dict[Key, Any]:
        if not tasks:
            return {}
        if self._schedule.progress:
            self._schedule.progress(stage, 0, len(tasks), "")
        is_small = sum(task.size for task in tasks.values()) * min(len(tasks), 2) < _SMALL_TASK_BYTES
        if self._is_alone and is_small and _COMPILING_HERE.acquire(blocking=False):
            try:
                return {key: task.result() for key, task in tasks.items()}
            finally:
                _COMPILING_HERE.release()
        from polyarch.driver.workers import run_in_workers

        return dict(zip(tasks, run_in_workers(list(tasks.values()), stage, self._schedule), strict=True))


def _is_small(units: Sequence[Unit]) -> bool:
    names = {kernel.name for unit in units for kernel in unit.kernels}
    return len(names) <= _WHOLE_KERNELS or sum(unit.ir.count("\n  ") for unit in units) <= _WHOLE_INSTRUCTIONS


def _size(units: Sequence[Unit]) -> int:
    return sum(len(unit.ir) for unit in units)
