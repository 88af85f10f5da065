"""What is unrolled for NVIDIA: striding loops, and loops over private arrays."""

import itertools
import re

import numpy as np
import pytest
from backends.building import backend_of, count_blocks_added_on_cpu, image, outcome

import polyarch as poly
from polyarch.backends.gpu.unrolling import unroll_inner_loops

BODY = "sum = sum * 3 + x[i & 255]; if (sum & 4) out[1] += i;"
# Each loop, with the values that its counter takes.
LOOPS = {
    "up": (f"for (int i = a; i < b; i += step) {{ {BODY} }}", lambda a, b, step: range(a, b, step)),
    "down": (f"for (long i = b; i >= a; i -= step) {{ {BODY} }}", lambda a, b, step: range(b, a - 1, -step)),
    "tested_last": (
        f"int i = a; do {{ {BODY} i += step; }} while (i < b);",
        lambda a, b, step: range(a, max(b, a + 1), step),
    ),
    "tested_between": (
        f"for (int i = a; ; i += step) {{ {BODY} if (i >= b) break; out[2]++; }}",
        lambda a, b, step: range(a, max(a, b) + step, step),
    ),
    "growing": (
        f"for (int i = a, by = step; i < b; i += by, by += step) {{ {BODY} }}",
        lambda a, b, step: itertools.takewhile(b.__gt__, itertools.accumulate(itertools.count(step, step), initial=a)),
    ),
    # Tests of later trips overflow.
    "to_the_limit": (
        f"for (int i = INT_MAX - 200 + a; i < INT_MAX - 200 + b; i += step) {{ {BODY} }}",
        lambda a, b, step: range(2**31 - 201 + a, 2**31 - 201 + b, step),
    ),
    "unsigned_and_huge": (
        f"for (uint i = a; i < b * 0x1000000u; i += step * 0x800000u) {{ {BODY} }}",
        lambda a, b, step: range(a, b << 24, step << 23),
    ),
    "wrapping": (
        f"for (uchar i = a; i != (uchar)b; i += step | 1) {{ {BODY} }}",
        lambda a, b, step: itertools.takewhile(b.__ne__, (each % 256 for each in itertools.count(a, step | 1))),
    ),
}


def source(loop, name="k"):
    parameters = "global const uint *x, global uint *out, int a, int b, int step"
    return f"kernel void {name}({parameters}) {{ uint sum = 0; {loop} out[0] = sum; }}"


def loads(loop, *options):
    return len(re.findall(r"ld\.global", outcome(source(loop), "sm_90", *options).stages["ptx"].split(".entry")[1]))


def build_unrolled(text, device, count, monkeypatch):
    if device.adapter == "cuda":
        return poly.Program.from_source(text).build([device], f"-unroll={count}")
    growth = count_blocks_added_on_cpu(lambda function: unroll_inner_loops(function, count), monkeypatch)
    program = poly.Program.from_source(text).build([device], "-vector-width=1")
    assert growth[0] > count
    return program


@pytest.mark.parametrize("device", [poly.device("native_cpu:0"), *poly.devices("cuda:*")], ids=str)
@pytest.mark.parametrize("count", [2, 8])
@pytest.mark.parametrize("shape", LOOPS)
def test_every_trip_runs_once_and_in_order(device, count, shape, monkeypatch):
    (loop, counters), rng = LOOPS[shape], np.random.default_rng(count)
    kernel = build_unrolled(source(loop, name := f"{shape}{count}"), device, count, monkeypatch)[name]
    x = rng.integers(0, 1000, 256, np.uint32)
    for a, b, step in [(5, 0, 1), *((0, n, 1) for n in range(19)), *rng.integers(1, (20, 180, 9), (20, 3)).tolist()]:
        total = chosen = 0
        for i in counters(a, b, step):
            total = total * 3 + int(x[i & 255])
            chosen += i if total & 4 else 0
        kernel(x, out := np.zeros(3, np.uint32), a, b, step, global_size=1, device=device)
        assert out[:2].tolist() == [total % 2**32, chosen % 2**32], (a, b, step)


def test_a_loop_that_strides_by_the_range_is_unrolled_unless_told_otherwise():
    loop = "for (int i = get_global_id(0); i < b; i += get_global_size(0)) sum += x[i];"
    assert [loads(loop), loads(loop, "-unroll=16"), loads(loop, "-unroll=1")] == [9, 17, 1]
    assert loads(f'_Pragma("nounroll") {loop}') == 1


@pytest.mark.parametrize(
    "loop",
    [
        "for (int i = a; x[i]; i += step) sum++;",
        "for (int i = a; i < b; i += step) if (x[i]) { out[i] = 1; break; }",
        "for (int i = a; i < b / (i + 1); i += step) sum += x[i];",
        "for (int i = a; i < b; i += step) sum += sub_group_reduce_add(x[i]);",
    ],
)
def test_a_test_that_cannot_be_made_early_keeps_its_place(loop):
    assert loads(loop) == loads(loop, "-unroll=1")


def test_a_small_private_array_lives_in_registers_in_the_second_entry():
    rows = """int row[33];
    for (int j = 0; j <= 32; j++) row[j] = j;
    for (int i = 0; i < a; i++) for (int j = 1; j <= 32; j++) row[j] = min(row[j] + x[i], row[j - 1] + x[j]);
    sum = row[%s];"""
    for index, expected in ("32", [True, False]), ("b", [True]):
        built = image(source(rows % index), "sm_90")
        assert [each.private_bytes > 0 for each in backend_of(built).resources(built).values()] == expected


def test_a_loop_that_counts_in_64_bits_has_eight_loads_in_flight_and_room_for_them():
    loop = "for (long i = 0; i < b; i++) sum = sum * sum + x[i] * x[i] / 3 + (sum >> 3) * (sum >> 5) / 5;"
    assert loads(loop) == 9 > loads(loop.replace("long", "int"))
    assert ".maxnreg 64" in outcome(source(loop), "sm_90").stages["ptx"]
    assert ".maxnreg" not in outcome(source(loop), "sm_90", "-maxrregcount=32").stages["ptx"]
