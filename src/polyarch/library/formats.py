"""The layout of floats, and the exact and extended arithmetic that the math functions are built from.

Nothing relies on a fused multiply-add, so results hold on processors that lack one. A "pair" is two floats whose
sum carries about half as many bits again as one float.
"""

import sys

from polyarch.frontends.python.scalars import FLOAT32, FLOAT64, INT32, SCALARS, Scalar
from polyarch.library.intrinsics import Integer, Real, bit_cast, multiply_add, symbol, where

Pair = tuple[Real, Real]

LONGEST_CHAIN = 7  # of a polynomial's terms, each of which waits for the one before

SIGNED = {bits: SCALARS[f"int{bits}"] for bits in (8, 16, 32, 64)}
UNSIGNED = {bits: SCALARS[f"uint{bits}"] for bits in (8, 16, 32, 64)}


class Format:
    def __init__(self, scalar: Scalar, fraction: int, largest: float) -> None:
        self.fraction = fraction  # bits stored after the point
        self.bias = (1 << (scalar.bits - fraction - 2)) - 1
        self.integer = SIGNED[scalar.bits]
        self.smallest = 2.0 ** (1 - self.bias)  # normal
        self.largest = largest
        self.half = (fraction + 1) // 2  # bits in a factor whose square is exact
        # Adding this rounds a small number to an integer, which is left in the sum's low bits.
        self.rounder = 1.5 * 2.0**fraction


FLOATS = {bits: SCALARS[f"float{bits}"] for bits in (16, 32, 64)}
FORMATS = {
    FLOATS[16]: Format(FLOATS[16], 10, 65504.0),
    FLOAT32: Format(FLOAT32, 23, 2.0**128 - 2.0**104),
    FLOAT64: Format(FLOAT64, 52, sys.float_info.max),
}


def bits_of(x: Real) -> Integer:
    return bit_cast(x, FORMATS[x.dtype].integer)


def flip_sign(x: Real, sign: Integer) -> Real:
    """Negate `x` if the top bit of `sign` is set."""
    return bit_cast(bits_of(x) ^ (sign & sign.dtype.min), x.dtype)


def limit(x: Real, low: Real, high: Real) -> Real:
    """Clamp, keeping a NaN."""
    x = where(x < low, low, x)
    return where(x > high, high, x)


def round_product(x: Real, factor: float) -> tuple[Real, Integer]:
    """The integer nearest to `x * factor`, which must be small, as a float and as an integer."""
    rounder = x.dtype(FORMATS[x.dtype].rounder)
    shifted = multiply_add(x, factor, rounder)
    return shifted - rounder, bits_of(shifted) - bits_of(rounder)


def power_of_two(exponent: Integer, dtype: Scalar) -> Real:
    """Exact for normal results, and zero one step below them."""
    return bit_cast((exponent + FORMATS[dtype].bias) << FORMATS[dtype].fraction, dtype)


def scale(x: Real, exponent: Integer) -> Real:
    """`x * 2**exponent`, for `x` near 1 and `exponent` up to twice the bias. Overflow and underflow round once."""
    return symbol("scale_near_one", x, INT32(exponent))


def decompose(x: Real, lowest: float) -> tuple[Real, Integer]:
    """A positive finite `x` as a number in [lowest, 2 * lowest) and a power of two."""
    layout = FORMATS[x.dtype]
    is_denormal = x < layout.smallest
    bits = bits_of(where(is_denormal, x * 2.0**layout.fraction, x))
    exponent = (bits - bits_of(x.dtype(lowest))) >> layout.fraction
    significand = bit_cast(bits - (exponent << layout.fraction), x.dtype)
    return significand, where(is_denormal, exponent - layout.fraction, exponent)


def polynomial(x: Real, table: dict[int, tuple[float, ...]]) -> Real:
    """`table` holds the coefficients for each width, from the constant term up."""
    terms = table[x.dtype.bits]
    if len(terms) <= LONGEST_CHAIN:
        return horner(x, terms)
    # Two chains run side by side. The largest terms still come last, and hide their rounding.
    leading, rest = terms[:3], terms[3:]
    return horner(x, (*leading, horner(x * x, rest[::2]), horner(x * x, rest[1::2])))


def horner(x: Real, terms: tuple[Real, ...]) -> Real:
    *others, result = terms
    for coefficient in reversed(others):
        result = multiply_add(result, x, coefficient)
    return result


def upper_half(x: Real) -> Real:
    """`x` cut to so few bits that the product of two such numbers is exact."""
    layout = FORMATS[x.dtype]
    return bit_cast(bits_of(x) & (-1 << (layout.fraction + 1 - layout.half)), x.dtype)


def ordered_sum(larger: Real, smaller: Real) -> Pair:
    """A sum and its exact error."""
    total = larger + smaller
    return total, (larger - total) + smaller


def add_pairs(x: Pair, y: Pair) -> Pair:
    total = x[0] + y[0]
    share = total - x[0]
    return total, ((x[0] - (total - share)) + (y[0] - share)) + (x[1] + y[1])


def product_less(x: Real, y: Real, nearly: Real) -> Real:
    """`x * y - nearly`, where they cancel, so that the product must not be rounded first."""
    return symbol("unrounded_multiply_add", x, y, -nearly)


def multiply_pairs(x: Pair, y: Pair) -> Pair:
    """The low parts' products are rounded, so each low part must be small beside its high part."""
    high = x[0] * y[0]
    return high, multiply_add(x[1], y[0] + y[1], multiply_add(x[0], y[1], product_less(x[0], y[0], high)))


def pair_of(x: Real) -> Pair:
    return x, -0.0  # adding -0.0 changes nothing, so LLVM removes it


def constant_pair(table: dict[int, tuple[float, ...]], dtype: Scalar) -> Pair:
    return dtype(table[dtype.bits][0]), dtype(table[dtype.bits][1])
