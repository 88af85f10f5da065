"""What building one target gives, and its form in the cache."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from polyarch.driver.recipe import Recipe
from polyarch.errors import CompileError
from polyarch.fatbinary import file
from polyarch.fatbinary.image import DeviceImage
from polyarch.frontends.unit import Unit
from polyarch.targets.options import Options
from polyarch.targets.table import Target


class Outcome(NamedTuple):
    images: tuple[DeviceImage, ...]  # none if the build failed
    log: str
    stages: dict[str, str]  # intermediate text, by file suffix
    dependencies: tuple[str, ...] = ()  # the files that were read beside the sources
    recipe: Recipe | None = None

    @classmethod
    def failure(cls, *errors: CompileError) -> "Outcome":
        return cls((), _lines(map(str, errors)), {})

    @classmethod
    def joined(cls, logs: Sequence[str], parts: Sequence["Outcome"]) -> "Outcome":
        """The first image lists all that was omitted. One with no kernel stays only if there is no other."""
        images = [image for part in parts for image in part.images]
        omitted = tuple(dict(each for image in images for each in image.omitted).items())
        kept = [image._replace(omitted=()) for image in images if image.kernels] or images[:1]
        kept[0] = kept[0]._replace(omitted=omitted)
        notes = [f"warning: the kernel '{name}' is left out: {reason}" for name, reason in omitted]
        log = _lines([*logs, *(part.log for part in parts), *notes])
        return cls(tuple(kept), log, _numbered([part.stages for part in parts]))

    @classmethod
    def of_object(
        cls, target: Target, options: Options, units: Sequence[Unit], codes: Sequence[bytes], keep_stages: bool
    ) -> "Outcome":
        images = (
            DeviceImage(target, str(options), unit.kernels, code, is_object=True)
            for unit, code in zip(units, codes, strict=True)
        )
        stages = _numbered([{"ll": unit.ir} for unit in units]) if keep_stages else {}
        return cls(tuple(images), _lines(unit.log for unit in units), stages)

    def to_bytes(self) -> bytes:
        assert self.images, "failures are not cached"
        return json.dumps([self.log, self.stages]).encode() + b"\n" + file.pack(self.images)

    @classmethod
    def from_bytes(cls, data: bytes, target: Target) -> "Outcome":
        """`target` may differ from the table's row of its name, as a device's own does."""
        head, _, packed = data.partition(b"\n")
        return cls(tuple(image._replace(target=target) for image in file.unpack(packed)), *json.loads(head))


def _lines(texts: Iterable[str]) -> str:
    return "\n".join(dict.fromkeys(filter(None, texts)))


def _numbered(stages: Sequence[dict[str, str]]) -> dict[str, str]:
    if len(stages) == 1:
        return stages[0]
    return {f"{number}.{suffix}": text for number, each in enumerate(stages) for suffix, text in each.items()}
