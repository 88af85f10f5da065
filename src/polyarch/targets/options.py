"""Typed build options. Words are parsed once, for one target, and each stage reads its own fields."""

import math
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from polyarch.errors import OptionError, did_you_mean
from polyarch.targets.option_table import OPTIONS, PER_KERNEL_FIELDS, TAKES_NEXT_WORD, Option, find_option
from polyarch.targets.table import TARGETS, Family, Target, targets_named

Split = Literal["auto", "per_source", "per_kernel", "off"]
_EXAMPLES: dict[Family | None, str] = {"cpu": "native_cpu", "nvidia": "sm_80", "amd": "gfx90a", "intel": "pvc"}


class Options(NamedTuple):
    """Everything that one target was asked for. Zero leaves a choice to the compiler."""

    words: tuple[str, ...] = ()
    frontend: tuple[str, ...] = ()
    optimization: int = 3
    vector_width: int = 0
    interleave: int = 0
    max_registers: int = 0
    sub_group_size: int = 0
    check: bool = False
    device: tuple[str, ...] = ()  # words for the vendor's tool: nvJitLink, lld, or ocloc's -options
    split: Split = "auto"
    constants: tuple[str, ...] = ()  # NAME=VALUE, one for each name
    group_size: tuple[int, ...] = ()
    unroll: int = 0
    merge: tuple[int, ...] = ()
    remarks: bool = False
    kernels: tuple[str, ...] = ()  # NAME:OPTION
    # Words that were saved earlier, in a portable image or by tuning. They may name what this build lacks.
    saved: tuple[str, ...] = ()
    only: str = ""  # no word sets it: the symbol of a kernel whose entry for `group_size` is all that is wanted
    guess_groups: bool = (
        False  # nor this: the code cannot be built again as it runs, so likely group sizes are built now
    )

    def __str__(self) -> str:
        return shlex.join(self.words)

    @property
    def after_frontend(self) -> tuple[str, ...]:
        return tuple(word for word in self.words if (row := find_option(word)) and row.field != "frontend")

    def for_kernel(self, name: str) -> "Options":
        """These options, with the kernel's own in place of the general ones."""
        own = [word for kernel, word in map(kernel_and_word, self.kernels) if kernel == name]
        return self._replace(**_fields(own)) if own else self


class Setting(NamedTuple):
    """What a word asks for. Two with one subject and other values conflict."""

    subject: str
    value: str
    word: str
    option: Option


def split_words(text: str) -> list[str]:
    """Split option text as a POSIX shell would, with no expansion."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.whitespace += "\N{NO-BREAK SPACE}"  # as text copied from a web page has
    try:
        return list(lexer)
    except ValueError as error:
        raise OptionError(f"cannot split the options {text!r}: {str(error).lower()}") from None


def joined_words(words: Iterable[str]) -> Iterator[str]:
    """Make one word of each option that is followed by its value."""
    remaining = iter(words)
    for word in remaining:
        yield TAKES_NEXT_WORD[word] + next(remaining, "") if word in TAKES_NEXT_WORD else word


def parse_options(target: Target, words: Iterable[str]) -> Options:
    joined = tuple(joined_words(words))
    if not joined:
        return Options()
    frontend = tuple(word for word in joined if option_for(target, word).field == "frontend")
    return Options(joined, frontend, **_fields(joined))


def _fields(words: Iterable[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for _, value, word, option in settings(words).values():
        default = Options._field_defaults[option.field]
        if option.field in ("group_size", "merge"):
            fields[option.field] = _sizes(value)
        elif isinstance(default, tuple):
            fields[option.field] = (*fields.get(option.field, ()), word if option.field == "device" else value)
        else:
            fields[option.field] = type(default)(value)
    return fields


def _sizes(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


def constant_number(text: str, is_float: bool) -> float:
    """The VALUE of `-constant=NAME=VALUE`. Raises `ValueError` if it is no such number."""
    text = {"true": "1", "false": "0"}.get(text.lower(), text)
    return float(text) if is_float else int(text, 0)


def kernel_and_word(value: str) -> tuple[str, str]:
    name, _, rest = value.partition(":-")
    return name, f"-{rest}"


def settings(words: Iterable[str]) -> dict[str, Setting]:
    """The last word on each subject, leaving out the front end's."""
    return {each.subject: each for each in map(setting_of, words) if each.option.field != "frontend"}


def setting_of(word: str) -> Setting:
    """`word` must have been accepted for some target."""
    option = find_option(word)
    assert option
    value, subject = option.means or word.removeprefix(option.spelling), option.subject or option.field
    if option.field == "kernels":
        name, inner = kernel_and_word(value)
        subject = f"{setting_of(inner).subject} of {name}"
    elif option.field == "constants" or option.spelling == "-D":
        subject = option.spelling + value.partition("=")[0]
    elif option.field == "frontend":
        subject = word
    return Setting(subject, value, word, option)


def option_for(target: Target, word: str) -> Option:
    """The row that accepts `word` for this target."""
    option = find_option(word)
    if option is None:
        raise OptionError(f"{target.name}: {describe_unknown(word)}")
    if not option.applies_to(target):
        takers = [each.name for each in TARGETS.values() if option.applies_to(each)]
        owners = ", ".join(takers) if option.needs else f"{option.takers} targets"
        raise OptionError(
            f"{target.name}: '{word}' is an option of {owners} only; "
            f"give it to one of those alone, as in -X {_EXAMPLES[option.family]}={shlex.quote(word)}"
        )
    value = word.removeprefix(option.spelling)
    if not re.fullmatch(option.pattern, value, re.ASCII) or re.search(r"[\0\r\n]", value):
        raise OptionError(f"{target.name}: '{word}': {option.spelling.rstrip('=')} takes {option.expected}")
    if option.field == "sub_group_size" and int(option.means or value) not in target.sub_group_sizes:
        sizes = ", ".join(map(str, sorted(target.sub_group_sizes)))
        raise OptionError(f"{target.name}: '{word}': this target has sub-groups of {sizes} only")
    if option.field == "group_size" and math.prod(_sizes(value)) > target.max_group_size:
        raise OptionError(f"{target.name}: '{word}': its work-groups have at most {target.max_group_size} work-items")
    if option.field == "kernels" and option_for(target, kernel_and_word(value)[1]).field not in PER_KERNEL_FIELDS:
        allowed = (each.spelling for each in OPTIONS if each.field in PER_KERNEL_FIELDS and each.applies_to(target))
        raise OptionError(f"{target.name}: '{word}': one kernel can be given only {', '.join(allowed)}")
    return option


def describe_unknown(word: str, flags: Iterable[str] = ()) -> str:
    if not word.startswith("-"):
        return f"'{word}' is not an option; if it belongs to the one before it, quote the two together"
    spellings = [*(option.spelling for option in OPTIONS), *flags]
    suggestion = did_you_mean(word if word.startswith("-Xptxas") else word.partition("=")[0], spellings)
    return f"unknown option '{word}'{suggestion}; `polyarch targets` lists the options"


def plan_targets(
    names: Iterable[str], common: Sequence[str] = (), specific: Iterable[tuple[str, str | Sequence[str]]] = ()
) -> Mapping[Target, Options]:
    """The table of what to build. `common` words reach every target, before those aimed at it by name."""
    chosen = {target for name in names for target in targets_named(name)}
    words = {target: list(parse_options(target, common).words) for target in TARGETS.values() if target in chosen}
    for name, given in specific:
        reached = [target for target in targets_named(name) if target in words]
        if not reached:
            building = [target.name for target in words]
            raise OptionError(
                f"there are options for {name}, but {name} is not being built{did_you_mean(name, building)}: "
                f"add it to the targets ({', '.join(building)}) with -t"
            )
        for target in reached:
            words[target] += parse_options(target, split_words(given) if isinstance(given, str) else given).words
    return MappingProxyType({target: parse_options(target, own) for target, own in words.items()})
