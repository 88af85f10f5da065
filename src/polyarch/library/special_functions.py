"""The error and gamma functions."""

from math import inf, nan, pi

from polyarch.library import coefficients
from polyarch.library.exponentials import exp, exp_of_pair
from polyarch.library.floats import copysign
from polyarch.library.formats import (
    FORMATS,
    Pair,
    add_pairs,
    bits_of,
    constant_pair,
    limit,
    multiply_pairs,
    pair_of,
    polynomial,
    product_less,
)
from polyarch.library.intrinsics import Pointer, Real, llvm, multiply_add, where
from polyarch.library.logarithms import log, log_as_pair
from polyarch.library.overloads import elementwise
from polyarch.library.trigonometry import sinpi

STIRLING_START = 8


def erf_near_zero(x: Real) -> Real:
    return multiply_add(x, polynomial(x * x, coefficients.ERF), x)


def scaled_erfc(x: Real) -> Real:
    """exp(x**2) * erfc(x). Times 1 + 2 x it is nearly flat, and smooth in (x - 3) / (x + 3)."""
    return polynomial((x - 3) / (x + 3), coefficients.ERFC) / multiply_add(x, 2, 1)


def erfc_of_positive(x: Real) -> Real:
    x = limit(x, 0, 28)
    square = x * x
    return scaled_erfc(x) * exp_of_pair((-square, -product_less(x, x, square)))


@elementwise("F")
def erf(x: Real) -> Real:
    # The tail is small beside 1, so the rounding of its exponent does not show.
    large = limit(abs(x), 0, 6)
    return where(large < 1, erf_near_zero(x), copysign(multiply_add(scaled_erfc(large), -exp(-(large * large)), 1), x))


@elementwise("F")
def erfc(x: Real) -> Real:
    tail = erfc_of_positive(abs(x))
    return where(abs(x) < 0.5, 1 - erf_near_zero(x), where(x < 0, 2 - tail, tail))


def negated(x: Pair) -> Pair:
    return -x[0], -x[1]


def log_of_factorial(x: Real) -> Pair:
    """log(gamma(x + 1)) for x of at least 0: Stirling's series, after a recurrence that brings x into its range."""
    steps, product = x.dtype(0), x.dtype(1)
    while x + steps < STIRLING_START:
        steps += 1
        product *= x + steps
    z = add_pairs(pair_of(x), pair_of(steps))
    inverse = 1 / z[0]
    high, low = log_as_pair(z[0])
    total = multiply_pairs(add_pairs(z, pair_of(0.5)), (high, multiply_add(z[1], inverse, low)))
    total = add_pairs(total, negated(z))
    total = add_pairs(total, constant_pair(coefficients.LOG_ROOT_TWO_PI, x.dtype))
    total = add_pairs(total, pair_of(inverse * polynomial(inverse * inverse, coefficients.STIRLING)))
    return add_pairs(total, negated(log_as_pair(product)))


def log_of_gamma(x: Real) -> Pair:
    """Away from the poles. For negative x, |gamma(x)| is pi / |sinpi(x) * gamma(1 - x)|."""
    factorial = log_of_factorial(abs(x))
    is_reflected = x < -(2.0**-64)  # nearer to zero it is 1 / |x|, and the sine could lose bits
    divisor = log_as_pair(where(is_reflected, abs(sinpi(x)) / pi, abs(x)))
    high, low = (where(is_reflected, -part, part) for part in factorial)
    return add_pairs((high, low), negated(divisor))


def is_pole(x: Real) -> Real:
    return (x <= 0) & (llvm("floor", x) == x)


def sign_of_gamma(x: Real) -> Real:
    return where(bits_of(x) < 0, copysign(1, sinpi(x)), 1)


@elementwise("F")
def tgamma(x: Real) -> Real:
    result = sign_of_gamma(x) * where(abs(x) > 256, where(x > 0, x.dtype(inf), 0), exp_of_pair(log_of_gamma(x)))
    return where(x == 0, 1 / x, where(is_pole(x) | (x != x), nan, result))


@elementwise("F")
def lgamma(x: Real) -> Real:
    high, low = log_of_gamma(x)
    result = where(x > 2.0 ** (FORMATS[x.dtype].fraction + 2), x * (log(x) - 1), high + low)
    return where(is_pole(x), inf, where((x == 1) | (x == 2), 0, where(x != x, x, result)))


@elementwise("F, int32*")
def lgamma_r(x: Real, sign: Pointer) -> Real:
    sign[0] = where(is_pole(x) | (x != x), 0, sign_of_gamma(x))
    return lgamma(x)
