"""Stores that the arms of a branch share are made once, and only where no work-item could tell."""

import numpy as np
import pytest
from fuzz import LEVELS

import polyarch as poly

COUNT = 203
# Each body has the value of `out[2 * i]` and `out[2 * i + 1]` for a work-item's `x`. Both start as -1.
CASES = {
    "both arms": (
        "if (x & 1) { out[2 * i] = x / 3; out[2 * i + 1] = 5; } else { out[2 * i] = a[0]; out[2 * i + 1] = x; }",
        lambda x: [x // 3, 5] if x & 1 else [0, x],
    ),
    "two arms of three": (
        "if (x % 3 == 0) out[2 * i] = x / 7; else if (x % 3 == 1) out[2 * i] = a[0];",
        lambda x: [[x // 7, 0, -1][x % 3], -1],
    ),
    "in another order": (
        "if (x & 1) { out[2 * i] = x; out[2 * i + (x >> 1 & 1)] = 5; }"
        "else { out[2 * i + (x >> 1 & 1)] = 6; out[2 * i] = x; }",
        lambda x: [[x, -1], [5, -1], [x, 6], [x, 5]][x & 3],
    ),
    "read again in the arm": (
        "int y; if (x & 1) { out[2 * i] = x; y = out[2 * i + a[0]]; } else { out[2 * i] = x / 3; y = 9; }"
        "out[2 * i + 1] = y;",
        lambda x: [x, x] if x & 1 else [x // 3, 9],
    ),
    "of other widths": (
        "if (x & 1) out[2 * i] = x / 3; else *(global uchar *)(out + 2 * i) = 0;",
        lambda x: [x // 3 if x & 1 else -256, -1],
    ),
    "the exits of a loop": (
        "for (int k = 2;; k++) { if (x % k == 1) { out[2 * i] = k; return; } if (k > 4) { out[2 * i] = 0; return; } }",
        lambda x: [next((k for k in range(2, 6) if x % k == 1), 0), -1],
    ),
}


@pytest.mark.parametrize("device", LEVELS, ids=lambda each: each.target.name)
@pytest.mark.parametrize("name", CASES)
def test_each_item_writes_what_its_arm_does(device, name):
    body, expected = CASES[name]
    source = f"kernel void k(global int *a, global int *out) {{ int i = get_global_id(0), x = a[i]; {body} }}"
    a, out = np.random.default_rng(0).integers(0, 1000, COUNT, np.int32), np.full((COUNT, 2), -1, np.int32)
    a[0] = 0
    program = poly.Program.from_source(source).build([device], "-interleave=2")
    program["k"](a, out, global_size=COUNT, device=device)
    assert out.tolist() == [expected(x) for x in a.tolist()]
