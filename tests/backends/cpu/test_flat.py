"""Arithmetic on a work-item's own vectors, whose elements keep their order in a full gang, against width 1."""

import os
import random
import re

import numpy as np
import pytest
from backends.building import outcome
from fuzz import HOST, LEVELS

import polyarch as poly

COLUMNS, ROWS, ROOM = 70, 5, 2 * 70 * 5 * 16 + 32
TYPES = {"uchar": np.uint8, "short": np.int16, "uint": np.uint32, "float": np.float32, "double": np.float64}
# Each gives a work-item its own elements.
PLACES = ["me", "me", "me", "2 * me", "total - 1 - me", "x * h + y", "order[me]"]


def random_kernel(seed):
    rng = random.Random(seed)
    element, count = rng.choice(list(TYPES)), rng.choice([2, 3, 4, 8, 16])
    vector = f"{element}{count}"

    def load():
        place = rng.choice([*PLACES, "x", "y", "u"])
        return f"vload{count}({place}, {rng.choice('ab')} + {rng.choice([0, 0, 0, 1, 'u'])})"

    def expression(depth, leaves):
        if not depth:
            return rng.choice([load(), load(), load(), *leaves])
        left, right = expression(depth - 1, leaves), expression(rng.randrange(depth), leaves)
        alike = ["({0} + {1})", "({0} - {1})", "max({0}, {1})", "({0} > {1} ? {0} : {1})", "(u > 1 ? {0} : {1})"]
        alike += [f"({{0}} + ({element})3)", f"min({{0}}, ({element})u)", f"({{0}} - ({element})y)"]
        alike += [f"convert_{vector}(convert_int{count}({{0}}) / 3)"]
        reverse = "".join(f"{lane:x}" for lane in reversed(range(count)))
        unlike = [f"({{0}}).s{reverse}", f"({{0}} + ({element})x)", "({0} + ({1}).s1)"]
        return rng.choice(alike if rng.random() < 0.92 else unlike).format(left, right)

    place = rng.choice(PLACES)
    lines = [
        rng.choice(["", "", "if (me >= total - 3) return;"]),
        f"{vector} v = {expression(2, [f'vload{count}({place}, out)'])};",
        rng.choice(["", f"for (int k = 0; k < u; k++) v = {expression(1, ['v'])} + vload{count}(me + k, a);"]),
        rng.choice(["", "", "", "", "if (v.s1 > 40) v = v + v;", "other[me] = v.s1;", "barrier(0);"]),
        f"vstore{count}({expression(1, ['v'] * 6)}, {place}, out);",
        rng.choice(["", f"vstore{count}(v, me, other);"]),
    ]
    arrays = ", ".join(f"global {element} *{name}" for name in ("a", "b", "out", "other"))
    source = f"""kernel void k({arrays}, global const int *order, int u) {{
        int x = get_global_id(0), y = get_global_id(1), h = get_global_size(1);
        int total = get_global_size(0) * h, me = y * get_global_size(0) + x;
        {" ".join(lines)}
    }}"""
    # The scalar store and the vector's would race.
    return TYPES[element], source.replace("other[me]", f"other[me * {count}]")


@pytest.mark.parametrize("seed", range(int(os.environ.get("POLYARCH_TEST_SEEDS", "40"))))
def test_random_vector_code_matches_width_1(seed):
    (dtype, source), rng = random_kernel(seed), np.random.default_rng(seed)
    arrays, order = rng.integers(0, 60, (4, ROOM)).astype(dtype), rng.permutation(COLUMNS * ROWS).astype(np.int32)
    results = []
    for device, options in (HOST, "-vector-width=1"), (LEVELS[seed % len(LEVELS)], "-interleave=2" * (seed % 4 == 0)):
        kernel = poly.Program.from_source(source).build([device], f"-w {options}")["k"]
        results.append(arrays.copy())
        kernel(*results[-1], order, 3, global_size=(COLUMNS, ROWS), local_size=(64, 4), device=device)
    assert np.array_equal(*results), source


def test_a_large_output_is_streamed_in_order():
    source = "kernel void k(global float4 *a, global float4 *b) { b[get_global_id(0)] = a[get_global_id(0)] + 1; }"
    a = np.arange(9 << 20, dtype=np.float32)
    poly.Program.from_source(source)["k"](a, b := np.zeros_like(a), global_size=len(a) // 4)
    assert np.array_equal(b, a + 1)


@pytest.mark.parametrize(
    ("type", "value", "instruction"),
    [("float8", "a[i] * a[i] + 1", "vfmadd"), ("uchar16", "add_sat(a[i], a[i + 1])", "vpaddusb")],
)
def test_elements_that_are_treated_alike_are_not_shuffled(type, value, instruction):
    source = f"kernel void k(global {type} *a, global {type} *b) {{ int i = get_global_id(0); b[i] = {value}; }}"
    blocks = re.split(r"\n\.LBB|\n# %bb", outcome(source, "x86-64-v4").stages["s"])
    assert any(each.count(instruction) >= 8 and not re.search("perm|shuf|unpck|insert", each) for each in blocks)
