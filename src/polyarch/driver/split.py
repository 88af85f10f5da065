"""Divide a program's kernels among images, each with only the code and variables that its kernels reach."""

from collections.abc import Iterable, Sequence

from polyarch.driver.link import link_units, names_in
from polyarch.fatbinary.signature import Signature
from polyarch.frontends.unit import Unit
from polyarch.ir.cfg import reachable
from polyarch.ir.copying import copy_module
from polyarch.ir.model import Module
from polyarch.ir.types import GLOBAL
from polyarch.ir.writer import write_module
from polyarch.targets.options import Options, Split
from polyarch.targets.table import Target

# `-split=auto` aims for this many parts, of a size within these bounds. They are fixed, so that a file does not depend
# on the machine that built it.
_PARTS, _FEWEST_INSTRUCTIONS, _MOST_INSTRUCTIONS = 4, 1000, 4000

Kernels = list[Signature]


class Uses:
    """Which functions and variables each one refers to."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._direct = {name: names_in(variable.initializer) for name, variable in module.globals.items()}
        for name, function in module.functions.items():
            self._direct[name] = [*function.callees(), *(variable.name for variable in function.globals())]
        variables = module.globals.values()
        self._mutable = {each.name for each in variables if each.type.space == GLOBAL and not each.is_constant}
        self._places = {name: place for place, name in enumerate(self._direct)}

    def reached(self, kernels: Iterable[Signature]) -> set[str]:
        return reachable((kernel.symbol for kernel in kernels), lambda name: self._direct.keys() & self._direct[name])

    def module_of(self, kernels: Iterable[Signature]) -> Module:
        names = sorted(self.reached(kernels), key=self._places.__getitem__)
        functions, variables = self._module.functions, self._module.globals
        return Module([functions[n] for n in names if n in functions], [variables[n] for n in names if n in variables])

    def variables_of(self, kernel: Signature) -> set[str]:
        """Those that keep their values from one launch to the next."""
        return self._mutable and self.reached([kernel]) & self._mutable

    def inseparable(self, kernels: Sequence[Signature]) -> list[Kernels]:
        """A kernel's variants stay together. So do kernels that share a variable, which lives in the loaded image."""
        leaders: dict[object, object] = {}

        def leader(node: object) -> object:
            while (above := leaders.setdefault(node, node)) != node:
                leaders[node] = node = leaders[above]
            return node

        for kernel in kernels:
            for name in self.variables_of(kernel):
                leaders[leader((kernel.name,))] = leader(name)
        groups: dict[object, Kernels] = {}
        for kernel in kernels:
            groups.setdefault(leader((kernel.name,)), []).append(kernel)
        return list(groups.values())


def split_units(units: Sequence[Unit], mode: Split) -> list[Unit]:
    module, kernels = link_units(units)
    uses = Uses(module)
    groups = uses.inseparable(kernels)
    if mode == "per_source":
        groups = _by_source(groups, units)
    elif mode == "auto":
        groups = _by_size(groups, module, uses)
    return [Unit(write_module(uses.module_of(group)), tuple(group)) for group in groups or [[]]]


def _by_source(groups: Sequence[Kernels], units: Sequence[Unit]) -> list[Kernels]:
    homes = {kernel.name: index for index, unit in enumerate(units) for kernel in unit.kernels}
    parts: dict[int, Kernels] = {}
    for group in groups:
        parts.setdefault(homes[group[0].name], []).extend(group)
    return list(parts.values())


def _by_size(groups: Sequence[Kernels], module: Module, uses: Uses) -> list[Kernels]:
    sizes = {name: sum(len(block.instructions) for block in each.blocks) for name, each in module.functions.items()}
    # A shared function counts for each kernel, since each will inline it.
    costs = [sum(sizes.get(name, 0) for name in uses.reached(group)) for group in groups]
    budget = min(max(sum(costs) // _PARTS, _FEWEST_INSTRUCTIONS), _MOST_INSTRUCTIONS)
    parts: list[Kernels] = []
    room = 0
    for group, size in zip(groups, costs, strict=True):
        if size > room:
            parts.append([])
            room = budget
        parts[-1] += group
        room -= size
    return parts


def by_requirements(module: Module, kernels: Kernels, target: Target, options: Options) -> list[tuple[Module, Kernels]]:
    """A driver refuses a whole SPIR-V module for one kernel that its device cannot run, so unlike needs go apart."""
    uses = Uses(module)
    parts: dict[object, Kernels] = {}
    is_apart = target.family == "spirv" and options.split != "off"
    for group in uses.inseparable(kernels) if is_apart else filter(None, [kernels]):
        needs = frozenset(need for kernel in group for need in (*kernel.features, kernel.sub_group_size))
        parts.setdefault(needs, []).extend(group)
    if len(parts) == 1:
        return [(uses.module_of(kernels), kernels)]
    # A back end changes its module, so each takes a copy.
    return [(copy_module(uses.module_of(part)), part) for part in parts.values()]
