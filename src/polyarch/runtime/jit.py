"""`@kernel`: a Python function that is built when it is first launched."""

import functools
import shlex
import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from types import FrameType
from typing import Any, overload

import numpy as np

from polyarch.errors import LaunchError
from polyarch.fatbinary.signature import Parameter
from polyarch.language.annotations import ArrayAnnotation
from polyarch.language.source import Guard, KernelSource
from polyarch.runtime.adapter import Device
from polyarch.runtime.arguments import constant_value, describe
from polyarch.runtime.array import DeviceArray
from polyarch.runtime.kernel import Kernel
from polyarch.runtime.launcher import Launcher
from polyarch.runtime.lock import building
from polyarch.runtime.program import Program


class PythonKernel(Kernel, KernelSource):
    def __init__(self, function: Callable[..., None], bounds_check: bool = True, sub_group_size: int = 0) -> None:
        KernelSource.__init__(self, function, bounds_check, sub_group_size)
        functools.update_wrapper(self, function, updated=())
        self._constants = [
            (index, name) for index, name in enumerate(self.parameter_names) if name in self.constant_names
        ]
        self._launchers: dict[Hashable, Launcher] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name, like a function, where another process can import it. A notebook's kernel takes its text along."""
        module, name = self.function.__module__, self.function.__qualname__
        is_named = getattr(sys.modules.get(module), name, None) is self
        if is_named and (module != "__main__" or not _is_pickled_by_value(sys._getframe(1))):
            return name
        return _rebuild, (self.function, self.bounds_check, self.sub_group_size, self.source_lines)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        for launcher in reversed(list(self._launchers.values())):
            return launcher.parameters
        return Program.from_kernels([self], [False])[self.name].parameters

    def guards(self) -> Iterable[Guard]:
        return list(self._guards.values())

    def forget_builds(self) -> None:
        self._launchers = {}
        self.forget_launches()
        KernelSource.forget_builds(self)  # last, so that no thread finds a launcher without its guards

    def launcher(self, device: Device, strided: bool, arguments: Sequence[Any]) -> Launcher:
        definitions, annotations = self.specialization(arguments)
        # A dtype equals the Python type that it is made from, but is not weak like it.
        key = device, strided, definitions, annotations, tuple(map(type, annotations))
        if not self.captured_changed() and (launcher := self._launchers.get(key)):
            return launcher
        with building(), self._lock:
            if self.captured_changed():
                self.forget_builds()
            if not (launcher := self._launchers.get(key)):
                source = self.specialized(annotations) if annotations else self
                program = Program.from_kernels([source], [strided]).build([device], shlex.join(definitions))
                self._launchers[key] = launcher = program.launcher(self.name, device, strided)
            return launcher

    def specialization(self, arguments: Sequence[Any]) -> tuple[tuple[str, ...], tuple[object, ...]]:
        """What a launch fixes at compile time: options for the constants, and the types that are not annotated."""
        if not (self._constants or self.inferred):
            return (), ()
        given = self._by_position(arguments)
        definitions = tuple(self._definition(name, given[index]) for index, name in self._constants if index in given)
        return definitions, tuple(self._annotation(index, given[index]) for index in self.inferred)

    def _by_position(self, arguments: Sequence[Any]) -> dict[int, Any]:
        """A launch passes every parameter, or all but the constants."""
        names = self.parameter_names
        if len(arguments) == len(names):
            return dict(enumerate(arguments))
        if len(arguments) != len(names) - len(self._constants):
            raise LaunchError(
                f"cannot launch '{self.name}': it takes {len(names)} argument{'s' * (len(names) != 1)} "
                f"({', '.join(names)}), but was given {len(arguments)}"
            )
        positions = (index for index, name in enumerate(names) if name not in self.constant_names)
        return dict(zip(positions, arguments, strict=True))

    def _definition(self, name: str, argument: object) -> str:
        if (value := constant_value(argument)) is None:
            raise LaunchError(
                f"cannot launch '{self.name}': the constant '{name}' takes a number, not {describe(argument)}"
            )
        return f"-D{name}={value!r}"

    def _annotation(self, index: int, argument: object) -> object:
        if isinstance(argument, np.ndarray | DeviceArray) and argument.ndim:
            return ArrayAnnotation(argument.dtype, argument.ndim)
        if isinstance(argument, np.number | np.bool_ | np.void):
            return argument.dtype
        for weak in (bool, int, float, complex):
            if isinstance(argument, weak):
                return weak
        remedy = ": convert it with np.array" if isinstance(argument, list | tuple) else ""
        raise LaunchError(
            f"cannot launch '{self.name}': argument '{self.parameter_names[index]}' takes a number, a NumPy record or "
            f"an array with at least one dimension, not {describe(argument)}{remedy}"
        )


def _is_pickled_by_value(caller: FrameType) -> bool:
    """cloudpickle sends what `__main__` defines by value, since its workers do not run that file."""
    return str(caller.f_globals.get("__name__")).endswith("cloudpickle")


def _rebuild(function: Callable[..., None], bounds_check: bool, sub_group_size: int, lines: list[str]) -> PythonKernel:
    rebuilt = PythonKernel(function, bounds_check, sub_group_size)
    rebuilt.source_lines = lines
    return rebuilt


@overload
def kernel(function: Callable[..., None], /) -> PythonKernel: ...
@overload
def kernel(*, bounds_check: bool = True, sub_group_size: int = 0) -> Callable[[Callable[..., None]], PythonKernel]: ...
def kernel(
    function: Callable[..., None] | None = None, /, *, bounds_check: bool = True, sub_group_size: int = 0
) -> PythonKernel | Callable[[Callable[..., None]], PythonKernel]:
    """Make a function a kernel.

    With `bounds_check=False`, nothing is checked at run time. `sub_group_size` is the size that the kernel requires.
    """
    if function is None:
        return functools.partial(PythonKernel, bounds_check=bounds_check, sub_group_size=sub_group_size)
    return PythonKernel(function, bounds_check, sub_group_size)
