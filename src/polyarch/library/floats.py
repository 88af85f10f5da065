"""Float functions that are one instruction or a few: rounding, signs, exponents and OpenCL's common functions."""

from math import inf, pi

from polyarch.frontends.python.scalars import INT32
from polyarch.library.formats import FLOATS, FORMATS, SIGNED, bits_of, decompose, limit, power_of_two, scale, upper_half
from polyarch.library.intrinsics import Integer, Pointer, Real, bit_cast, llvm, multiply_add, where
from polyarch.library.overloads import builtin, elementwise


@elementwise("F", name="(fabs|sqrt|floor|ceil|trunc|rint|round)")
def instruction(name: str, x: Real) -> Real:
    return llvm(name, x)


@elementwise("F")
def rsqrt(x: Real) -> Real:
    return 1 / llvm("sqrt", x)


@elementwise("F, F")
def copysign(x: Real, y: Real) -> Real:
    return llvm("copysign", x, y)


@elementwise("H, H, H")
def fma(x: Real, y: Real, z: Real) -> Real:
    return llvm("fma", x, y, z)


@elementwise("H, H, H")
def mad(x: Real, y: Real, z: Real) -> Real:
    return multiply_add(x, y, z)


@elementwise("F, F")
def fmin(x: Real, y: Real) -> Real:
    return llvm("minnum", x, y)


@elementwise("F, F")
def fmax(x: Real, y: Real) -> Real:
    return llvm("maxnum", x, y)


@elementwise("F, F")
def minimum(x: Real, y: Real) -> Real:
    """NumPy's, which keeps a NaN."""
    return where((x < y) | (x != x), x, y)


@elementwise("F, F")
def maximum(x: Real, y: Real) -> Real:
    return where((x > y) | (x != x), x, y)


@elementwise("F, F")
def minmag(x: Real, y: Real) -> Real:
    return where(abs(x) < abs(y), x, where(abs(y) < abs(x), y, fmin(x, y)))


@elementwise("F, F")
def maxmag(x: Real, y: Real) -> Real:
    return where(abs(x) > abs(y), x, where(abs(y) > abs(x), y, fmax(x, y)))


@elementwise("F, F")
def fdim(x: Real, y: Real) -> Real:
    return where(x <= y, 0, x - y)


@elementwise("F, F, F")
def clamp(x: Real, low: Real, high: Real) -> Real:
    return fmin(fmax(x, low), high)


@elementwise("F")
def degrees(x: Real) -> Real:
    return x * (180 / pi)


@elementwise("F")
def radians(x: Real) -> Real:
    return x * (pi / 180)


@elementwise("F, F, F")
def mix(x: Real, y: Real, share: Real) -> Real:
    return multiply_add(y - x, share, x)


@elementwise("F, F")
def step(edge: Real, x: Real) -> Real:
    return where(x < edge, 0, x.dtype(1))


@elementwise("F, F, F")
def smoothstep(low: Real, high: Real, x: Real) -> Real:
    share = clamp((x - low) / (high - low), 0, 1)
    return share * share * multiply_add(share, -2, 3)


@elementwise("F")
def sign(x: Real) -> Real:
    return where(x != x, 0, where(x == 0, x, copysign(1, x)))


@elementwise("U")
def nan(code: Integer) -> Real:
    dtype = FLOATS[code.dtype.bits]
    return bit_cast(bits_of(dtype(inf - inf)) & FORMATS[dtype].integer.max | FORMATS[dtype].integer(code >> 1), dtype)


def is_ordinary(x: Real) -> Integer:
    """Neither zero, infinite nor NaN."""
    return (abs(x) > 0) & (abs(x) < inf)


@elementwise("F, int32*")
def frexp(x: Real, exponent: Pointer) -> Real:
    significand, power = decompose(abs(x), 0.5)
    exponent[0] = where(is_ordinary(x), power, 0)
    return where(is_ordinary(x), copysign(significand, x), x)


@elementwise("F, int32")
def ldexp(x: Real, exponent: Integer) -> Real:
    reach = 2 * FORMATS[x.dtype].bias
    significand, power = decompose(abs(x), 1.0)
    power = limit(power + limit(exponent, -2 * reach, 2 * reach), -reach, reach)
    return where(is_ordinary(x), copysign(scale(significand, power), x), x)


@builtin("F, int32")
def scale_near_one(x: Real, exponent: Integer) -> Real:
    """This is `scale`, as a symbol that a back end may replace."""
    whole = SIGNED[x.dtype.bits](exponent)
    half = whole >> 1
    return x * power_of_two(half, x.dtype) * power_of_two(whole - half, x.dtype)


@builtin("F, F, F")
def unrounded_multiply_add(x: Real, y: Real, z: Real) -> Real:
    """This is `product_less`, as a symbol that a back end may replace with a fused multiply-add."""
    x_high, y_high = upper_half(x), upper_half(y)
    return multiply_add(x - x_high, y, multiply_add(x_high, y - y_high, multiply_add(x_high, y_high, z)))


@elementwise("F")
def ilogb(x: Real) -> Integer:
    return where(is_ordinary(x), INT32(decompose(abs(x), 1.0)[1]), where(x == 0, INT32.min, INT32.max))


@elementwise("F")
def logb(x: Real) -> Real:
    return where(is_ordinary(x), x.dtype(ilogb(x)), where(x == 0, -inf, abs(x)))


@elementwise("F, F*")
def modf(x: Real, whole: Pointer) -> Real:
    whole[0] = truncated = llvm("trunc", x)
    return copysign(where(abs(x) == inf, 0, x - truncated), x)


@elementwise("H, H*")
def fract(x: Real, whole: Pointer) -> Real:
    whole[0] = floor = llvm("floor", x)
    below_one = 1 - 2.0 ** -(FORMATS[x.dtype].fraction + 1)
    return where(is_ordinary(x), fmin(x - floor, below_one), where(x != x, x, copysign(0, x)))


@elementwise("H, H")
def nextafter(x: Real, toward: Real) -> Real:
    layout = FORMATS[x.dtype]
    neighbour = bit_cast(where((x < toward) == (x > 0), bits_of(x) + 1, bits_of(x) - 1), x.dtype)
    neighbour = where(x == 0, copysign(layout.smallest * 2.0**-layout.fraction, toward), neighbour)
    return where((x != x) | (toward != toward), x + toward, where(x == toward, toward, neighbour))


@elementwise("F, F")
def hypot(x: Real, y: Real) -> Real:
    largest = fmax(abs(x), abs(y))
    factor = safe_factor(largest)
    length = llvm("sqrt", multiply_add(x * factor, x * factor, (y * factor) * (y * factor))) * safe_factor(largest, -1)
    return where((abs(x) == inf) | (abs(y) == inf), inf, length)


def safe_factor(magnitude: Real, power: int = 1) -> Real:
    """A power of two that brings `magnitude` to where its square neither overflows nor loses bits; or its inverse."""
    bias = FORMATS[magnitude.dtype].bias
    bound, factor = 2.0 ** (bias // 3), 2.0 ** (bias * 3 // 4 * power)
    return where(magnitude > bound, 1 / factor, where(magnitude < 1 / bound, factor, magnitude.dtype(1)))
