"""Logarithms: reduce to 2**n * (1 + f) with 1 + f between the square roots of 1/2 and 2. No branches."""

from math import e, inf, log2, nan, sqrt

from polyarch.frontends.python.scalars import FLOAT32, INT32
from polyarch.library import coefficients
from polyarch.library.formats import (
    Pair,
    constant_pair,
    decompose,
    multiply_pairs,
    ordered_sum,
    polynomial,
    product_less,
)
from polyarch.library.intrinsics import Real, multiply_add, where
from polyarch.library.overloads import elementwise

LOG2_E = log2(e)


def reduce(x: Real) -> tuple[Real, Real]:
    significand, exponent = decompose(x, sqrt(0.5))
    return significand - 1, x.dtype(INT32(exponent))


def log1p_near_zero(f: Real) -> Real:
    if f.dtype == FLOAT32:
        return multiply_add(f * f, polynomial(f, coefficients.LOG1P), f)
    # A polynomial in f would be too long here. log(1 + f) is 2 atanh(s), and 2 s is f - s f.
    s = f / (2 + f)
    square = s * s
    return multiply_add(s, multiply_add(square, atanh_series(square), -f), f)


def atanh_series(square: Real) -> Real:
    """(2 atanh(s) - 2 s) / s**3."""
    return multiply_add(square, polynomial(square, coefficients.ATANH), 2 / 3)


def with_special_cases(x: Real, result: Real) -> Real:
    return where(x > 0, where(x < inf, result, x), where(x == 0, x.dtype(-inf), nan))


@elementwise("F")
def log(x: Real) -> Real:
    f, exponent = reduce(x)
    return with_special_cases(x, multiply_add(exponent, 1 / LOG2_E, log1p_near_zero(f)))


@elementwise("F", name="log2")
def log_base_2(x: Real) -> Real:
    f, exponent = reduce(x)
    return with_special_cases(x, multiply_add(log1p_near_zero(f), LOG2_E, exponent))


@elementwise("F")
def log10(x: Real) -> Real:
    high, low = multiply_pairs(log_as_pair(x, is_for_power=False), constant_pair(coefficients.LOG10_E, x.dtype))
    return with_special_cases(x, high + low)


@elementwise("F")
def log1p(x: Real) -> Real:
    total = 1 + x
    high, low = log_as_pair(total, is_for_power=False)
    return where(total == 1, x, with_special_cases(total, high + (low + (x - (total - 1)) / total)))


def log_as_pair(x: Real, is_for_power: bool = True) -> Pair:
    """For positive finite `x`. A power needs bits enough to survive multiplication by the largest useful exponent."""
    f, exponent = reduce(x)
    divisor = 2 + f
    inverse = 1 / divisor
    s = f * inverse
    s_low = multiply_add(s, (divisor - 2) - f, -product_less(s, divisor, f)) * inverse
    square = s * s
    ln2_high, ln2_low = coefficients.LN2[x.dtype.bits]
    high, low = ordered_sum(exponent * ln2_high, 2 * s)
    # The slope at s is 2 / (1 - s**2).
    slope = multiply_add(square, multiply_add(square, 2, 2), 2) if is_for_power else 2
    low = multiply_add(s_low, slope, multiply_add(exponent, ln2_low, low))
    if x.dtype == FLOAT32 or not is_for_power:
        return high, multiply_add(s * square, atanh_series(square), low)
    # Exponents reach further in float64, so the cubic term needs a pair too.
    cube = s * square
    cube_low = multiply_add(s, product_less(s, s, square), product_less(s, square, cube))
    leading, rest = constant_pair(coefficients.TWO_THIRDS, x.dtype)
    series = leading, multiply_add(square, polynomial(square, coefficients.ATANH), rest)
    term = multiply_pairs((cube, cube_low), series)
    high, error = ordered_sum(high, term[0])
    return high, low + (error + term[1])
