"""Compile one part of a program for one target. A task sees its own target's options, and no other's."""

from collections.abc import Sequence
from importlib import import_module

from polyarch.backends.contract import SIMPLIFY, Backend
from polyarch.driver import constants, huge, link, postlink, split
from polyarch.driver.outcome import Outcome
from polyarch.fatbinary.image import DeviceImage
from polyarch.fatbinary.signature import Signature
from polyarch.frontends.printing import lower_prints
from polyarch.frontends.unit import Unit
from polyarch.ir.llvm import from_bitcode, run_passes, to_bitcode
from polyarch.ir.model import Module
from polyarch.ir.reader import read_module
from polyarch.ir.spaces import resolve_spaces
from polyarch.ir.writer import write_module
from polyarch.targets.options import Options
from polyarch.targets.table import Target


def compile_part(units: Sequence[Unit], target: Target, options: Options, keep_stages: bool) -> Outcome:
    backend: Backend = import_module(f"polyarch.backends.{target.family}").BACKEND
    module, declared = link.link_units(units)
    uses = split.Uses(module)
    if options.only:
        # A second image would have its own copy of the program's variables.
        declared = [each for each in declared if each.symbol == options.only and not uses.variables_of(each)]
    module = uses.module_of(declared)
    stages = {"linked.ll": write_module(module)} if keep_stages else {}
    portable = b"" if backend.generate else to_bitcode(module)

    constants.specialize(module, target, options)
    if backend.generate and not options.check:
        _prepare_checks(module, declared, target, options)
    link.add_library(module, backend.instructions)
    if backend.before_inlining:
        backend.before_inlining(module, target, options)
    link.prepare_for_inlining(module, declared)
    warning = ""
    if backend.generate:
        module, options, warning = huge.fit_options(module, declared, target, options)
    module, kernels = _inline(module, declared, backend.passes(options), target, options)
    if backend.generate:
        kernels = [lower_prints(module.functions[kernel.symbol], kernel) for kernel in kernels]
    simplified = module if backend.passes(options) else run_passes(module, SIMPLIFY)
    kernels = [postlink.describe(simplified.functions[kernel.symbol], kernel) for kernel in kernels]

    if not backend.generate:
        # The sub-group size is left for the device to choose.
        kernels = [new._replace(sub_group_size=old.sub_group_size) for old, new in zip(declared, kernels, strict=True)]
        return Outcome((DeviceImage(target, str(options), tuple(kernels), portable),), "", stages)

    omitted = postlink.omissions(simplified, kernels, target)
    kept = [postlink.set_default_group(kernel, options) for kernel in kernels if kernel.name not in omitted]
    images, logs = [DeviceImage(target, str(options), (), b"", tuple(omitted.items()))], [warning]
    groups = split.by_requirements(module, kept, target, options)
    for number, (own_module, own_kernels) in enumerate(groups):
        generated = backend.generate(own_module, own_kernels, target, options)
        images.append(DeviceImage(target, str(options), tuple(generated.kernels), generated.code))
        logs.append(generated.log)
        prefix = f"{number}." * (len(groups) > 1)
        stages |= {prefix + suffix: text for suffix, text in generated.stages().items()} if keep_stages else {}
    return Outcome(tuple(images), "\n".join(filter(None, logs)), stages)


def _prepare_checks(module: Module, kernels: Sequence[Signature], target: Target, options: Options) -> None:
    if checked := [kernel for kernel in kernels if kernel.language == "python"]:
        from polyarch.backends import checks

        if options.optimization:
            checks.prove_checks(module, checked)
        if target.family != "cpu":
            checks.prepare_failures(module, checked)


def _inline(
    module: Module, kernels: Sequence[Signature], passes: Sequence[str], target: Target, options: Options
) -> tuple[Module, list[Signature]]:
    if postlink.uses_sub_groups(module):
        # Kernels that share a function may differ in size, so it is set between inlining and folding.
        module = run_passes(module, [*link.INLINE, *passes[:1]])
        kernels = [
            postlink.set_sub_group_size(module.functions[each.symbol], each, target, options) for each in kernels
        ]
        module = run_passes(module, passes) if passes else module
    else:
        module = run_passes(module, [*link.INLINE, *passes])
    for kernel in kernels:
        resolve_spaces(module.functions[kernel.symbol])
    return module, list(kernels)


def object_code(unit: Unit) -> bytes:
    return to_bitcode(read_module(unit.ir))


def unit_of(code: bytes, kernels: tuple[Signature, ...]) -> Unit:
    return Unit(write_module(from_bitcode(code)), kernels)
