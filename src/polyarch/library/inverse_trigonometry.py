"""Inverse sine, cosine and tangent."""

from math import pi

from polyarch.library import coefficients
from polyarch.library.floats import copysign
from polyarch.library.formats import bits_of, constant_pair, horner, polynomial
from polyarch.library.intrinsics import Real, llvm, multiply_add, symbol, where
from polyarch.library.overloads import elementwise


def quarter_turns_minus(count: int, angle: Real) -> Real:
    high, low = constant_pair(coefficients.HALF_PI, angle.dtype)
    return count * high - (angle - count * low)


def asin_of_reduced(x: Real) -> Real:
    """asin(|x|) up to 1/2, and past it the angle whose double is acos(|x|)."""
    is_large = abs(x) > 0.5
    square = where(is_large, multiply_add(abs(x), -0.5, 0.5), x * x)
    sine = where(is_large, llvm("sqrt", square), abs(x))
    return multiply_add(sine * square, polynomial(square, coefficients.ASIN), sine)


@elementwise("F")
def asin(x: Real) -> Real:
    angle = asin_of_reduced(x)
    return copysign(where(abs(x) > 0.5, quarter_turns_minus(1, 2 * angle), angle), x)


@elementwise("F")
def acos(x: Real) -> Real:
    angle = asin_of_reduced(x)
    middle = quarter_turns_minus(1, copysign(angle, x))
    return where(x > 0.5, 2 * angle, where(x < -0.5, quarter_turns_minus(2, 2 * angle), middle))


def angle_of(rise: Real, run: Real) -> Real:
    """In the first quadrant."""
    is_steep = rise > run
    slope = where(is_steep, run, rise) / where(is_steep, rise, run)
    square = slope * slope
    # The slope reaches 1, so no term is small enough to hide the rounding of two chains.
    angle = multiply_add(slope * square, horner(square, coefficients.ATAN[slope.dtype.bits]), slope)
    return where(is_steep, quarter_turns_minus(1, angle), angle)


@elementwise("F")
def atan(x: Real) -> Real:
    return copysign(angle_of(abs(x), 1), x)


@elementwise("F, F")
def atan2(y: Real, x: Real) -> Real:
    angle = angle_of(abs(y), abs(x))
    angle = where(abs(x) == abs(y), where(x == 0, 0, x.dtype(pi / 4)), angle)
    return copysign(where(bits_of(x) < 0, quarter_turns_minus(2, angle), angle), y)


@elementwise("F", name="(asin|acos|atan)pi")
def in_half_turns(name: str, x: Real) -> Real:
    return symbol(name, x) / pi


@elementwise("F, F")
def atan2pi(y: Real, x: Real) -> Real:
    return atan2(y, x) / pi
