import os

import numpy as np
import pytest
from backends.building import count_blocks_added_on_cpu, outcome
from fuzz import HOST, RANGES, compare_with_model, on_polyarch
from random_kernels import RandomKernel

from polyarch.backends.gpu.branches import flatten_branches, join_latches


def entry(body):
    source = f"kernel void k(global int *a, int n) {{ int i = get_global_id(0); {body} }}"
    return outcome(source, "sm_90", "-unroll=1").stages["ll"].split("define ")[1]


def test_short_circuits_leave_no_branch():
    assert " br " not in entry("int v = a[i]; a[i] = a[n] < v || (a[n] == v && n < i);")


@pytest.mark.parametrize("guarded", ["a[n]", "i / n"])
def test_what_could_fault_keeps_its_branch(guarded):
    assert " br " in entry(f"a[i] = n && {guarded} > 3;")


def test_a_loop_with_continues_stays_one_loop():
    text = entry("while (i < n) { if (a[i]) { i += a[i]; continue; } if (a[n]) { a[i]++; continue; } a[n--] = i++; }")
    assert text.count("call void @llvm.sideeffect") == 1 and ".outer" not in text


def test_random_kernels_match_their_model(monkeypatch):
    def transform(function):
        flatten_branches(function)
        count = len(function.blocks)
        join_latches(function)
        for latch in function.blocks[count:]:  # the CPU's back end does not know the marker
            del latch.instructions[-2]

    changes = count_blocks_added_on_cpu(transform, monkeypatch)
    for seed in range(8 * int(os.environ.get("POLYARCH_TEST_BATCHES", "3"))):
        if (kernel := RandomKernel(seed)).conforms:
            contenders = {"changed": on_polyarch(kernel.source, HOST, "-vector-width=1")}
            assert not list(compare_with_model(kernel, contenders, RANGES[1:], np.random.default_rng(seed))), seed
    assert min(changes) < 0
