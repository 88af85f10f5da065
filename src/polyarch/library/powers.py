"""Powers and roots, as the exponential of a logarithm that is carried in a pair. No branches."""

from math import inf, nan

from polyarch.library.exponentials import exp, exp_of_pair
from polyarch.library.floats import copysign, is_ordinary
from polyarch.library.formats import FORMATS, Pair, limit, multiply_pairs, ordered_sum, pair_of
from polyarch.library.intrinsics import Integer, Real, llvm, multiply_add, where
from polyarch.library.logarithms import log, log_as_pair
from polyarch.library.overloads import elementwise


def raise_magnitude(x: Real, y: Pair) -> Real:
    """|x| to a finite power that is not zero."""
    magnitude = abs(x)
    result = exp_of_pair(multiply_pairs(log_as_pair(magnitude), y))
    extreme = where((magnitude == 0) == (y[0] + y[1] < 0), x.dtype(inf), 0)
    return where(is_ordinary(x), result, where(x != x, x, extreme))


def finite_exponent(y: Real) -> Pair:
    """Past this bound every base but 1 gives zero or infinity."""
    bound = 2.0 ** (FORMATS[y.dtype].fraction + 16)
    return pair_of(limit(y, -bound, bound))


@elementwise("F, F")
def pow_(x: Real, y: Real) -> Real:
    result = raise_magnitude(x, finite_exponent(y))
    is_whole = llvm("trunc", y) == y
    result = where(is_whole & (llvm("trunc", y / 2) != y / 2), copysign(result, x), result)
    result = where((y != y) | (~is_whole & (x < 0) & (x > -inf)), nan, result)
    return where((y == 0) | (x == 1), 1, result)


@elementwise("F, F")
def powr(x: Real, y: Real) -> Real:
    result = where(y == 0, where(is_ordinary(x), x.dtype(1), nan), raise_magnitude(x, finite_exponent(y)))
    return where((x < 0) | (y != y) | ((x == 1) & (abs(y) == inf)), nan, result)


def integer_as_pair(n: Integer, like: Real) -> Pair:
    low = abs(n) & 255
    low = where(n < 0, -low, low)
    return ordered_sum(like.dtype(n - low), like.dtype(low))


@elementwise("F, int32")
def pown(x: Real, n: Integer) -> Real:
    result = raise_magnitude(x, integer_as_pair(n, x))
    return where(n == 0, 1, where(n & 1, copysign(result, x), result))


@elementwise("F, int32")
def rootn(x: Real, n: Integer) -> Real:
    inverse = 1 / x.dtype(n)
    high, low = multiply_pairs(pair_of(inverse), integer_as_pair(n, x))
    result = raise_magnitude(x, (inverse, ((1 - high) - low) * inverse))
    return where(n & 1, copysign(result, x), where((x < 0) | (n == 0), nan, result))


@elementwise("F")
def cbrt(x: Real) -> Real:
    guess = exp(log(abs(x)) * (1 / 3))
    root = multiply_add(abs(x) / (guess * guess) - guess, 1 / 3, guess)  # one step of Newton's method
    return where(is_ordinary(x), copysign(root, x), x)


@elementwise("F")
def half_power(x: Real) -> Real:
    """`x ** 0.5`, which differs from the square root at -0.0 and -inf."""
    return where(x == -inf, inf, abs(llvm("sqrt", x)))
