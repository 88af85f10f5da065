"""Subscripts that rearrange an id's bits, against NumPy, with arrays that touch pages that cannot be read."""

import itertools

import numpy as np
import pytest
from backends.cpu.test_masking import between_guard_pages
from fuzz import LEVELS

import polyarch as poly

SIZE = 128
TYPES = {"uchar": "u1", "float": "f4", "double": "f8", "int2": "2i4", "float4": "4f4", "double2": "2f8"}
# Each is the same text in both languages, and gives gap work-item an element of its own.
SUBSCRIPTS = [
    "i ^ u",
    "(i ^ u) + shift",
    "(i + shift) ^ u",
    "2 * i - (i & (u - 1))",
    "(i & (u - 1)) + (i & -u) * 2 + shift",
]


@pytest.mark.parametrize(("number", "element"), list(enumerate(TYPES)))
@pytest.mark.parametrize("subscript", SUBSCRIPTS)
def test_only_the_active_lanes_elements_move(number, element, subscript):
    turn = number + SUBSCRIPTS.index(subscript)
    device, index = LEVELS[-1 - turn % 3 % len(LEVELS)], ("int", "long")[turn % 2]
    source = f"""kernel void k(global {element} *a, global {element} *out, {index} u, {index} shift, int gap, int n) {{
        local {element} cell[{SIZE}];
        {index} i = get_global_id(0), at = {subscript};
        bool is_active = at >= 0 && at < n && i % gap != 1;
        if (is_active) cell[at] = a[at];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (is_active) out[at] = cell[at] + ({element})i;
    }}"""
    kernel = poly.Program.from_source(source).build([device], "-interleave=2" * (turn % 4 == 0))["k"]
    dtype, i = np.dtype(TYPES[element]), np.arange(64)
    gaps = [1, 2, 8, 16, 32, *[5, 15, 63] * ("^" in subscript)]
    ends = [(SIZE, True), (45, False), (45, True)]
    for u, shift, gap, (n, at_end) in itertools.product(gaps, [0, 16, -3], [1, 3], ends):
        values = (np.arange(n * dtype.itemsize // dtype.base.itemsize) % 99).astype(dtype.base)
        a, out = (between_guard_pages(each, at_end).reshape(n, -1) for each in (values, 0 * values))
        at, expected = eval(subscript, {"i": i, "u": u, "shift": shift}), out.copy()
        active = (at >= 0) & (at < n) & (i % gap != 1)
        expected[at[active]] = a[at[active]] + i[active, None]
        kernel(a, out, u, shift, gap, n, global_size=64, local_size=64, device=device)
        assert np.array_equal(out, expected), (u, shift, gap, n)
