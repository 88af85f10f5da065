"""Specialisation constants: values that an option sets after the front end."""

import re
from collections.abc import Sequence

from polyarch.errors import OptionError, did_you_mean
from polyarch.frontends.unit import Unit
from polyarch.ir.builder import Builder
from polyarch.ir.metadata import unquote
from polyarch.ir.model import Instruction, Module, Value, constant
from polyarch.ir.passes import rewrite
from polyarch.ir.primitives import SPECIALIZATION_PREFIX
from polyarch.ir.types import I1, Type
from polyarch.targets.options import Options, constant_number
from polyarch.targets.table import Target

_DECLARATION = re.compile(rf'^declare [^@]*@("{re.escape(SPECIALIZATION_PREFIX)}[^"]*")', re.MULTILINE)


def refuse_unknown(units: Sequence[Unit], target: Target, options: Options) -> None:
    symbols = (symbol for unit in units for symbol in _DECLARATION.findall(unit.ir))
    known = sorted({unquote(symbol).removeprefix(SPECIALIZATION_PREFIX) for symbol in symbols})
    for name, value in _chosen(options).items():
        if name not in known and f"-constant={name}={value}" not in options.saved:
            raise OptionError(
                f"{target.name}: -constant={name}: there is no specialisation constant '{name}'"
                f"{did_you_mean(name, known)}; the program has {', '.join(known) or 'none'}"
            )


def specialize(module: Module, target: Target, options: Options) -> None:
    """Replace each constant with its chosen value, or else with its default."""
    chosen = _chosen(options)

    def lower(builder: Builder, call: Instruction) -> Value | None:
        if call.op != "call" or not call.name.startswith(SPECIALIZATION_PREFIX):
            return None
        if (name := call.name.removeprefix(SPECIALIZATION_PREFIX)) not in chosen:
            return call.operands[0]
        if (value := _parse(chosen[name], call.type)) is None:
            raise OptionError(f"{target.name}: -constant={name}={chosen[name]}: '{name}' takes {_expected(call.type)}")
        return constant(call.type, value)

    for function in module.functions.values():
        if any(name.startswith(SPECIALIZATION_PREFIX) for name in function.callees()):
            rewrite(function, lower)


def _chosen(options: Options) -> dict[str, str]:
    return {name: value for name, _, value in (each.partition("=") for each in options.constants)}


def _parse(text: str, type: Type) -> float | None:
    try:
        value = constant_number(text, type.kind == "float")
    except ValueError:
        return None
    if type.kind == "float":
        return value
    lowest = 0 if type is I1 else -(1 << type.bits - 1)  # IR does not say whether an integer has a sign
    return value if type.kind == "int" and lowest <= value < 1 << type.bits else None


def _expected(type: Type) -> str:
    if type.is_compound:
        return "several numbers, which no option can set"
    return "a number" if type.kind == "float" else "true or false" if type is I1 else f"an integer of {type.bits} bits"
