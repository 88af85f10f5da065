"""Kernels on bytes and shorts get longer vectors in their fast version than in their general one."""

import numpy as np
import pytest
from fuzz import LEVELS

import polyarch as poly

# `a` has rows of twice the width, so that each form stays within one.
CASES = {
    "out[y * w + x] = abs_diff(a[2 * y * w + x], a[2 * y * w + w + x])": lambda a, w: abs(a[:, :w] - a[:, w:]),
    "out[y * w + x] = a[2 * y * w + w - 1 - x]": lambda a, w: a[:, :w][:, ::-1],
    "out[y * w + x] = (a[2 * (y * w + x)] + a[2 * (y * w + x) + 1]) / 2": lambda a, w: (a[:, ::2] + a[:, 1::2]) // 2,
    "out[y * w + x] = a[2 * y * w + max(x - 1, 0)]": lambda a, w: a[:, np.maximum(np.arange(w) - 1, 0)],
    "if (x < 70) out[y * w + x] = a[y] > 99": lambda a, w: np.outer(a.flat[: len(a)] > 99, np.arange(w) < 70),
}


@pytest.mark.parametrize("device", LEVELS, ids=lambda each: each.target.name)
@pytest.mark.parametrize(("name", "dtype"), [("uchar", np.uint8), ("ushort", np.uint16)])
@pytest.mark.parametrize("body", CASES)
def test_rows_of_any_length_are_right(device, name, dtype, body):
    kernel = poly.Program.from_source(
        f"""kernel void k(global const {name} *a, global {name} *out) {{
            int x = get_global_id(0), y = get_global_id(1), w = get_global_size(0);
            {body};
        }}"""
    )["k"]
    for width in (5, 32, 203):
        a = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (11, 2 * width))
        out = np.zeros((11, width), dtype)
        kernel(a.astype(dtype), out, global_size=(width, 11), device=device)
        np.testing.assert_array_equal(out, CASES[body](a, width))
