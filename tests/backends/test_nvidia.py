"""Most of these build and read PTX, and need no GPU."""

import re
from itertools import groupby

import numpy as np
import pytest
from backends.building import assembly, image, names_of, outcome, outcomes, resources

import polyarch as poly


def ptx(body, *options):
    return outcome(f"kernel void k(global int *a) {{ {body} }}", "sm_90", "-cl-std=CL3.0", *options).stages["ptx"]


def test_every_architecture_gives_a_cubin():
    source = "kernel void k(global float *a) { a[get_global_id(0)] = exp(a[0]); }"
    for name, result in outcomes(source, names_of("nvidia")).items():
        assert result.images[0].code.startswith(b"\x7fELF")
        assert f".target {name}" in result.stages["ptx"]
        assert resources(result.images[0]).registers > 0


def test_division_is_rounded_correctly_on_request():
    source = "kernel void k(global float *a) { a[0] /= a[1]; }"
    assert "div.full.f32" in outcome(source, "sm_90").stages["ptx"]
    assert "div.rn.f32" in outcome(source, "sm_90", "-cl-fp32-correctly-rounded-divide-sqrt").stages["ptx"]


def test_atomics_do_not_wait_for_the_host():
    text = ptx("a[1] = atomic_cmpxchg(a, 0, 1);")
    assert "atom." in text
    assert ".sys" not in text


def test_clangs_null_pointer_is_a_plain_null():
    source = "constant int *constant no[] = {0, 0}; kernel void k(global int *a, global int *b) { *b = !a + !no[*b]; }"
    assert "addrspacecast" not in outcome(source, "sm_90").stages["linked.ll"]


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("relaxed", ["atom"]),
        ("release", ["fence", "atom"]),
        ("acquire", ["atom", "fence"]),
        ("seq_cst", ["fence", "atom", "fence"]),
    ],
)
def test_an_atomic_keeps_its_ordering(order, expected):
    text = ptx(
        f"a[1] = atomic_fetch_add_explicit((global atomic_int *)a, 1, memory_order_{order}, memory_scope_device);"
    )
    assert [word for word, _ in groupby(re.findall(r"\b(fence|atom)\.", text))] == expected


@pytest.mark.parametrize(("words", "moved"), [(12_000, 0), (13_000, 52_000)])
def test_local_memory_past_48_kib_comes_from_the_launch(words, moved):
    source = f"kernel void k(global int *a) {{ local int t[{words}]; t[a[0]] = 1; a[1] = t[a[2]]; }}"
    result = outcome(source, "sm_90")
    assert result.images[0].kernels[0].scratch_bytes == moved
    assert (".extern .shared" in result.stages["ptx"]) == bool(moved)
    assert "ld.shared" in result.stages["ptx"]


@pytest.mark.parametrize("read", ["atomic_load((global atomic_int *)flag)", "*(volatile global int *)flag"])
def test_a_flag_that_is_only_read_is_never_cached(read):
    source = f"kernel void k(global int *a, global int *flag) {{ for (int i = 0; !{read}; i++) a[i] = a[i + 9]; }}"
    assert ".nc" not in outcome(source, "sm_90", "-cl-std=CL3.0").stages["ptx"]


def test_a_shuffle_that_every_lane_reaches_needs_no_vote():
    text = ptx("int i = get_global_id(0); if (i > *a) return; if (a[i]) a[i] = 1; a[i] = sub_group_shuffle(i, 3);")
    assert re.search(r"shfl.sync.idx.b32.*, 31, -1;", text)
    assert "vote" not in text


def test_the_image_is_described_and_disassembled():
    built = image("kernel void k(global int *a) { int p[100]; p[*a] = 1; *a = p[a[1]]; }", "sm_80")
    assert resources(built).private_bytes == 400
    assert "STG.E" in assembly(built)


def test_the_low_bytes_of_a_float_are_stored_as_bits(device):
    source = """kernel void k(global float *x, global double *y, global uchar *a, global ushort *b, global uint *c) {
        *a = as_uint(*x + 1);
        *b = as_uint(*x * 3);
        *c = as_ulong(*y + 1);
    }"""
    x, y, outputs = np.float32([0.123]), np.float64([0.123]), [np.zeros(1, each) for each in ("u1", "u2", "u4")]
    poly.Program.from_source(source)["k"](x, y, *outputs, global_size=1, device=device)
    wanted = [(x + 1).view("u1")[0], (x * 3).view("u2")[0], (y + 1).view("u4")[0]]
    assert [each[0] for each in outputs] == wanted


def test_a_square_root_calls_no_routine():
    source = "kernel void k(global float *a) { a[0] = sqrt(a[1]); }"
    assert "CALL" not in assembly(image(source, "sm_90"))
    assert "sqrt.approx" in outcome(source, "sm_90", "-cl-fast-relaxed-math").stages["ptx"]


@pytest.mark.parametrize("gpu", poly.devices("cuda:*"), ids=str)
def test_the_square_root_of_every_float_is_rounded_correctly(gpu):
    # `one` hides from LLVM that the double is a float's, whose root it would take in single precision.
    source = """kernel void k(global uint *wrong, double one) {
        float x = as_float((uint)get_global_id(0)), got = sqrt(x), wanted = sqrt(x * one);
        if (isnan(wanted) ? !isnan(got) : as_uint(got) != as_uint(wanted)) atomic_inc(wrong);
    }"""
    poly.Program.from_source(source)["k"](wrong := np.zeros(1, np.uint32), 1.0, global_size=2**32, device=gpu)
    assert not wrong[0]


def test_an_atomic_whose_result_is_unused_does_not_wait_unless_a_fence_orders_it():
    assert "red.global.add" in ptx("atomic_inc(a + a[9]);")
    assert "red." not in ptx("a[1] = atomic_inc(a + a[9]);")
    assert "red." not in ptx("atomic_inc(a + a[9]); mem_fence(CLK_GLOBAL_MEM_FENCE); a[1] = a[2];")
