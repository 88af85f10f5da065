"""What a program keeps for each device: its last request, what came of it, and what has been loaded."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from polyarch.errors import FormatError, LaunchError, OptionError, did_you_mean
from polyarch.fatbinary import file
from polyarch.fatbinary.image import DeviceImage
from polyarch.fatbinary.signature import Signature
from polyarch.runtime import discovery
from polyarch.runtime.adapter import Device, Function, Module
from polyarch.runtime.arguments import constant_value
from polyarch.runtime.launcher import Launcher, shortfall
from polyarch.targets.options import split_words

if TYPE_CHECKING:
    from polyarch.driver.recipe import Recipe

Devices = Iterable[Device | str] | None
PerDevice = str | Mapping[Device, str] | Mapping[str, str] | Mapping[Device | str, str]
Constants = Mapping[str, bool | int | float] | None


class Build(NamedTuple):
    """The last `compile`, `link` or `build` of a program for one device."""

    state: Literal["compiled", "built", "failed"]
    log: str
    options: str
    images: tuple[DeviceImage, ...]

    @property
    def image(self) -> DeviceImage | None:
        return self.images[0] if self.images else None

    @property
    def binary(self) -> bytes | None:
        """The plain object, cubin or SPIR-V module. A program that was split has more in `binaries`."""
        return self.image.code if self.image else None

    @property
    def binaries(self) -> tuple[bytes, ...]:
        return tuple(image.code for image in self.images)

    @property
    def manifest(self) -> bytes:
        """What a plain binary does not say: its target and its kernels' parameters. `from_binaries` takes both."""
        return file.pack([image._replace(code=hashlib.sha256(image.code).digest()) for image in self.images])

    def __repr__(self) -> str:
        return f"Build(state={self.state!r}, options={self.options!r}, log={self.log!r})"


def images_of(binaries: bytes | Sequence[bytes], manifest: bytes, name: str) -> tuple[DeviceImage, ...]:
    """The inverse of `Build.binaries` and `Build.manifest`."""
    codes = [binaries] if isinstance(binaries, bytes) else list(binaries)
    images = file.unpack(manifest, f"the manifest of {name}")
    if [image.code for image in images] != [hashlib.sha256(code).digest() for code in codes]:
        raise FormatError(f"{name} is damaged or incomplete, or its manifest is another build's")
    return tuple(image._replace(code=code) for image, code in zip(images, codes, strict=True))


class Record:
    """A build is replaced whole, so a thread that is launching sees the old one or the new."""

    def __init__(self, device: Device | None, words: tuple[str, ...], imposed: tuple[str, ...], build: Build) -> None:
        self.device = device  # None after unpickling, until a device of that name takes the record
        self.words, self.imposed, self.build = words, imposed, build
        self.recipe: Recipe | None = None  # if it is set, kernels may be built again for their group sizes
        self.modules: dict[int, Module] = {}
        self.launchers: dict[tuple[str, bool], Launcher] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Record, (None, self.words, self.imposed, self.build)

    def suits(self, device: Device) -> bool:
        """Whether it is a build that the device can launch."""
        if self.device is None and self.imposed == device.imposed_options():
            self.device = device if all(device.target.runs(each.target) for each in self.build.images) else None
        return self.device is device and self.build.state == "built"

    def load_all(self) -> str:
        """Load each image that has a kernel which the device can run. Gives the driver's log."""
        assert self.device
        usable = (
            n for n, image in enumerate(self.build.images) for k in image.kernels if not shortfall(k, self.device)
        )
        return "\n".join(dict.fromkeys(self._module(number).log for number in usable))

    def launcher(self, name: str, strided: bool, holder: str) -> Launcher:
        device, images = self.device, self.build.images
        assert device
        for omitted, reason in (each for image in images for each in image.omitted):
            if omitted == name:
                raise LaunchError(f"cannot launch '{name}' on {device}: {reason}")
        variants = signatures_named(name, images, f"{holder}, as built for {device},")
        plain = [each for each in variants if not each.is_second_entry]
        signature = next((each for each in plain if each.strided == strided), plain[0])
        if reason := shortfall(signature, device):
            raise LaunchError(f"cannot launch '{name}' on {device}: {reason}")
        others = [each for each in variants if each not in plain and not signature.strided]
        special = Launcher(device, self._function(others[0])) if others else None
        # A CPU's second entry is raced against the first. A GPU's takes every launch that fits.
        rival, special = (special, None) if device.shares_host_memory else (None, special)
        launcher = Launcher(device, self._function(signature), special)
        recipe = self.recipe if self.recipe and self.recipe.can_specialize(signature) else None
        if recipe or rival:
            from polyarch.runtime.specializing import specializer

            launcher.specializer = specializer(recipe, images[self._number_of(signature)], rival)
        return self.launchers.setdefault((name, strided), launcher)

    def _function(self, signature: Signature) -> Function:
        return self._module(self._number_of(signature)).find(signature)

    def _number_of(self, signature: Signature) -> int:
        return next(number for number, image in enumerate(self.build.images) if signature in image.kernels)

    def _module(self, number: int) -> Module:
        assert self.device
        if number not in self.modules:
            self.device.check_process()
            self.modules[number] = self.device.load(self.build.images[number])
        return self.modules[number]


class Builds(Mapping[Device, Build]):
    """`program.builds`. A selector may stand for its device."""

    def __init__(self, records: Mapping[str, Record]) -> None:
        self._records = records

    def __getitem__(self, device: Device | str) -> Build:
        return self._records[str(discovery.device(device))].build

    def __iter__(self) -> Iterator[Device]:
        for name, record in list(self._records.items()):
            yield from [record.device] if record.device else discovery.devices(name)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


def signatures_named(name: str, images: Sequence[DeviceImage], holder: str) -> list[Signature]:
    signatures = [signature for image in images for signature in image.kernels]
    if found := [signature for signature in signatures if signature.name == name]:
        return found
    names = sorted({signature.name for signature in signatures})
    raise LaunchError(
        f"{holder} has no kernel {name!r}{did_you_mean(str(name), names)}; it has {', '.join(names) or 'none'}"
    )


def requested_words(devices: Devices, options: object, constants: object = None) -> dict[Device, tuple[str, ...]]:
    """Each device's own words, from the arguments of `compile`, `link` or `build`."""
    if isinstance(devices, Device | str):
        raise OptionError(f"a build takes a list of devices: write [{str(devices)!r}]")
    chosen = discovery.devices() if devices is None else [discovery.device(each) for each in devices]
    if not chosen:
        raise OptionError("the build was given no devices")
    texts: dict[Device, object] = dict.fromkeys(chosen, "" if isinstance(options, Mapping) else options)
    for key, text in options.items() if isinstance(options, Mapping) else ():
        if (device := discovery.device(key)) not in texts:
            raise OptionError(f"there are options for {device}, which is not among the devices being built")
        texts[device] = text
    words = {}
    for device, text in texts.items():
        if not isinstance(text, str):
            raise OptionError(f"options must be a string, or a dict from device to string, not {text!r}")
        words[device] = (*split_words(text), *_constant_words(constants))
    return words


def _constant_words(constants: object) -> Iterator[str]:
    if not isinstance(constants, Mapping | None):
        raise OptionError(f"constants must be a dict from name to number, not {constants!r}")
    for name, value in (constants or {}).items():
        if (number := constant_value(value)) is None:
            raise OptionError(f"the constant {name!r} takes a bool, an integer or a float, not {value!r}")
        if "=" in str(name):
            raise OptionError(f"{name!r} is not the name of a constant")
        yield f"-constant={name}={number!r}"
