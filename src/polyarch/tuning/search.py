"""Turn one knob at a time, keep what is right and faster, and go round until nothing gains."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from polyarch.errors import CompileError, KernelError, LaunchError, OptionError
from polyarch.runtime import discovery
from polyarch.runtime.adapter import Device
from polyarch.runtime.builds import signatures_named
from polyarch.runtime.jit import PythonKernel
from polyarch.runtime.kernel import Kernel
from polyarch.runtime.program import Program, ProgramKernel
from polyarch.runtime.ranges import Extents, check_range
from polyarch.targets.options import split_words
from polyarch.targets.table import Target
from polyarch.tuning.space import Knob, Setting, device_knobs, macro_knobs
from polyarch.tuning.trials import Bench, difference

# A size may follow the macros: such a function takes their values, by name.
Size = Extents | Callable[[Mapping[str, Any]], Extents]

_LEAST_GAIN = 1.02  # anything less may be noise
_MOST_ROUNDS = 3


class Trial(NamedTuple):
    options: str
    seconds: float | None  # None if it was rejected
    problem: str = ""

    def __str__(self) -> str:
        time = f"{self.seconds * 1e3:10.4f} ms" if self.seconds else "rejected".rjust(13)
        return f"{time}  {self.options or '(the starting options)'}{self.problem and f': {self.problem}'}"


class Tuning(NamedTuple):
    kernel: Kernel  # built with the winning options
    target: Target
    options: str  # those that the search chose, without the ones that it was given
    seconds: float
    trials: Sequence[Trial]  # the first has the starting options

    @property
    def speedup(self) -> float:
        return (self.trials[0].seconds or 0) / self.seconds

    def save(self) -> Path:
        """Keep the options in the nearest pyproject.toml, where `polyarch build` finds them for this target."""
        from polyarch.project.settings import save_tuned_options

        return save_tuned_options(self.target, split_words(self.options), self.kernel.name)


def tune(
    kernel: Kernel,
    *arguments: Any,
    global_size: Size,
    local_size: Size | None = None,
    device: Device | str = "native_cpu:0",
    defines: Mapping[str, Sequence[Any]] | None = None,
    options: str = "",
    tolerance: float = 1e-5,
    seconds: float = 0.05,
    progress: Callable[[Trial], object] | None = None,
) -> Tuning:
    """Find the fastest options for one launch. The arguments are copied, never changed.

    `defines` gives the values to try for each macro or `Constant`, and `options` apply to every trial. A trial counts
    only if its outputs match the first's. Each is timed for about `seconds`, and then passed to `progress`.
    """
    for name, values in (defines or {}).items():
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise OptionError(f"defines[{name!r}] takes a list of the values to try, not {values!r}")
    chosen = discovery.device(device)
    sizes = {"global_size": global_size, "local_size": local_size}
    search = _Search(*_program_of(kernel, arguments, options), kernel.name, chosen, defines or {}, sizes)
    return search.run(Bench(chosen, arguments, seconds), tolerance, progress or (lambda trial: None))


def _program_of(kernel: Kernel, arguments: Sequence[Any], options: str) -> tuple[Program, list[str]]:
    if isinstance(kernel, ProgramKernel):
        return kernel.program, split_words(options)
    if isinstance(kernel, PythonKernel):
        definitions, annotations = kernel.specialization(arguments)
        source = kernel.specialized(annotations) if annotations else kernel
        return Program.from_kernels([source], [False]), [*definitions, *split_words(options)]
    raise LaunchError(f"tune takes a kernel, such as program['name'], not a {type(kernel).__name__}")


class _Search:
    def __init__(
        self,
        program: Program,
        given: Sequence[str],
        name: str,
        device: Device,
        defines: Mapping[str, Sequence[Any]],
        sizes: Mapping[str, Size | None],
    ) -> None:
        self.program, self.given, self.name, self.device = program, given, name, device
        self.defines, self.sizes = defines, sizes
        self.knobs = macro_knobs(defines)
        self.best: tuple[Setting, ...] = tuple(knob[0] for knob in self.knobs)

    def run(self, bench: Bench, tolerance: float, progress: Callable[[Trial], object]) -> Tuning:
        kernel, sizes = self._build(self.best)
        wanted, fastest = bench.outputs(kernel, sizes), bench.best_seconds(kernel, sizes)
        if problem := difference(bench.outputs(kernel, sizes), wanted, tolerance):
            raise KernelError(
                f"cannot tune '{self.name}', whose output changes from run to run ({problem}); "
                "raise the tolerance, or look for a race with POLYARCH_CHECK=1"
            )
        self.knobs += (others := self._device_knobs(sizes))
        self.best += ((),) * len(others)
        trials = {self.best: Trial(_text(self.best), fastest)}
        progress(trials[self.best])

        def attempt(choice: tuple[Setting, ...]) -> Trial:
            try:
                kernel, sizes = self._build(choice)
                problem = difference(bench.outputs(kernel, sizes), wanted, tolerance)
                return Trial(_text(choice), None if problem else bench.best_seconds(kernel, sizes), problem)
            except (CompileError, KernelError, LaunchError) as error:
                lines = str(error).splitlines()
                return Trial(_text(choice), None, next((each for each in lines if "error:" in each), lines[0]).strip())

        try:
            for index, setting in [
                (index, each) for index, knob in enumerate(self.knobs) for each in knob
            ] * _MOST_ROUNDS:
                if (choice := (*self.best[:index], setting, *self.best[index + 1 :])) not in trials:
                    progress(trials.setdefault(choice, attempt(choice)))
                    if (seconds := trials[choice].seconds) and seconds * _LEAST_GAIN < fastest:
                        self.best, fastest = choice, seconds
        finally:
            self._build(self.best, is_trial=False)  # even an interrupted search leaves no untested build behind
        return Tuning(kernel, self.device.build_target, _text(self.best), fastest, list(trials.values()))

    def _build(self, choice: Sequence[Setting], is_trial: bool = True) -> tuple[Kernel, dict[str, Any]]:
        self.program.build([self.device], shlex.join([*self.given, *sum(choice, ())]))
        if is_trial:  # `polyarch build` will use the winner as it is
            self.program.keep_as_built(self.device)
        macros = zip(self.defines.items(), self.knobs, choice, strict=False)
        values = {name: values[knob.index(setting)] for (name, values), knob, setting in macros}
        return self.program[self.name], {
            key: size(values) if callable(size) else size for key, size in self.sizes.items()
        }

    def _device_knobs(self, sizes: Mapping[str, Any]) -> list[Knob]:
        signature = signatures_named(self.name, self.program.builds[self.device].images, self.program.name)[0]
        limits, group = self.device.limits, sizes["local_size"]
        launch = check_range(
            signature, limits.max_group_size, limits.max_group_shape, sizes["global_size"], group, None
        )
        return device_knobs(self.device, signature, launch, group is not None)


def _text(choice: Sequence[Setting]) -> str:
    return shlex.join(sum(choice, ()))
