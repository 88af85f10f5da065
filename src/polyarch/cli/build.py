"""`polyarch build`."""

import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from polyarch.cli import outputs, terminal
from polyarch.cli.request import Request
from polyarch.driver.build import Outcome, build_each
from polyarch.driver.plan import plan_target
from polyarch.driver.sources import FatSource, Source, source_from_file
from polyarch.driver.tasks import Schedule
from polyarch.errors import CompileError, OptionError
from polyarch.fatbinary import file
from polyarch.project.settings import Project, find_project
from polyarch.storage import write_output
from polyarch.targets.option_table import find_option
from polyarch.targets.options import Options, option_for, parse_options
from polyarch.targets.table import Target

HELP = """\
usage: polyarch build [INPUT ...] [-t TARGETS] [-X TARGET=OPTIONS] [-o FILE]

Build kernels for several processors into one fat binary. An input is OpenCL C
(.cl), Python (.py), SYCL (.cpp), LLVM IR (.bc, .ll), a fat object, an archive
of them, or a fat binary with a portable image.

  -t TARGETS         architectures, with commas (default: native_cpu,portable)
  -X TARGET=OPTIONS  options for one target; quote several together
  -D, -I, -O, ...    any other option reaches every target
  -o FILE            the output (default: the first input's stem + .fat or .o)
  -c                 write a fat object, to be linked later
  -L FOLDER, -l NAME link FOLDER/libNAME.a
  --split MODE       auto, per_source, per_kernel or off
  --check            build the CPU images with the race and bounds checker
  --remarks          say how each kernel was vectorised for the CPU
  --depfile FILE     write a rule for make or ninja (or -MD, -MF, -MT, -MP)
  --save-temps       keep each target's IR and assembly beside the output
  -###               show what each target would be given, and build nothing
  -j N               the most workers at once (default: one for each core)
  --no-project       do not read [tool.polyarch] in pyproject.toml
  @FILE              read more words from FILE

DPC++'s -fsycl-targets=, --offload-arch=, -Xsycl-target-frontend, -backend and
-linker, --device-compiler=, --device-linker= and -fsycl-device-code-split= work
too. `polyarch targets` lists the targets and their options.

examples:
  polyarch build k.cl -t native_cpu,sm_80,gfx90a,pvc -o k.fat
  polyarch build k.cl -t sm_80,pvc -X sm_80="-DTILE=32 -maxrregcount=64"
  polyarch build -c a.cl b.cl -t sm_90 && polyarch build a.o b.o -o k.fat"""
_NO_KERNEL = "there is no kernel to build; mark one with `kernel` or `@poly.kernel`, or use -c for a file of helpers"


class _Product(NamedTuple):
    output: Path
    inputs: Sequence[Path]
    depfile: Path | None


def run(words: Sequence[str]) -> None:
    request = Request(words)
    if request.wants_help:
        print(HELP, flush=True)
    else:
        carry_out(request, Project() if request.ignores_project else find_project())


def carry_out(request: Request, project: Project) -> None:
    settings = [*request.response_files, *filter(None, [project.path])]
    products = _products(request, project)
    every_input = [path for product in products for path in product.inputs]
    _check_products(products, [*every_input, *settings])
    sources = {path: source_from_file(path) for path in every_input}
    stored = [target for each in sources.values() if isinstance(each, FatSource) for target in each.object_targets]
    if request.compile_only and stored:
        name = next(each.name for each in sources.values() if isinstance(each, FatSource) and each.object_targets)
        raise OptionError(f"{name} is compiled already; leave out -c to link it, or gather objects with `ar`")
    project = project.without(partial(_is_idle, list(sources.values())), is_partial=bool(request.inputs))
    plan = request.plan(project, stored)
    jobs = [[sources[path] for path in product.inputs] for product in products]
    plans = [_share_of(plan, own, list(sources.values())) for own in jobs] if len(jobs) > 1 else [plan]
    if request.dry_run:
        for product, own, own_plan in zip(products, jobs, plans, strict=True):
            print(*map(terminal.printable, _commands(request, product, own, own_plan)), sep="\n", flush=True)
        return

    requests = [(own, *entry) for own, own_plan in zip(jobs, plans, strict=True) for entry in own_plan.items()]
    with terminal.progress_line() as progress:
        schedule = Schedule(request.workers, progress)
        made = iter(build_each(requests, not request.compile_only, request.save_temps, schedule, guess_groups=True))
    results = [(product, {target: next(made) for target in plan}) for product in products]
    for (product, outcomes), own in zip(results, jobs, strict=True):
        _report(request, product, own, outcomes)
    for product, outcomes in results:
        _write(request, product, outcomes, settings)


def _is_idle(sources: Sequence[Source], word: str) -> bool:
    """Whether a word is for a front end, and not for that of any of these sources."""
    option = find_option(word)
    return bool(option and option.field == "frontend" and all(source.refusal(word) for source in sources))


def _share_of(
    plan: Mapping[Target, Options], own: Sequence[Source], every: Sequence[Source]
) -> Mapping[Target, Options]:
    """The plan for one of several objects, without the options that are there for the others."""
    return {
        target: parse_options(target, (w for w in options.words if _is_idle(every, w) or not _is_idle(own, w)))
        for target, options in plan.items()
    }


def _products(request: Request, project: Project) -> list[_Product]:
    inputs = list(dict.fromkeys(request.inputs or project.sources))
    if not inputs:
        raise OptionError(
            "there is nothing to build: name a .cl or .py file, or list sources under [tool.polyarch]; "
            "`polyarch build --help` has examples"
        )
    if not request.wants_depfile and (request.depfile_target or request.phony_headers):
        raise OptionError("-MT and -MP shape a depfile, but none is written; add --depfile FILE")
    if request.output is not None:
        pairs = [(request.output, inputs)]
    elif request.compile_only:
        pairs = [(Path(f"{path.stem}.o"), [path]) for path in inputs]
    else:
        pairs = [((not request.inputs and project.output) or Path(f"{inputs[0].stem}.fat"), inputs)]
    return [
        _Product(
            output, own, request.depfile or (output.parent / f"{output.stem}.d" if request.wants_depfile else None)
        )
        for output, own in pairs
    ]


def _check_products(products: Sequence[_Product], inputs: Sequence[Path | str]) -> None:
    written: set[Path] = set()
    for product in products:
        for path, flag in ((product.output, "-o"), (product.depfile, "--depfile")):
            if path is not None:
                outputs.check_output(path, inputs, flag)
                if path.resolve() in written:
                    raise OptionError(f"{path} would be written twice; build one input at a time, with its own {flag}")
                written.add(path.resolve())


def _commands(
    request: Request, product: _Product, sources: Sequence[Source], plan: Mapping[Target, Options]
) -> Iterator[str]:
    """For each target, a command that builds its images alone, and what each stage is given."""
    for target, options in plan.items():
        aimed = ["-X", f"{target.name}={options}"] * bool(options.words)
        output = product.output.with_name(f"{product.output.stem}.{target.name}{product.output.suffix}")
        line = ["polyarch", "build", "--no-project", *["-c"] * request.compile_only, "-t", target.name, *aimed]
        yield shlex.join([*line, "-o", str(output), "--", *map(str, product.inputs)])
        stages: dict[str, list[str]] = {}
        for word in plan_target(sources, target, options).options.words:
            stages.setdefault(option_for(target, word).stage, []).append(word)
        yield from (f"#   {target.name} {stage}: {shlex.join(words)}" for stage, words in stages.items())


def _report(request: Request, product: _Product, sources: Sequence[Source], outcomes: Mapping[Target, Outcome]) -> None:
    for target, outcome in outcomes.items():
        for suffix, text in outcome.stages.items():
            path = product.output.with_name(f"{product.output.stem}.{target.name}.{suffix}")
            write_output(path, text.encode(errors="surrogateescape"))
    images = [image for outcome in outcomes.values() for image in outcome.images]
    failures = _logs(outcomes, failed=True)
    if not failures and not request.compile_only and not any(image.kernels for image in images):
        if any(image.omitted for image in images):
            failures = _logs(outcomes, failed=False)
        elif any(
            source.text.strip() for source in sources
        ):  # OpenCL builds a file of helpers, and code bases have them
            print(f"polyarch: warning: {_NO_KERNEL}", file=sys.stderr)
        else:
            raise CompileError(_NO_KERNEL)
    if failures:
        raise CompileError("\n".join(f"cannot build for {targets}:\n{log}" for log, targets in failures.items()))
    for log, targets in _logs(outcomes, failed=False).items():
        if log:
            print(f"polyarch: building for {targets}:\n{log}", file=sys.stderr)


def _write(request: Request, product: _Product, outcomes: Mapping[Target, Outcome], settings: Sequence[Path]) -> None:
    headers = list(dict.fromkeys(path for outcome in outcomes.values() for path in outcome.dependencies))
    _check_products([product], headers)
    images = [image for outcome in outcomes.values() for image in outcome.images]
    if any("-I" in image.options for image in images):
        images = [outputs.without_folder(image, product.inputs[0].parent) for image in images]
    if product.depfile:
        name, read = request.depfile_target or str(product.output), [*map(str, [*product.inputs, *settings]), *headers]
        write_output(product.depfile, outputs.depfile(name, read, headers if request.phony_headers else ()))
    file.write(product.output, images)


def _logs(outcomes: Mapping[Target, Outcome], failed: bool) -> dict[str, str]:
    """Each distinct log of the targets that failed, or of the others, with the names of those that share it."""
    names: dict[str, list[str]] = {}
    for target, outcome in outcomes.items():
        if bool(outcome.images) != failed:
            names.setdefault(outcome.log.rstrip(), []).append(target.name)
    return {log: ", ".join(targets) for log, targets in names.items()}
