"""An inactive lane must not trap, touch memory or steer a branch."""

import ctypes
import mmap

import numpy as np
import pytest

import polyarch as poly

CPU = "native_cpu:0"


@pytest.fixture(params=["", "-vector-width=8", "-vector-width=4 -interleave=4", "-vector-width=16"])
def build(request):
    return lambda source: poly.Program.from_source(source).build([CPU], request.param)["k"]


def between_guard_pages(values, at_end):
    """A copy of `values` that ends, or starts, at a page that cannot be touched."""
    pages = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), np.uint8)
    for start in (0, 2 * mmap.PAGESIZE):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + start), mmap.PAGESIZE, 0) == 0
    start = 2 * mmap.PAGESIZE - values.nbytes if at_end else mmap.PAGESIZE
    copy = pages[start : start + values.nbytes].view(values.dtype)
    copy[:] = values
    return copy


def test_tail_lanes_divide_floats_without_a_trap(build):
    kernel = build("kernel void k(global float *a, global float *b) { a[get_global_id(0)] /= b[get_global_id(0)]; }")
    a, b = np.arange(13, dtype=np.float32), np.arange(1, 14, dtype=np.float32)
    expected = a / b
    kernel(a, b, global_size=13)
    assert a.tolist() == expected.tolist()


@pytest.mark.parametrize(("name", "dtype"), [("int", np.int32), ("long", np.int64), ("uchar", np.uint8)])
def test_zero_divisors_skipped_by_an_if_do_not_trap(build, name, dtype):
    kernel = build(f"""kernel void k(global {name} *a, global {name} *b) {{
        int i = get_global_id(0);
        if (b[i]) a[i] = a[i] / b[i] + a[i] % b[i];
    }}""")
    a, b = np.arange(100, 113).astype(dtype), (np.arange(13) % 4).astype(dtype)
    kernel(a, b, global_size=13)
    assert a.tolist() == [sum(divmod(100 + i, i % 4)) if i % 4 else 100 + i for i in range(13)]


def test_dividing_by_zero_or_overflowing_leaves_the_process_alive(build):
    kernel = build("kernel void k(global long *a, global long *b) { a[get_global_id(0)] /= b[get_global_id(0)]; }")
    a = np.array([7, -(2**63), 7, 9])
    kernel(a, np.array([0, -1, -1, 2]), global_size=4)
    assert a[2:].tolist() == [-7, 4]


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize(("name", "dtype"), [("int", np.int32), ("uchar", np.uint8)])
def test_no_lane_reaches_past_an_array(build, name, dtype, at_end):
    kernel = build(f"""kernel void k(global const {name} *a, global {name} *out, int n) {{
        int i = (int)get_global_id(0) - 5;
        if (i >= 0 && i < n) out[i] = a[3 * i + 2] + a[3 * i] + a[n - 1 - i] + a[i] + a[a[i] % 7];
    }}""")
    for n in (13, 64, 75):
        a = between_guard_pages((np.arange(3 * n) % 40).astype(dtype), at_end)
        out, i = between_guard_pages(np.zeros(n, dtype), at_end), np.arange(n)
        kernel(a, out, n, global_size=128)
        assert out.tolist() == (a[3 * i + 2] + a[3 * i] + a[n - 1 - i] + a[i] + a[a[i] % 7]).tolist()


def test_a_uniform_load_in_an_untaken_branch_does_not_happen(build):
    kernel = build("""kernel void k(global int *out, global const int *maybe) {
        int i = get_global_id(0);
        if (out[i] > 100) out[i] = *maybe;
    }""")
    out = np.arange(50, dtype=np.int32)
    kernel(out, None, global_size=50)
    assert out.tolist() == list(range(50))


def test_an_index_that_wraps_inside_a_vector(build):
    kernel = build("""kernel void k(global long *out, int start) {
        size_t i = get_global_id(0);
        out[i] = (long)(int)(i + start) + (long)(uint)(i - 37) + (char)(i + 100);
    }""")
    out, i = np.zeros(200, np.int64), np.arange(200)
    kernel(out, 2**31 - 70, global_size=200)
    wrapped = (i + 2**31 - 70).astype(np.int32), (i - 37).astype(np.uint32), (i + 100).astype(np.int8)
    assert out.tolist() == sum(each.astype(np.int64) for each in wrapped).tolist()


def test_a_spin_lock_does_not_hang(build):
    kernel = build("""kernel void k(global int *lock, volatile global int *total) {
        while (atomic_cmpxchg(lock, 0, 1)) {}
        *total += 1;
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        atomic_xchg(lock, 0);
    }""")
    total = np.zeros(1, np.int32)
    kernel(np.zeros(1, np.int32), total, global_size=5000)
    assert total[0] == 5000


@pytest.mark.parametrize("start", [0, 1])
def test_a_streamed_output_is_right_at_any_alignment(start):
    source = "kernel void k(global uint2 *out) { out[get_global_id(0)] = (uint2)(get_global_id(0), 7); }"
    count, words = (4 << 20) + 5, np.zeros((8 << 20) + 16, np.uint32)
    poly.Program.from_source(source)["k"](words[start : start + 2 * count], global_size=count)
    assert np.array_equal(words[start::2][:count], np.arange(count)) and (words[start + 1 :: 2][:count] == 7).all()
    assert not words[start + 2 * count :].any()


@pytest.mark.parametrize("view", [np.s_[1:, 3:], np.s_[::2, 5:], np.s_[1:, ::-1], np.s_[:, ::2]], ids=str)
def test_a_slice_is_right_whether_or_not_its_rows_are_dense(view):
    @poly.kernel
    def double(x: poly.Array[poly.int32, 2], y: poly.Array[poly.int32, 2]):
        y[poly.global_id(0), poly.global_id(1)] = 2 * x[poly.global_id(0), poly.global_id(1)]

    x = np.arange(20 * 150, dtype=np.int32).reshape(20, 150)
    y, expected = np.zeros_like(x), np.zeros_like(x)
    expected[view] = 2 * x[view]
    double(x[view], y[view], global_size=x[view].shape)
    assert np.array_equal(y, expected)


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize(("name", "dtype"), [("uchar", np.uint8), ("short", np.int16), ("float", np.float32)])
@pytest.mark.parametrize(("subscript", "length"), [("", 256), ("", 5), ("% 23", 23), ("& 63", 40)])
def test_a_table_is_read_no_further_than_its_page(build, name, dtype, subscript, length, at_end):
    kernel = build(f"""kernel void k(global const {name} *table, global const uchar *keys, global {name} *out) {{
        int i = get_global_id(0);
        if (i % 7 || i < 128) out[i] = table[keys[i] {subscript}];
    }}""")
    random, i = np.random.default_rng(length), np.arange(1001)
    table = between_guard_pages(random.integers(-999, 999, length).astype(dtype), at_end)
    keys, out = random.integers(0, length, len(i), np.uint8), np.zeros(len(i), dtype)
    kernel(table, keys, out, global_size=len(i))
    assert np.array_equal(out, np.where((i % 7 > 0) | (i < 128), table[keys], 0))


def test_tables_in_a_program_and_in_local_memory(build):
    kernel = build("""constant uchar digits[] = "0123456789";
    kernel void k(global const uchar *keys, global int *out) {
        local int squares[100];
        int i = get_local_id(0);
        squares[i] = i * i;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = squares[keys[i]] + digits[(uchar)(keys[i] / 10)];
    }""")
    keys, out = np.random.default_rng(0).permutation(100).astype(np.uint8), np.zeros(100, np.int32)
    kernel(keys, out, global_size=100, local_size=100)
    assert out.tolist() == [key * key + ord("0") + key // 10 for key in keys.tolist()]


def test_a_load_leaves_a_loop_only_if_it_would_be_made_and_cannot_change(build):
    kernel = build("""kernel void k(global int *a, global int *alias, global const int *trips, long far) {
        int i = get_global_id(0), sum = 0;
        for (int n = 0; n < trips[i]; n++) sum += n ^ a[trips[i] ? 3 * i : far];
        for (int n = 0; n < trips[i] + 2; n++) if (n > 99) sum += a[far + 3 * i];
        for (int n = 0; n < trips[i]; n++) alias[3 * i] = a[3 * i] + 1;
        a[3 * i + 1] = sum;
    }""")
    a, trips = np.zeros((50, 3), np.int32), np.arange(50, dtype=np.int32) % 5
    kernel(a, a, trips, 1 << 50, global_size=50)
    assert a.tolist() == [[count, sum(range(count)), 0] for count in trips]


@pytest.mark.parametrize(("narrow", "dtype"), [("uchar", np.uint8), ("ushort", np.uint16), ("uint", np.uint32)])
@pytest.mark.parametrize("store", ["out[4 * i]", "if (get_sub_group_local_id() == 0) out[4 * i]"])
@pytest.mark.parametrize("options", ["", "-vector-width=2", "-vector-width=4", "-group-size=4"])
def test_a_narrowed_value_in_one_lane_leaves_its_neighbours(narrow, dtype, store, options):
    source = f"""kernel void k(global ulong *a, global {narrow} *out) {{
        size_t i = get_local_id(0);
        {store} = a[i] >> 3;
    }}"""
    a, out = np.arange(64, dtype=np.uint64) * 0x0123456789ABCDEF, np.ones((64, 4), dtype)
    expected, stored = out.copy(), slice(None, None, 32 if store.startswith("if") else 1)
    expected[stored, 0] = (a >> 3).astype(dtype)[stored]
    poly.Program.from_source(source).build([CPU], options)["k"](a, out, global_size=64, local_size=64)
    assert np.array_equal(out, expected)
