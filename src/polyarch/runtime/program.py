"""Programs: what they come from, and compiling, linking and building them for lists of devices.

This is the only part of the runtime that uses the compiler, and it imports it only to build.
"""

import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from polyarch.errors import CompileError, DeviceError, Error, FormatError, OptionError
from polyarch.fatbinary import file
from polyarch.fatbinary.image import DeviceImage, best_images
from polyarch.fatbinary.signature import Parameter
from polyarch.runtime import discovery
from polyarch.runtime.adapter import Device
from polyarch.runtime.builds import (
    Build,
    Builds,
    Constants,
    Devices,
    PerDevice,
    Record,
    images_of,
    requested_words,
    signatures_named,
)
from polyarch.runtime.kernel import Kernel
from polyarch.runtime.launcher import Launcher, visible_parameters
from polyarch.runtime.lock import building
from polyarch.runtime.tracing import span
from polyarch.targets.options import Options, parse_options
from polyarch.targets.table import PORTABLE, SPIRV, Target

if TYPE_CHECKING:
    from polyarch.driver.recipe import Recipe
    from polyarch.driver.sources import Source
    from polyarch.language.source import KernelSource
    from polyarch.runtime.plans import Plan
    from polyarch.runtime.spirv import SpirvModule

# What a device's build starts from: finished images, or sources for the compiler.
Inputs = tuple[DeviceImage, ...] | list["Source"]
Words = Mapping[Device, tuple[str, ...]]


class Program:
    """A set of kernels. Make one with a `from_` method, `poly.load` or `poly.link`."""

    def __init__(self, name: str, source: "Source | None" = None, images: Sequence[DeviceImage] = ()) -> None:
        self.name = name
        self.images = tuple(images)  # those of the fat binary that it came from
        self._source = source
        self._spirv: SpirvModule | None = None
        # These three are by the device's name, which is all of a device that survives pickling.
        self._own_inputs: dict[str, Inputs] = {}
        self._objects: dict[str, tuple[DeviceImage, ...]] = {}
        self._records: dict[str, Record] = {}
        self._start()

    def _start(self) -> None:
        self._lock = threading.RLock()
        self._kernels: dict[str, ProgramKernel] = {}
        self._plans: defaultdict[str, list[Plan]] = defaultdict(list)

    @classmethod
    def from_source(cls, text: str) -> "Program":
        """A program of OpenCL C."""
        from polyarch.driver.sources import source_from_text

        if not isinstance(text, str):
            raise CompileError(f"from_source takes OpenCL C as a str, not {type(text).__name__}; see from_file")
        return cls("the program", source_from_text(text))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> "Program":
        """A program from any input that `polyarch build` takes, or from a SPIR-V file."""
        if file.is_fat_binary(path):
            return load(path)
        if os.fspath(path).lower().endswith(".spv"):
            from polyarch.limits import MAX_FILE_BYTES
            from polyarch.storage import read_input

            return cls.from_spirv(read_input(path, MAX_FILE_BYTES, FormatError), os.fspath(path))
        from polyarch.driver.sources import source_from_file

        return cls(os.fspath(path), source_from_file(path))

    @classmethod
    def from_ir(cls, ir: str | bytes) -> "Program":
        """A program of LLVM IR for `spir64`, as text or bitcode."""
        from polyarch.driver.sources import IRSource

        if not isinstance(ir, str | bytes):
            raise CompileError(f"from_ir takes a str or bytes, not {type(ir).__name__}; see from_file")
        return cls("the IR", IRSource(ir.encode() if isinstance(ir, str) else ir, "<ir>"))

    @classmethod
    def from_spirv(cls, code: bytes, name: str = "the SPIR-V module") -> "Program":
        """A program of another compiler's SPIR-V kernels, for OpenCL and Level Zero devices."""
        from polyarch.runtime.spirv import SpirvModule

        if not isinstance(code, bytes | bytearray | memoryview):
            raise FormatError(f"from_spirv takes bytes, not {type(code).__name__}; see from_file")
        program = cls(name)
        program._spirv = SpirvModule(bytes(code), name)
        program.images = (program._spirv.image(Options()),)
        return program

    @classmethod
    def from_binaries(cls, binaries: Mapping[Any, tuple[bytes | Sequence[bytes], bytes]]) -> "Program":
        """A program built for each device from its own native binary and that binary's manifest: see `Build`."""
        program, devices = cls("the program of native binaries"), []
        for key, pair in binaries.items():
            devices.append(device := discovery.device(key))
            if not isinstance(pair, tuple | list) or len(pair) != 2 or not isinstance(pair[1], bytes):
                raise FormatError(f"from_binaries takes (build.binary, build.manifest) for {device}")
            images = program._own_inputs[str(device)] = images_of(*pair, f"the binary for {device}")
            if images[0].is_object or not device.target.runs(images[0].target):
                kind = "an unlinked object" if images[0].is_object else "code"
                raise DeviceError(
                    f"{device} needs {device.target.name}, but was given {kind} for {images[0].target.name}"
                )
        return program.build(devices)

    @classmethod
    def from_kernels(cls, kernels: Sequence["KernelSource"], layouts: Sequence[bool] = (False, True)) -> "Program":
        """A program of Python kernels. `layouts` chooses among the contiguous and the strided variants."""
        from polyarch.driver.sources import source_from_kernels

        return cls(", ".join(f"'{each.name}'" for each in kernels), source_from_kernels(kernels, tuple(layouts)))

    def __repr__(self) -> str:
        return f"<Program {self.name}>"

    def __getstate__(self) -> dict[str, Any]:
        """What has been built travels with it, so a worker with a like device needs no compiler."""
        state = {key: value for key, value in vars(self).items() if key not in ("_lock", "_kernels", "_plans")}
        if (
            self.name.lower().endswith(".py") and self._source
        ):  # its functions are in no module that a worker can import
            from polyarch.driver.build import build

            state |= {"_source": None, "images": build([self._source], {PORTABLE: Options()})[PORTABLE].images}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._records, self._objects = dict(self._records), dict(self._objects)
        self._start()

    @property
    def builds(self) -> Mapping[Device, Build]:
        return Builds(self._records)

    def __getitem__(self, name: str) -> Kernel:
        try:
            return self._kernels[name]
        except KeyError:
            pass
        # Source may define other kernels under other options, so only a launch can refuse one of its names.
        if self.images and not any(name in dict(image.omitted) for image in self.images):
            signatures_named(name, self.images, self.name)
        # A twin that shares all but the kernels leaves no cycle, so a dropped program's code is freed at once.
        twin = object.__new__(Program)
        vars(twin).update(vars(self), _kernels={})
        return self._kernels.setdefault(name, ProgramKernel(twin, name, self._plans[name]))

    def compile(self, devices: Devices = None, options: PerDevice = "") -> "Program":
        """Make an object for each of `devices`, for `poly.link`. It may call functions that other programs define."""
        return self._make(requested_words(devices, options), link=False)

    def build(self, devices: Devices = None, options: PerDevice = "", constants: Constants = None) -> "Program":
        """Build for `devices` (by default, all), with one string of options or one for each device.

        `constants` sets specialisation constants. A device that fails leaves the others usable.
        """
        return self._make(requested_words(devices, options, constants), link=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a fat binary of what has been built, and of the other images that the program was loaded with."""
        built: dict[str, tuple[DeviceImage, ...]] = {}
        for build in [record.build for record in list(self._records.values()) if record.build.images]:
            name = build.images[0].target.name
            if [each.code for each in built.setdefault(name, build.images)] != list(build.binaries):
                raise OptionError(
                    f"cannot save {self.name}: a fat binary holds one image for {name}, "
                    "but two such devices were built with different options"
                )
        images = [image for image in self.images if image.target.name not in built] + [*sum(built.values(), ())]
        if not images:
            raise OptionError(f"cannot save {self.name}: nothing has been built; call build() first")
        if any(not image.is_object for image in images):
            images = [image for image in images if not image.is_object]
        file.write(path, images)

    def launcher(self, name: str, device: Device, strided: bool) -> Launcher:
        record = self._records.get(str(device))
        if record and record.device is device and (launcher := record.launchers.get((name, strided))):
            return launcher
        with building(), self._lock:
            return self._built_for(device).launcher(name, strided, self.name)

    def keep_as_built(self, device: Device) -> None:
        """Stop the last build from being specialised as it runs. Call this before its first launch."""
        self._records[str(device)].recipe = None

    def parameters_of(self, name: str) -> tuple[Parameter, ...]:
        images = [*(image for record in list(self._records.values()) for image in record.build.images), *self.images]
        if not images:
            with building(), self._lock:
                images = [*self._built_for(discovery.device()).build.images]
        return visible_parameters(signatures_named(name, images, self.name)[0])

    def _built_for(self, device: Device) -> Record:
        last = self._records.get(str(device))
        if not last or not last.suits(device):
            self._make({device: last.words if last else ()}, link=True)
        return self._records[str(device)]

    def _make(self, words: Words, link: bool) -> "Program":
        details = {"devices": list(words), "options": [" ".join(each) for each in words.values()]}
        with building(), self._lock, span("build", f"{'build' if link else 'compile'} {self.name}", **details):
            imposed = {device: device.imposed_options() for device in words}
            options = {device: parse_options(device.build_target, imposed[device] + words[device]) for device in words}
            builds, recipes, refusals = self._obtain(options, link)
            for device, build in builds.items():
                record = Record(device, words[device], imposed[device], build)
                record.recipe = recipes.get(device) if device.shares_host_memory else None
                self._records[str(device)] = _loaded(record)
                if build.state == "compiled":
                    self._objects[str(device)] = build.images
                elif not link:
                    self._objects.pop(str(device), None)
            for plans in list(self._plans.values()):
                plans.clear()
            failures: defaultdict[str, list[str]] = defaultdict(list)
            for device in builds:
                if (build := self._records[str(device)].build).state == "failed":
                    failures[build.log].append(str(device))
        if failures:
            verb = "build" if link else "compile"
            messages = (f"cannot {verb} {self.name} for {', '.join(names)}:\n{log}" for log, names in failures.items())
            raise (DeviceError if sum(map(len, failures.values())) == refusals else CompileError)("\n".join(messages))
        return self

    def _obtain(
        self, requests: Mapping[Device, Options], link: bool
    ) -> tuple[dict[Device, Build], dict[Device, "Recipe | None"], int]:
        """Each device's build and recipe, and how many failed because the program holds nothing for them."""
        builds: dict[Device, Build] = {}
        recipes: dict[Device, Recipe | None] = {}
        jobs: dict[object, tuple[list[Source], Target, Options]] = {}
        job_of: dict[Device, object] = {}
        for device, options in requests.items():
            try:
                inputs = self._inputs(device, options, link)
            except DeviceError as error:
                builds[device] = Build("failed", str(error), str(options), ())
                continue
            if isinstance(inputs, tuple):
                builds[device] = Build("built", "", inputs[0].options, inputs)
            else:
                # Devices with the same inputs, target and options share one compilation.
                job_of[device] = key = tuple(map(id, inputs)) if self._own_inputs else (), device.build_target, options
                jobs.setdefault(key, (inputs, device.build_target, options))
        refusals = sum(build.state == "failed" for build in builds.values())
        if jobs:
            from polyarch.driver.build import build_each

            outcomes = dict(zip(jobs, build_each(list(jobs.values()), link), strict=True))
            for device, job in job_of.items():
                images, log, recipes[device] = outcomes[job].images, outcomes[job].log, outcomes[job].recipe
                state: Any = "failed" if not images else "built" if link else "compiled"
                builds[device] = Build(state, log, str(requests[device]), images)
        return {device: builds[device] for device in requests}, recipes, refusals

    def _inputs(self, device: Device, options: Options, link: bool) -> Inputs:
        if self._source is not None:
            return [self._source]
        if self._own_inputs and str(device) not in self._own_inputs:
            raise DeviceError(f"it was made for {', '.join(self._own_inputs)} alone; make it again with {device} too")
        own = self._own_inputs.get(str(device))
        if isinstance(own, list):
            return own
        if self._spirv and link and device.target.runs(SPIRV):
            return (self._spirv.image(options),)
        images = own or tuple(best_images(self.images, device.target))
        if not images:
            held = ", ".join(dict.fromkeys(each.target.name for each in self.images))
            remedy = f"build it again with -t {device.target.name} or -t portable"
            remedy = "use an OpenCL or Level Zero device" if self._spirv else remedy
            raise DeviceError(f"{self.name} holds images for {held}, but {device} needs {device.target.name}: {remedy}")
        # An image may have been built with what the environment asks for.
        is_enough = options.words == device.imposed_options() and {*options.words} <= {*images[0].options.split()}
        if link and is_enough and images[0].target != PORTABLE:
            return images
        if not any(image.target == PORTABLE for image in self.images):
            what = f"build {self.name} with '{options}'" if link else f"compile {self.name}"
            remedy = "give the options to `polyarch build`, or add `portable` to its -t"
            if device.imposed_options():
                remedy = "POLYARCH_CHECK and POLYARCH_EMULATE need one: add `portable` to the -t of `polyarch build`"
            raise OptionError(f"cannot {what}: it holds no source and no portable image; {remedy}")
        from polyarch.driver.sources import source_from_images

        return [source_from_images(self.images, self.name)]


class ProgramKernel(Kernel):
    def __init__(self, program: Program, name: str, plans: list["Plan"]) -> None:
        self.program, self.name, self.plans = program, name, plans

    def __reduce__(self) -> tuple[Any, ...]:
        return Program.__getitem__, (self.program, self.name)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.program.parameters_of(self.name)

    def launcher(self, device: Device, strided: bool, arguments: Sequence[Any]) -> Launcher:
        return self.program.launcher(self.name, device, strided)


def load(source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Program:
    """Open a fat binary, from a path or from its bytes. It is executable code: trust it as you would a library."""
    if isinstance(source, bytes | bytearray | memoryview):
        name, images = "the fat binary", file.unpack(bytes(source))
    elif isinstance(source, str | os.PathLike):
        name, images = os.fspath(source), file.read(source)
    else:
        raise FormatError(f"load takes a path or bytes, not {type(source).__name__}")
    if not any(image.is_object for image in images):
        return Program(name, images=images)
    from polyarch.driver.sources import LoadedObject

    return Program(name, LoadedObject([(name, images)], name))


def link(
    programs: Iterable[Program], devices: Devices = None, options: PerDevice = "", constants: Constants = None
) -> Program:
    """Join programs that have been compiled for `devices`, or loaded from fat objects, into a new, built one.

    `devices` is by default those that the first was compiled for. If some fail, the error's `program` serves the rest.
    """
    from polyarch.driver.sources import FatSource, source_from_images

    parts = list(programs) if isinstance(programs, Iterable) else []
    if not parts or not all(isinstance(each, Program) for each in parts):
        raise OptionError("link takes a list of programs")
    words = requested_words(list(parts[0].builds) or None if devices is None else devices, options, constants)
    linked = Program(f"the link of {len(parts)} program{'s' * (len(parts) > 1)}")
    sources: dict[object, Source] = {}
    for device in words:
        inputs = linked._own_inputs[str(device)] = list["Source"]()
        for number, part in enumerate(parts, 1):
            objects = part._objects.get(str(device)) or (part.images if not part._spirv else ())
            if objects:
                inputs.append(
                    sources.setdefault((number, objects), source_from_images(objects, f"{part.name} (input {number})"))
                )
            elif isinstance(part._source, FatSource):
                inputs.append(part._source)
            else:
                raise OptionError(
                    f"cannot link for {device}: input {number}, {part.name}, has not been compiled for it"
                )
    try:
        return linked._make(words, link=True)
    except Error as error:
        error.program = linked  # type: ignore[attr-defined]
        raise


def _loaded(record: Record) -> Record:
    """Where the driver compiles too, its log and its failure are part of the build."""
    device, build = record.device, record.build
    if device and device.finishes_builds and build.state == "built":
        try:
            build = build._replace(log=f"{build.log}\n{record.load_all()}".strip())
        except (CompileError, DeviceError) as error:
            build = build._replace(state="failed", log=f"{build.log}\n{error}".strip(), images=())
        record.build = build
    return record
