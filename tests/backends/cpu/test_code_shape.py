"""Speed depends on the shape of the code, so these look at it and time nothing."""

import re

import pytest

from polyarch.driver.build import build
from polyarch.driver.sources import source_from_text
from polyarch.targets.options import plan_targets


def assembly(body, target="x86-64-v3", options=""):
    source = f"""kernel void k(global const float *a, global const float *b, global float *out, int n) {{
        int x = get_global_id(0), y = get_global_id(1);
        {body}
    }}"""
    (outcome,) = build([source_from_text(source)], plan_targets([target], options.split()), keep_stages=True).values()
    return outcome.stages["s"]


def busiest_block(text, instruction):
    return max(re.split(r"\n\.LBB|\n# %bb", text), key=lambda block: block.count(instruction))


@pytest.mark.parametrize(("target", "register"), [("x86-64-v2", "xmm"), ("x86-64-v3", "ymm"), ("x86-64-v4", "zmm")])
def test_each_level_uses_its_widest_registers(target, register):
    text = assembly("if (x < n) out[x] = a[x] * b[x];", target)
    assert re.search(rf"mulps.*%{register}", text)
    assert "gather" not in text


@pytest.mark.parametrize("target", ["x86-64-v2", "x86-64-v3"])
def test_a_kernel_on_bytes_fills_its_vectors(target):
    text = assembly("((global uchar *)out)[x] = rhadd(((global uchar *)a)[x], ((global uchar *)b)[x]);", target)
    fast = busiest_block(text, "pavgb")
    assert "movdqu" in fast and not re.search(r"mov[dq]\s.*xmm", fast)


def test_width_1_uses_no_vectors():
    assert "mulps" not in assembly("out[x] = a[x] * b[x];", options="-vector-width=1")


def test_rows_of_a_matrix_product_share_loads():
    text = assembly("float s = 0; for (int k = 0; k < n; k++) s += a[y * n + k] * b[k * n + x]; out[y * n + x] = s;")
    loop = busiest_block(text, "vfmadd").partition("\tj")[0]
    assert loop.count("vfmadd") >= 8 > len(re.findall(r"\(%r", loop))


def test_a_clamped_index_loads_whole_vectors_inside_the_border():
    text = assembly("out[x] = a[clamp(x - 1, 0, n - 1)] * a[clamp(x + 1, 0, n - 1)];")
    assert not re.search("insertps|maskmov", busiest_block(text, "vmulps"))


def test_a_loop_of_gathers_runs_one_item_at_a_time():
    assert "mulps" not in assembly("float s = 1; for (int k = a[x]; k < n; k++) s *= b[(int)a[k]] * b[k]; out[x] = s;")


@pytest.mark.parametrize(("target", "register"), [("x86-64-v3", "ymm"), ("x86-64-v4", "zmm")])
def test_a_chain_of_pointers_is_followed_in_vectors(target, register):
    body = "global int *up = (global int *)a; int r = x; while (up[r] != r) r = up[r]; ((global int *)out)[x] = r;"
    assert re.search(rf"vpcmp.*%{register}", assembly(body, target))


def test_arms_that_store_to_one_place_share_a_store():
    body = "if (a[x] < 1) out[x] = sqrt(a[x]); else out[x] = b[x] / a[x];"
    stores = re.findall(r"vmaskmovps\s+%ymm", assembly(body, options="-interleave=4"))
    assert len(stores) == 1, "only the version for a partial gang needs a mask"


PRIVATE_HEAP = """float heap[64];
    for (int k = 0; k < 64; k++) heap[k] = a[k * n + x];
    for (int r = 0; r < 31;) {
        int c = 2 * r + 1 + (heap[2 * r + 1] < heap[2 * r + 2]);
        float top = heap[r];
        if (top >= heap[c]) break;
        heap[r] = heap[c], heap[c] = top, r = c;
    }
    out[x] = heap[n];"""


def test_a_loop_that_branches_on_the_order_of_data_runs_in_vectors():
    assert re.search(r"vcmp\w+ps.*%zmm", assembly(PRIVATE_HEAP, "x86-64-v4"))


def test_one_instruction_gathers_a_whole_vector_from_a_private_array():
    gathers = re.findall(r"v(?:p?gather)(\w)", assembly(PRIVATE_HEAP, "x86-64-v4", "-interleave=1"))
    assert set(gathers) == {"d"}


@pytest.mark.parametrize(
    "body",
    [
        "int k = 0; while (a[x * n + k] > 0) k++; out[x] = k;",
        "global const int *at = (global const int *)b; float least = a[x];"
        "for (int e = at[x]; at[e] >= 0; e++) { float v = a[at[e]] + b[e + n]; if (v < least) out[x] = least = v; }",
    ],
    ids=["a scan", "a row that ends at a mark"],
)
def test_a_loop_that_one_lane_may_run_far_longer_runs_one_item_at_a_time(body):
    assert "%zmm" not in assembly(body, "x86-64-v4")


@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4"])
def test_short_vectors_are_moved_whole(target):
    text = assembly("((global float4 *)out)[x] = ((global const float4 *)a)[x].wzyx * b[x];", target)
    assert not re.search("gather|scatter|insertps|extractps", busiest_block(text, "vmulps"))


def test_a_transpose_moves_rows_together():
    assert busiest_block(assembly("out[y * n + x] = a[x * n + y];"), "vshufps").count("vshufps") >= 8


def test_only_an_array_that_is_not_read_is_streamed():
    assert "movntps" in assembly("out[x] = a[x] + b[x];")
    assert "movntps" not in assembly("out[x] += a[x];")


def test_a_small_private_array_stays_in_registers():
    body = """float w[12];
        for (int i = 0; i < 12; i++) w[i] = a[i * n + x];
        for (int i = 0; i < 12; i++) for (int j = i + 1; j < 12; j++)
            if (w[j] < w[i]) { float t = w[i]; w[i] = w[j]; w[j] = t; }
        out[x] = w[6];"""
    assert busiest_block(assembly(body), "vminps").count("vminps") > 20


def test_a_known_narrow_group_gets_narrow_vectors():
    body = "out[y * n + x] = a[get_local_id(0)] * b[x];"
    assert "zmm" not in busiest_block(assembly(body, "x86-64-v4", "-group-size=8,8"), "vmulps")


def test_vectors_run_along_the_axis_that_is_dense_in_memory():
    assert not re.search("gather|scatter", assembly("out[x * n + y] = a[x * n + y] * b[y];", "x86-64-v4"))


def test_a_gang_that_counts_takes_one_lock():
    text = assembly("if (a[x] > 0) atomic_inc((global int *)out);")
    assert busiest_block(text, "lock").count("lock") == 1
    assert "tzcnt" not in text  # which would find each active lane in turn


def test_a_small_table_is_looked_up_in_registers():
    text = assembly("out[x] = b[as_int(a[x]) & 63];", "x86-64-v4")
    assert "gather" not in busiest_block(text, "vperm")
    assert "vperm" in text


def test_a_row_that_a_loop_reads_again_is_loaded_before_it():
    body = """float best = 0;
        for (int j = 0; j < n; j++) {
            float dot = 0;
            for (int d = 0; d < 40; d++) dot += a[x * 40 + d] * b[j * 40 + d];
            best = dot > best ? dot : best;
        }
        out[x] = best;"""
    assert not re.search("gather|shuf|insert", busiest_block(assembly(body, "x86-64-v4"), "vfmadd").partition("\tj")[0])


@pytest.mark.parametrize("options", ["", "-O0", *(f"-vector-width={width}" for width in (1, 2, 4, 8, 32))])
def test_avx_512_scales_an_exponential_with_one_instruction(options):
    text = assembly("out[x] = exp(a[x]) + (float)exp((double)b[x]);", "x86-64-v4", options)
    assert re.search("vscalef.s", text)
    assert re.search("vscalef.d", text)
    assert "ldexp" not in text


@pytest.mark.parametrize("options", ["", "-O0", *(f"-vector-width={width}" for width in (1, 2, 4, 8, 32))])
def test_avx_512_takes_a_reciprocal_root_with_no_division(options):
    text = assembly("out[x] = rsqrt(a[x]) + rsqrt(b[0]);", "x86-64-v4", options)
    assert "vrsqrt14ps" in text and "vdiv" not in text


@pytest.mark.parametrize(
    ("value", "scalar"),
    [("v / n", "div"), ("(ulong)v % (v >> 9)", "div"), ("v % 1000003", "mulq"), ("mul_hi(v, v + n)", "mulx")],
)
def test_long_arithmetic_stays_in_vectors(value, scalar):
    text = assembly(f"long v = ((global long *)a)[x]; ((global long *)out)[x] = {value};", "x86-64-v4")
    block = busiest_block(text, "zmm")
    assert re.search("vpmul(udq|lq)", block)
    assert not re.search(rf"\ti?{scalar}", block)


def entry_for_one_size(body, target, group=256):
    body = f"local float cell[512]; int me = get_local_id(0); cell[me] = a[x]; barrier(CLK_LOCAL_MEM_FENCE); {body}"
    return assembly(body, target, f"-group-size={group}").partition("k__fast:")[2]


@pytest.mark.parametrize(("target", "vectors"), [("x86-64-v3", 31), ("x86-64-v4", 15)])
def test_a_group_of_a_known_size_adds_up_a_tree_with_no_idle_vectors(target, vectors):
    text = entry_for_one_size(
        """for (int reach = get_local_size(0) / 2; reach; reach /= 2) {
            if (me < reach) cell[me] += cell[me + reach];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (!me) out[get_group_id(0)] = cell[0];""",
        target,
    )
    assert vectors <= len(re.findall("vadd[ps]s", text)) <= vectors + 4


def test_a_group_of_a_known_size_shifts_its_registers_and_reloads_nothing():
    text = entry_for_one_size("out[x] = cell[me] + (me > 2 ? cell[me - 3] : 0);", "x86-64-v4")
    assert len(re.findall("valign|vperm", text)) >= 15


def test_many_trees_are_not_unrolled():
    tree = "for (int r = 128; r; r /= 2) { if (me < r) cell[me] += cell[me + r]; barrier(CLK_LOCAL_MEM_FENCE); }"
    few, many = (entry_for_one_size(tree * count + "out[x] = cell[me];", "x86-64-v4") for count in (2, 30))
    assert len(re.findall(r"\tj", few)) < 30 <= len(re.findall(r"\tj", many))


@pytest.mark.parametrize("step", ["out[x] = cell[(int)b[x]];", "out[x] = cell[max(me - 1, 0)];"])
def test_steps_that_would_gather_keep_their_loops(step):
    assert entry_for_one_size("out[x] = cell[me + 1];", "x86-64-v4")
    assert not entry_for_one_size(step, "x86-64-v4")


def test_an_exchange_of_pairs_permutes_a_whole_vector():
    assert "vpermd" in assembly("out[x ^ n] = a[x];", "x86-64-v4").replace("vpermps", "vpermd")
