"""Build for targets that no device here can run."""

import shutil
import subprocess
from importlib import import_module

import pytest

from polyarch.backends import cpu, nvidia
from polyarch.driver.build import build
from polyarch.driver.sources import source_from_text
from polyarch.ir.llvm import run_passes
from polyarch.targets.options import plan_targets
from polyarch.targets.table import TARGETS


def need(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")


def names_of(family):
    return [name for name, target in TARGETS.items() if target.family == family]


def outcomes(source, targets, *options):
    if any(TARGETS[name].family == "intel" for name in targets):
        need("ocloc")
    built = build([source_from_text(source)], plan_targets(targets, options), keep_stages=True)
    return {target.name: outcome for target, outcome in built.items()}


def outcome(source, target, *options):
    return outcomes(source, [target], *options)[target]


def image(source, target, *options):
    result = outcome(source, target, *options)
    assert len(result.images) == 1, result.log
    return result.images[0]


def backend_of(image):
    return import_module(f"polyarch.backends.{image.target.family}").BACKEND


def resources(image):
    """Those of an image's first kernel."""
    return backend_of(image).resources(image)[image.kernels[0].symbol]


def assembly(image):
    return backend_of(image).disassemble(image)


def validate_spirv(result):
    need("spirv-val")
    assert result.images, result.log
    for each in result.images:
        verdict = subprocess.run(["spirv-val", "-"], input=each.code, capture_output=True, check=False)
        assert verdict.returncode == 0, (verdict.stderr + verdict.stdout).decode()


def count_blocks_added_on_cpu(transform, monkeypatch):
    """Put a GPU's pass before the CPU's back end, to run it with no GPU. Each kernel adds a count to the list."""
    backend, counts = cpu.BACKEND, []

    def generate(module, kernels, target, options):
        for function in (module.functions[each.symbol] for each in kernels):
            before = len(function.blocks)
            transform(function)
            counts.append(len(function.blocks) - before)
        return backend.generate(run_passes(module, backend.passes(options)), kernels, target, options)

    monkeypatch.setattr(cpu, "BACKEND", backend._replace(passes=nvidia.passes, generate=generate))
    monkeypatch.setenv("POLYARCH_CACHE_SIZE", "0")
    return counts
