"""A kernel as its author wrote it, and the record of what its translation took from outside it."""

import linecache
import sys
from collections.abc import Callable, Hashable, Sequence
from types import FrameType, FunctionType, MethodType
from typing import Any, get_origin

from polyarch.errors import CompileError
from polyarch.language.annotations import Array, constant_type
from polyarch.language.functions import kernel_only

Guard = tuple[Callable[[], object], object]  # how to read something again, and what was read


class extern:  # a decorator, so named like a function
    """Declare a function that another source of the build defines, such as an OpenCL C file. Its body is not used."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not isinstance(function, FunctionType):
            raise CompileError(f"@poly.extern goes on a `def`, not on {function!r}")
        self.function = function
        self.__name__ = function.__name__
        self.annotations = _evaluate_annotations(function, with_result=True)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise kernel_only(self.__name__)


class KernelSource:
    def __init__(self, function: Callable[..., Any], bounds_check: bool = True, sub_group_size: int = 0) -> None:
        if not isinstance(function, FunctionType):
            raise CompileError(f"a kernel must be a plain function, not {function!r}: put @poly.kernel on a `def`")
        if type(sub_group_size) is not int or not 0 <= sub_group_size <= 64:
            raise CompileError(f"kernel '{function.__name__}': sub_group_size must be an integer from 1 to 64")
        code = function.__code__
        self.function = function
        self.name = function.__name__
        self.bounds_check = bounds_check
        self.sub_group_size = sub_group_size
        self.parameter_names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        self.annotations = _evaluate_annotations(function)
        self.constant_names = tuple(
            name for name in self.parameter_names if constant_type(self.annotations.get(name)) is not None
        )
        # The positions of the parameters that take their types from a launch's arguments.
        self.inferred = tuple(
            index for index, name in enumerate(self.parameter_names) if _is_open(self.annotations.get(name, Any))
        )
        # Read now, because the file may be edited before the first launch.
        self.source_lines = source_lines(function)
        self._guards: dict[Hashable, Guard] = {}

    def specialized(self, annotations: Sequence[object]) -> "KernelSource":
        """A copy with a type for each inferred parameter. It shares this kernel's guards."""
        copy = KernelSource.__new__(KernelSource)
        names = (self.parameter_names[index] for index in self.inferred)
        vars(copy).update(vars(self), inferred=())
        copy.forget_builds = self.forget_builds  # type: ignore[method-assign]
        copy.annotations = self.annotations | dict(zip(names, annotations, strict=True))
        return copy

    def captured_changed(self) -> bool:
        """Whether a global, closure cell, attribute or helper that translation read is now something else."""
        try:
            for read, value in list(self._guards.values()):  # another thread may be adding some
                if (current := read()) is not value and not _is_equivalent(current, value):
                    return True
        except (AttributeError, LookupError, ValueError):  # it has been deleted
            return True
        return False

    def record_guards(self, guards: dict[Hashable, Guard]) -> None:
        """Earlier guards stay while they hold: a build with other constants may have read other names."""
        if self.captured_changed():
            self.forget_builds()
        self._guards.update(guards)

    def forget_builds(self) -> None:
        """Drop the guards, with everything that was built under them."""
        self._guards.clear()


def _is_open(annotation: object) -> bool:
    """Whether an annotation leaves the element type or the rank unsaid."""
    ndarray = getattr(sys.modules.get("numpy"), "ndarray", Array)
    origin = get_origin(annotation) or annotation
    return origin is Any or origin is Array or origin is ndarray or getattr(origin, "__name__", "") == "NDArray"


def source_lines(function: FunctionType) -> list[str]:
    """The lines of the file or notebook cell that holds a function; none if Python has not kept them."""
    linecache.checkcache(function.__code__.co_filename)
    return linecache.getlines(function.__code__.co_filename, function.__globals__)


def _is_equivalent(first: object, second: object) -> bool:
    """A property or method gives a new object at each read. `repr` tells -0.0 from 0.0, and equates NaNs."""
    if type(first) is not type(second):
        return False
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(
            a is b or _is_equivalent(a, b) for a, b in zip(first, second, strict=True)
        )
    if isinstance(first, MethodType | str | bytes | range):
        return first == second
    if isinstance(first, int | float | complex):
        return repr(first) == repr(second)
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(first, numpy.generic) and bytes(first.data) == bytes(second.data)  # type: ignore[attr-defined]


def _evaluate_annotations(function: FunctionType, with_result: bool = False) -> dict[str, object]:
    annotations = {name: value for name, value in function.__annotations__.items() if with_result or name != "return"}
    for name, value in annotations.items():
        try:
            # Quoted text is quoted again under `from __future__ import annotations`.
            for _ in range(2):
                if isinstance(value, str):
                    annotations[name] = value = eval(value, function.__globals__, _defining_scope(function))
        except Exception as error:
            code = function.__code__
            raise CompileError(
                f"{code.co_filename}:{code.co_firstlineno}: cannot evaluate the annotation `{value}` of "
                f"'{name}' in '{function.__name__}': {error}"
            ) from None
    return annotations


def _defining_scope(function: FunctionType) -> dict[str, Any]:
    """The variables where the `def` is running. A string annotation may name them, but does not capture them."""
    frame: FrameType | None = sys._getframe()
    while frame and not any(each is function.__code__ for each in frame.f_code.co_consts):
        frame = frame.f_back
    return dict(frame.f_locals) if frame else {}
