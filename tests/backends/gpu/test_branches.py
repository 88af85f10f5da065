import os
import random

import numpy as np
import pytest
from backends.building import count_blocks_added_on_cpu, outcome

import polyarch as poly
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


def branching_kernel(seed):
    rng = random.Random(seed)

    def condition(depth):
        if not depth:
            return f"{rng.choice('pqr')} % {rng.randint(2, 5)} {rng.choice('<>')} 1"
        return f"({condition(rng.randrange(depth))} {rng.choice(['&&', '||'])} {condition(rng.randrange(depth))})"

    def statement(depth):
        if depth and rng.random() < 0.7:
            arms = [" ".join(statement(depth - 1) for _ in range(rng.randrange(3))) for _ in range(2)]
            return f"if ({condition(rng.randrange(3))}) {{ {arms[0]} }} else {{ {arms[1]} }}"
        first, second, third = rng.choices("pqr", k=3)
        arithmetic = [f"{first} = {second} * 7 + {third};", f"{first} += {condition(2)};", f"{first} ^= {second} >> 2;"]
        return rng.choice([*arithmetic * 3, "continue;", f"a[i] += {first};"])

    body = " ".join(statement(3) for _ in range(4))
    return f"""kernel void k(global uint *a) {{
        uint i = get_global_id(0), p = i, q = a[i], r = 3, trips = 5;
        while (trips--) {{ {body} }}
        a[i] += p + 3 * q + 5 * r;
    }}"""


@pytest.mark.parametrize("device", [poly.device("native_cpu:0"), *poly.devices("cuda:*")], ids=str)
def test_random_branches_keep_their_meaning(device, monkeypatch):
    def run(seed, device):
        kernel = poly.Program.from_source(branching_kernel(seed)).build([device], "-w")["k"]
        kernel(a := np.random.default_rng(seed).integers(0, 99, 200, np.uint32), global_size=200, device=device)
        return a.tolist()

    def transform(function):
        flatten_branches(function)
        count = len(function.blocks)
        join_latches(function)
        for latch in function.blocks[count:]:  # the CPU's back end does not know the marker
            del latch.instructions[-2]

    seeds = range(4 * int(os.environ.get("POLYARCH_TEST_BATCHES", "3")))
    expected = [run(seed, "native_cpu:0") for seed in seeds]
    changes = count_blocks_added_on_cpu(transform, monkeypatch)
    assert [run(seed, device) for seed in seeds] == expected
    assert device.adapter == "cuda" or sum(each < 0 for each in changes) > len(seeds) / 2
