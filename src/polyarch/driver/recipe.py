"""What a finished build was made from, so that one of its kernels can be built again for a group size."""

from collections.abc import Sequence
from typing import NamedTuple

from polyarch.driver.sources import Source, Translation, View
from polyarch.errors import CompileError
from polyarch.fatbinary.image import DeviceImage
from polyarch.fatbinary.signature import Signature
from polyarch.targets.options import Options
from polyarch.targets.table import Target


class Recipe(NamedTuple):
    translations: Sequence[Translation]  # not the sources, whose headers and captured values may since have changed
    target: Target
    options: Options

    def can_specialize(self, kernel: Signature) -> bool:
        is_optimized = self.target.family == "cpu" and self.options.optimization > 1 and not self.options.check
        return is_optimized and kernel.uses_groups and not (kernel.strided or kernel.prints)

    def specialized(self, kernel: Signature, group: tuple[int, ...], may_build: bool) -> tuple[DeviceImage, ...] | None:
        """An image of the entry for `group`, with no kernel if there can be none. None if that needs a build."""
        from polyarch.driver.build import build, find_in_cache

        own = self.options.for_kernel(kernel.name)
        options = own._replace(only=kernel.symbol, group_size=group, kernels=(), split="off", remarks=False)
        sources = [_Translated(each) for each in self.translations]
        if not may_build:
            found = find_in_cache(sources, self.target, options)
            return found.images if found else None
        outcome = build(sources, {self.target: options})[self.target]
        if not outcome.images:
            raise CompileError(f"cannot build '{kernel.name}' for groups of {group}:\n{outcome.log}")
        return outcome.images


class _Translated(Source):
    def __init__(self, translation: Translation) -> None:
        self._translation = translation._replace(dependencies=())

    def refusal(self, word: str) -> str:
        return ""

    def prepare(self, view: View) -> Translation:
        return self._translation
