import os
import re

import numpy as np
import pytest
from fuzz import compare_with_model, on_polyarch
from random_kernels import RandomKernel
from workloads import cases, shaped

import polyarch as poly
from polyarch.driver.build import build
from polyarch.driver.sources import source_from_text
from polyarch.targets.options import plan_targets

GPUS = [*poly.devices("cuda:*"), *poly.devices("opencl:*")]
MERGES = ["2", "1,2", "2,2", "4,2"]
on_gpus = pytest.mark.parametrize("gpu", GPUS, ids=str)


def ptx(source, options=""):
    (outcome,) = build([source_from_text(source)], plan_targets(["sm_90"], options.split()), keep_stages=True).values()
    assert outcome.images, outcome.log
    return dict(re.findall(r"(?ms)\.entry (\w+)\((.*?)^}", outcome.stages["ptx"]))


@on_gpus
@pytest.mark.parametrize("batch", range(int(os.environ.get("POLYARCH_TEST_BATCHES", "3"))))
def test_random_kernels_match_their_model(gpu, batch):
    compared = 0
    for seed in range(8 * batch, 8 * batch + 8):
        if not (kernel := RandomKernel(seed)).conforms:
            continue
        try:
            merged = on_polyarch(kernel.source, gpu, f"-merge={MERGES[seed % len(MERGES)]}")
        except poly.CompileError as error:
            assert "a barrier is under a condition" in str(error)
            continue
        ranges = [((48, 8), (16, 4)), ((37, 5), (16, 8))]
        assert not list(compare_with_model(kernel, {"merged": merged}, ranges, np.random.default_rng(seed))), (
            kernel.source
        )
        compared += 1
    assert compared


@on_gpus
@pytest.mark.parametrize("suite", [cases, shaped], ids=["opencl", "python"])
def test_the_workloads_are_right_when_merged(gpu, suite):
    program = poly.Program.from_file(suite.SOURCE).build([gpu], "-merge=2 -kernel=matmul_naive:-merge=2,4")
    assert {each.merge for image in program.builds[gpu].images for each in image.kernels} == {(), (2, 1), (2, 4)}
    for name, make in suite.CASES.items():
        case = make(np.random.default_rng(0), *cases.SMALL[name])
        program[name](*case.args, global_size=case.global_size, local_size=case.local_size, device=gpu)
        assert case.error(case.args[case.output]) <= case.tolerance, name


@on_gpus
def test_a_failed_check_names_its_own_work_item(gpu):
    @poly.kernel
    def pick(x: poly.Array[poly.int32], where: poly.Array[poly.int32]):
        where[poly.global_id(0)] = x[where[poly.global_id(0)]]

    where = np.zeros(256, np.int32)
    where[250] = 9
    program = poly.Program.from_kernels([pick]).build([gpu], "-merge=4")
    with pytest.raises(poly.KernelError, match=r"(?s)index 9.*work-item 250 "):
        program["pick"](np.zeros(4, np.int32), where, global_size=256, local_size=64, device=gpu)


def test_merged_rows_share_loads():
    source = """kernel void k(global const float *a, global const float *b, global float *c, int n) {
        int x = get_global_id(0), y = get_global_id(1);
        float sum = 0;
        _Pragma("nounroll") for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
        c[y * n + x] = sum;
    }"""
    loop = max(ptx(source, "-merge=4,4")["__kernel_k__fast"].split("$L__"), key=lambda block: block.count("fma."))
    assert loop.count("fma.") == 2 * loop.count("ld.global") >= 16


def test_a_kernel_that_cannot_be_merged_says_how_to_leave_it_out():
    source = "kernel void k(global int *x) { x[get_global_id(0)] = sub_group_reduce_add(1); }"
    with pytest.raises(AssertionError, match=r"uses sub-groups; add -kernel=k:-merge=1"):
        ptx(source, "-merge=2")
    assert list(ptx(source, "-merge=2 -kernel=k:-merge=1")) == ["__kernel_k"]


ACCUMULATE = """kernel void k(global const int *x, global int *sums, int n) {
    for (int j = 0; j < n; j++) sums[get_global_id(0)] += x[j];
}"""


def test_arrays_that_are_apart_keep_a_sum_in_a_register():
    fast = ptx(ACCUMULATE)["__kernel_k__fast"]
    assert fast.count("st.global") == 1 and "ld.global.nc" in fast


def test_an_aligned_array_is_read_in_vectors():
    source = """kernel void k(global const float *x, global float *y) {
        size_t i = get_global_id(0);
        y[i] = x[4 * i] + x[4 * i + 1] + x[4 * i + 2] + x[4 * i + 3];
    }"""
    entries = ptx(source)
    assert re.search(r"ld\.global\S*\.v[24]", entries["__kernel_k__fast"])
    assert not re.search(r"ld\.global\S*\.v[24]", entries["__kernel_k"])


def test_arrays_that_overlap_see_each_others_writes(device):
    kernel, queue = poly.Program.from_source(ACCUMULATE)["k"], poly.Queue(device)
    for is_aliased in [False] * 4 + [True] * 4 + [False]:  # enough for the launch stub to learn each
        x = queue.to_device(np.ones(8, np.int32))
        sums = x if is_aliased else queue.to_device(np.ones(8, np.int32))
        queue.submit(kernel, x, sums, 3, global_size=1, global_offset=2)
        assert sums.numpy()[2] == (6 if is_aliased else 4)


def test_one_kernel_takes_its_own_unrolling_and_register_limit():
    entries = ptx(ACCUMULATE + ACCUMULATE.replace(" k(", " other("), "-kernel=k:-unroll=16 -kernel=k:-maxrregcount=40")
    assert entries["__kernel_k"].count("st.global") >= 16 > entries["__kernel_other"].count("st.global")
    assert ".maxnreg 40" in entries["__kernel_k"] and ".maxnreg 64" in entries["__kernel_other"]


SUM_OF_GROUP = """kernel void k(global const int *x, global int *sums) {
    local int cell[256];
    int me = get_local_id(0), size = get_local_size(0);
    cell[me] = x[get_global_id(0)];
    for (int reach = 1; reach < size; reach *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me % (2 * reach) == 0 && me + reach < size) cell[me] += cell[me + reach];
    }
    if (me == 0) sums[get_group_id(0)] = cell[0];
}"""


def test_a_known_group_unrolls_the_loops_over_it():
    entries = ptx(SUM_OF_GROUP, "-group-size=64 -merge=2")
    assert [entries[name].count("bar.sync") for name in ("__kernel_k", "__kernel_k__fast")] == [1, 6]
    assert ".reqntid 32, 1, 1" in entries["__kernel_k__fast"]


@pytest.mark.parametrize("options", ["-group-size=64", "-group-size=64 -merge=4", "-group-size=66 -merge=4"])
@on_gpus
def test_an_entry_for_one_group_size_serves_no_other(gpu, options):
    kernel = poly.Program.from_source(SUM_OF_GROUP).build([gpu], options)["k"]
    for count, group in [(256, 64), (256, 32), (256, 128), (200, 64), (132, 66)]:
        x, sums = np.arange(count, dtype=np.int32), np.zeros(-(-count // group), np.int32)
        kernel(x, sums, global_size=count, local_size=group, device=gpu)
        assert sums.tolist() == np.add.reduceat(x, range(0, count, group)).tolist()
