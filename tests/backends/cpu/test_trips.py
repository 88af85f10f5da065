"""A gang whose loops differ much in length runs one work-item at a time, and finds that out with no effect."""

import numpy as np
import pytest
from fuzz import LEVELS

import polyarch as poly
from polyarch.backends.cpu import plans
from polyarch.cli.main import main

COUNT = 203
ROW = "for (int e = start[i]; e < start[i + 1]; e++)"
WORK = "s += exp(value[e]);"
# Each adds up a row in `s`, and has whether the row's length can be told ahead.
CASES = {
    "between two starts": (f"{ROW} {WORK}", True),
    "backwards": (f"for (int e = start[i + 1] - 1; e >= start[i]; e--) {WORK}", True),
    "counted": (f"for (int k = 0, n = start[i + 1] - start[i]; k < n; k++) {{ int e = start[i] + k; {WORK} }}", True),
    "with a store in it": (f"{ROW} {{ {WORK} out[i] = s; }}", True),
    "with a second exit": (f"{ROW} {{ if (value[e] > 9) break; {WORK} }}", True),
    "after a private array": (
        f"float parts[40]; for (int k = 0; k < 40; k++) parts[k] = 0; {ROW} parts[e % 40] += exp(value[e]);"
        "for (int k = 0; k < 40; k++) s += parts[k];",
        True,
    ),
    # Until the store, `own[i]` points far outside the array.
    "through what it has just written": (
        f"own[i] = i; i = own[i + start[0]]; {ROW} {WORK}",
        False,
    ),
    "after an atomic": (f"atomic_inc(own + i); {ROW} {WORK} s += own[i] - (1 << 30) - 1;", False),
}


def source(name):
    return f"""kernel void k(global const int *start, global const float *value, global int *own, global float *out) {{
        int i = get_global_id(0);
        if (i >= {COUNT}) return;
        float s = 0;
        {CASES[name][0]}
        out[i] = s;
    }}"""


def rows():
    """Even ones, then lopsided ones, then empty ones."""
    rng = np.random.default_rng(0)
    lengths = np.concatenate([np.full(70, 9), np.minimum(rng.zipf(1.5, 100) - 1, 300), np.zeros(COUNT - 170, int)])
    start = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    value = rng.random(start[-1], np.float32)
    return start, value, [np.exp(each.astype(float)).sum() for each in np.split(value, start[1:-1])]


@pytest.mark.parametrize("device", LEVELS, ids=lambda each: each.target.name)
@pytest.mark.parametrize("name", CASES)
def test_even_and_lopsided_rows_give_their_sums(device, name):
    start, value, expected = rows()
    own, out = np.full(COUNT, 1 << 30, np.int32), np.full(COUNT, -1, np.float32)
    poly.Program.from_source(source(name))["k"](start, value, own, out, global_size=256, device=device)
    np.testing.assert_allclose(out, expected, rtol=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_lengths_are_read_ahead_only_where_that_is_safe(tmp_path, capsys, name):
    (path := tmp_path / "k.cl").write_text(source(name))
    assert main(["build", str(path), "-t", "x86-64-v4", "--remarks", "-o", str(tmp_path / "k.fat")]) == 0
    assert ("mean count of trips" in "".join(capsys.readouterr())) == CASES[name][1]


@pytest.mark.parametrize(("largest", "width"), [(4000, 8), (10, 1)])
def test_a_region_too_large_for_two_versions_is_not_counted_as_balanced(tmp_path, capsys, monkeypatch, largest, width):
    monkeypatch.setattr(plans, "_LARGEST_WITH_TWO_VERSIONS", largest)
    (path := tmp_path / "k.cl").write_text(
        f"""kernel void k{largest}(global const int *start, global const float *value, global float *out) {{
            int i = get_global_id(0);
            float s = 0;
            {ROW} {{ float d = value[start[e]]; if (d < 0.5f) s += d * value[e & 1023]; }}
            out[i] = s;
        }}"""
    )
    assert main(["build", str(path), "-t", "x86-64-v3", "--remarks", "-o", str(tmp_path / "k.fat")]) == 0
    assert f"on x86-64-v3: width {width}\n" in "".join(capsys.readouterr())


def test_a_bounds_check_is_not_taken_for_a_branch_that_vectors_would_save(tmp_path, capsys):
    (path := tmp_path / "k.py").write_text(
        """
import polyarch as poly
from polyarch import Array, float32, int32

@poly.kernel
def k(start: Array[int32], column: Array[int32], value: Array[float32], x: Array[float32], y: Array[float32]):
    row, total = poly.global_id(0), 0.0
    for e in range(start[row], start[row + 1]):
        total += value[e] * x[column[e]]
    y[row] = total
"""
    )
    assert main(["build", str(path), "-t", "x86-64-v3", "--remarks", "-o", str(tmp_path / "k.fat")]) == 0
    assert "kernel 'k' on x86-64-v3: width 1\n" in "".join(capsys.readouterr())


@poly.kernel
def row_sums(order, start, value, out):
    i = poly.global_id(0)
    s = poly.float32(0)
    for e in range(start[order[i]], start[order[i] + 1]):
        s += np.exp(value[e])
    out[i] = s


def test_reading_ahead_keeps_a_python_kernels_bounds_checks():
    start, value, expected = rows()
    order, out = np.arange(COUNT, dtype=np.int32), np.zeros(COUNT, np.float32)
    row_sums(order, start, value, out, global_size=COUNT, device=LEVELS[-1])
    np.testing.assert_allclose(out, expected, rtol=1e-5)
    order[77] = 1 << 30
    with pytest.raises(poly.KernelError, match=str(1 << 30)):
        row_sums(order, start, value, out, global_size=COUNT, device=LEVELS[-1])
