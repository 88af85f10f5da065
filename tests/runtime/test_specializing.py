"""A kernel that is built again for its group size must give the same results, and only where that proves faster."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from fuzz import LEVELS

import polyarch as poly
from polyarch.cli.main import main
from polyarch.driver import build
from polyarch.runtime import specializing
from polyarch.runtime.adapters.native_cpu import CpuLaunch

SUMS = """
#ifndef SCALE
#define SCALE 1
#endif
kernel void sums(global const int *in, global int *out) {
    local int cell[256];
    int me = get_local_id(0);
    cell[me] = SCALE * in[get_global_id(0) - get_global_offset(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int reach = 1; reach < get_local_size(0); reach *= 2) {
        int after = me + reach < get_local_size(0) ? cell[me + reach] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        cell[me] += after;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0) out[get_group_id(0)] = cell[0];
}
"""


@pytest.fixture
def runs(monkeypatch, tmp_path):
    """Records the `exact_group` of each entry that runs, under a clock on which they take `general` and `exact` s."""
    seen, now, start = SimpleNamespace(groups=[], general=0.02, exact=0.01), [0.0], CpuLaunch.start

    def timed(launch, *arguments):
        seen.groups.append(group := launch._function.signature.exact_group)
        now[0] += seen.exact if group else seen.general
        return start(launch, *arguments)

    monkeypatch.setattr(CpuLaunch, "start", timed)
    monkeypatch.setattr(specializing, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    monkeypatch.setattr("polyarch.runtime.kernel.Kernel.is_worth_planning", lambda kernel: False)
    monkeypatch.setenv("POLYARCH_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("POLYARCH_SPECIALIZE", raising=False)
    return seen


def check_sums(program, times=1, size=1024, group=64, scale=1, **keywords):
    values = np.random.default_rng(size).integers(-99, 99, size, np.int32)
    for _ in range(times):
        out = np.zeros(-(-size // group), np.int32)
        program["sums"](values, out, global_size=size, local_size=group, **keywords)
        assert np.array_equal(out, scale * np.add.reduceat(values, range(0, size, group)))


def test_the_build_waits_until_the_kernel_has_run_for_as_long_and_a_faster_entry_is_kept(runs):
    check_sums(poly.Program.from_source(SUMS), times=20)
    assert runs.groups[:4] == [()] * 4
    assert runs.groups[-10:] == [(64, 1, 1)] * 10


def test_a_slower_entry_is_dropped(runs):
    runs.exact = 0.03
    check_sums(poly.Program.from_source(SUMS), times=20)
    assert (64, 1, 1) in runs.groups
    assert runs.groups[-10:] == [()] * 10


def test_an_entry_in_the_cache_is_tried_early_and_never_built_twice(runs, monkeypatch):
    check_sums(poly.Program.from_source(SUMS), times=8)
    monkeypatch.setattr(build, "_Stages", None)
    runs.groups, runs.general, runs.exact = [], 0.002, 0.001
    check_sums(poly.Program.from_source(SUMS), times=10)
    assert runs.groups == [(), (), *[(64, 1, 1), ()] * 3, (64, 1, 1), (64, 1, 1)]


@pytest.mark.parametrize(("seconds", "is_planned"), [(1e-6, True), (1e-3, False)])
def test_the_stub_takes_a_brief_launch_at_once_and_a_long_one_after_the_race(runs, monkeypatch, seconds, is_planned):
    monkeypatch.setattr("polyarch.runtime.kernel.Kernel.is_worth_planning", lambda kernel: True)
    runs.general, runs.exact, program = seconds, seconds / 2, poly.Program.from_source(SUMS)
    check_sums(program, times=5)
    assert (len(runs.groups) == 1) == is_planned
    check_sums(program, times=100)
    assert [plan.identity[0].signature.exact_group for plan in program["sums"].plans] == [
        () if is_planned else (64, 1, 1)
    ]


@pytest.mark.parametrize(
    ("launch", "group"),
    [
        *(({"size": 4 * size, "group": size}, (size, 1, 1)) for size in (1, 4, 16, 48, 256)),
        ({"size": 1000}, ()),
        ({"global_offset": 2**31 - 1025}, (64, 1, 1)),
        ({"global_offset": 2**31 - 1024}, ()),
    ],
)
def test_an_entry_takes_whole_groups_of_its_size_with_ids_that_an_int_holds(runs, monkeypatch, launch, group):
    monkeypatch.setenv("POLYARCH_SPECIALIZE", "always")
    program = poly.Program.from_source(SUMS).build(["native_cpu:0"], "-DSCALE=3")
    check_sums(program, scale=3, group=32)
    check_sums(program, scale=3, **launch)
    assert runs.groups == [(32, 1, 1), group]


@pytest.mark.parametrize("device", LEVELS, ids=lambda each: each.target.name)
@pytest.mark.parametrize(
    "value", ["x * 0.1f + 0.3f", "(half)x * (half)0.1f + (half)0.3f", "sin(x * 0.37f)", "rsqrt(x)"]
)
def test_arithmetic_on_ids_rounds_alike_when_it_is_folded(monkeypatch, device, value):
    source = f"""#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(global float *out) {{
        local float cell[32];
        int me = get_local_id(0);
        float x = me + get_local_size(0);
        cell[me] = {value};
        barrier(CLK_LOCAL_MEM_FENCE);
        out[me] = cell[31 - me];
    }}"""
    outputs = np.zeros((2, 32), np.float32)
    for mode, out in zip(("never", "always"), outputs, strict=True):
        monkeypatch.setenv("POLYARCH_SPECIALIZE", mode)
        poly.Program.from_source(source)["k"](out, global_size=32, local_size=32, device=device)
    assert np.array_equal(*outputs)


def test_a_header_that_changes_after_the_build_is_not_read_again(runs, tmp_path):
    (tmp_path / "scale.h").write_text("#define SCALE 2\n")
    (tmp_path / "sums.cl").write_text('#include "scale.h"\n' + SUMS)
    program = poly.Program.from_file(tmp_path / "sums.cl").build(["native_cpu:0"])
    (tmp_path / "scale.h").write_text("#define SCALE 5\n")
    check_sums(program, times=10, scale=2)
    assert runs.groups[-1] == (64, 1, 1)


def test_a_kernel_with_a_program_variable_keeps_its_one_image(runs):
    source = "global int calls; kernel void count(global int *out) { if (!get_local_id(0)) *out = ++calls; }"
    kernel, out = poly.Program.from_source(source).build(options="-cl-std=CL2.0")["count"], np.zeros(1, np.int32)
    for _ in range(10):
        kernel(out, global_size=16, local_size=16)
    assert (out[0], set(runs.groups)) == (10, {()})


def test_a_python_kernel_still_reports_a_bad_index(runs, monkeypatch):
    @poly.kernel
    def reverse(x: poly.Array[poly.int32, 1]):
        cell, me = poly.local_array(64, poly.int32), poly.local_id(0)
        cell[me] = x[poly.global_id(0)]
        poly.barrier()
        x[poly.global_id(0)] = cell[63 - me]

    monkeypatch.setenv("POLYARCH_SPECIALIZE", "always")
    reverse(values := np.arange(128, dtype=np.int32), global_size=128, local_size=64)
    assert values.tolist() == [*range(63, -1, -1), *range(127, 63, -1)]
    with pytest.raises(poly.KernelError, match=r"(?s)index 100 .* work-item 100 "):
        reverse(values[:100], global_size=128, local_size=64)
    assert runs.groups == [(64, 1, 1)] * 2


@pytest.mark.parametrize(("mode", "options"), [("never", ""), ("always", "-O1"), ("always", "-check")])
def test_some_builds_stay_as_they_are(runs, monkeypatch, mode, options):
    monkeypatch.setenv("POLYARCH_SPECIALIZE", mode)
    check_sums(poly.Program.from_source(SUMS).build(["native_cpu:0"], options), times=10)
    assert set(runs.groups) == {()}


def test_finished_code_is_never_built_again_but_may_hold_an_entry_for_one_size(runs, monkeypatch, tmp_path):
    monkeypatch.setenv("POLYARCH_SPECIALIZE", "always")
    built = poly.Program.from_source(SUMS).build(["native_cpu:0"], "-group-size=64")
    built.save(tmp_path / "sums.fat")
    for program, group in itertools.product(
        [poly.load(tmp_path / "sums.fat"), pickle.loads(pickle.dumps(built))], [64, 32]
    ):
        check_sums(program, group=group)
    assert runs.groups == [(64, 1, 1), ()] * 2


def from_command_line(folder, source, target="native_cpu"):
    (folder / "sums.cl").write_text(source)
    assert main(["build", str(folder / "sums.cl"), "-t", target, "-o", str(folder / "sums.fat")]) == 0
    return poly.load(folder / "sums.fat")


@pytest.mark.parametrize(
    ("old", "new", "group"),
    [
        ("cell[256]", "cell[64]", 64),
        ("cell[256]", "cell[128 + 4]", 128),
        ("cell[me] = ", "cell[me + 128] = 0; cell[me] = ", 128),
        ("kernel void", "kernel __attribute__((reqd_work_group_size(32, 1, 1))) void", 32),
        (") {\n    local int cell[256];", ", local int *cell) {", 256),
        ("reach *= 2", "reach += 2", 0),
    ],
)
def test_a_fat_binary_holds_an_entry_for_the_group_that_a_tree_likely_has(tmp_path, old, new, group):
    (image,) = from_command_line(tmp_path, SUMS.replace(old, new), "x86-64-v3").images
    assert [each.exact_group for each in image.kernels] == [(), *[(group, 1, 1)] * bool(group)]


@pytest.mark.parametrize(("exact", "winner"), [(0.01, (64, 1, 1)), (0.03, ())])
def test_a_fat_binarys_entry_is_raced_and_other_sizes_take_the_general_one(runs, tmp_path, exact, winner):
    runs.exact, program = exact, from_command_line(tmp_path, SUMS.replace("cell[256]", "cell[64]"))
    check_sums(program, times=10)
    check_sums(program, times=5, group=32)
    assert runs.groups[:2] == [(64, 1, 1), ()]
    assert runs.groups[6:] == [winner] * 4 + [()] * 5


def test_neither_brief_launches_nor_a_cold_start_decide_a_race(runs, tmp_path):
    program = from_command_line(tmp_path, SUMS.replace("cell[256]", "cell[64]"))
    for general, exact, times in [(1e-6, 2e-6, 10), (0.02, 1, 1), (0.02, 0.01, 10)]:
        runs.general, runs.exact = general, exact
        check_sums(program, times=times)
    assert runs.groups[:10] == [(64, 1, 1)] * 10
    assert runs.groups[-5:] == [(64, 1, 1)] * 5


def test_the_stub_takes_the_rival_though_its_first_launch_was_cold(runs, monkeypatch, tmp_path):
    monkeypatch.setattr("polyarch.runtime.kernel.Kernel.is_worth_planning", lambda kernel: True)
    program = from_command_line(tmp_path, SUMS.replace("cell[256]", "cell[64]"))
    check_sums(program)
    runs.general, runs.exact = 3e-5, 1e-5
    check_sums(program, times=10)
    assert [plan.identity[0].signature.exact_group for plan in program["sums"].plans] == [(64, 1, 1)]


def test_a_build_at_run_time_guesses_no_group():
    (image,) = poly.Program.from_source(SUMS).build(["native_cpu:0"]).builds["native_cpu:0"].images
    assert len(image.kernels) == 1


def test_other_threads_run_while_one_builds(runs, monkeypatch):
    program, real, builds = poly.Program.from_source(SUMS).build(["native_cpu:0"]), build.build, []

    def slow(*arguments):
        builds.append(arguments)
        with ThreadPoolExecutor(1) as other:
            other.submit(check_sums, program, times=3).result(timeout=60)
        return real(*arguments)

    monkeypatch.setattr(build, "build", slow)
    check_sums(program, times=12)
    assert (len(builds), runs.groups[-1]) == (1, (64, 1, 1))


def test_a_failed_build_leaves_the_general_entry_running(runs, monkeypatch):
    def refuse(*arguments):
        raise poly.CompileError("clang has gone")

    program = poly.Program.from_source(SUMS).build(["native_cpu:0"])
    monkeypatch.setattr(build, "build", refuse)
    check_sums(program, times=10)
    assert set(runs.groups) == {()}


def test_an_unknown_mode_is_refused(monkeypatch):
    monkeypatch.setenv("POLYARCH_SPECIALIZE", "yes")
    with pytest.raises(poly.OptionError, match="POLYARCH_SPECIALIZE=yes is not one of auto, always, never"):
        check_sums(poly.Program.from_source(SUMS))
