"""64-bit division and high products in vectors, against Python's integers."""

import random

import numpy as np
import pytest
from fuzz import LEVELS

import polyarch as poly

TYPES = {"long": np.int64, "ulong": np.uint64}


def hard_pairs(dtype, divisor=None, count=4099):
    """Dividends of every length, and those on each side of a multiple, where a rounded estimate would be off by one."""
    generator, limits = random.Random(0), np.iinfo(dtype)

    def number():
        bits = generator.randint(1, limits.max.bit_length())
        size = generator.choice([generator.getrandbits(bits), (1 << bits) - generator.randint(1, 2), 1 << bits - 1])
        return max(size, 1) * generator.choice([1, -1 if limits.min else 1])

    pairs = []
    while len(pairs) < count:
        below, above = divisor or number(), generator.choice([number(), number(), limits.min, limits.max])
        above = generator.choice([above, above // below * below + generator.randint(-1, 1)])
        if limits.min <= above <= limits.max and (above, below) != (-(2**63), -1):
            pairs.append((above, below))
    return pairs


def truncated(above, below):
    quotient = abs(above) // abs(below) * (1 if (above < 0) == (below < 0) else -1)
    return [quotient, above - quotient * below, above * below >> 64]


@pytest.mark.parametrize("device", LEVELS, ids=lambda each: each.target.name)
@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize(("text", "divisor"), [("b[i]", None), ("b[0]", 2**61 - 1), ("b[0]", 1), ("1000003", 1000003)])
def test_results_are_exact(device, name, text, divisor):
    source = f"""kernel void k(global {name} *a, global {name} *b, global {name} *out) {{
        size_t i = get_global_id(0), n = get_global_size(0);
        {name} x = a[i], y = {text};
        out[i] = x / y; out[n + i] = a[i] % y; out[2 * n + i] = mul_hi(x, y);
    }}"""
    pairs = hard_pairs(TYPES[name], divisor)
    a, b = np.array(pairs, TYPES[name]).T.copy()
    out = np.zeros((3, len(a)), TYPES[name])
    poly.Program.from_source(source).build([device], "-interleave=1")["k"](a, b, out, global_size=len(a), device=device)
    assert out.T.tolist() == [truncated(*pair) for pair in pairs]
