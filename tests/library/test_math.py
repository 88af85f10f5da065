import math

import numpy as np
import pytest
from library.accuracy import CASES, any_size, worst_error
from library.calling import assert_identical, evaluate, grid, special_floats

from polyarch.runtime.adapters.native_cpu import CpuDevice
from polyarch.targets.table import TARGETS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@each_float
@pytest.mark.parametrize("name", CASES)
def test_errors_are_within_opencls_limits(device, name, dtype):
    error, arguments = worst_error(device, name, dtype, 150)
    assert error <= CASES[name].limit, arguments


@each_float
@pytest.mark.parametrize("name", ["exp10", "log10", "log1p", "pow", "pown", "rootn"])
def test_functions_that_work_in_pairs_lose_nothing_without_a_fused_multiply_add(name, dtype):
    error, arguments = worst_error(CpuDevice(2, TARGETS["x86-64-v2"]), name, dtype, 150)
    assert error <= (2.5 if (name, dtype) == ("pow", np.float32) else 1), arguments


def test_sine_and_cosine_keep_their_precision_beside_every_nearby_zero(device):
    x = (np.arange(1, 20000) * (np.pi / 2)).astype(np.float32)
    exact = np.array([np.sin(x.astype(float)), np.cos(x.astype(float))])
    error = evaluate(device, ["sin(x)", "cos(x)"], x.dtype, x) - exact
    assert np.max(abs(error) / np.spacing(abs(exact).astype(x.dtype))) <= 4


def check_special_values(device, references, *arguments):
    dtype = arguments[0].dtype
    for (text, reference), actual in zip(
        references.items(), evaluate(device, references, dtype, *arguments), strict=True
    ):
        expected = reference(*(each.astype(float) for each in arguments)).astype(dtype)
        extreme = ~np.isfinite(expected) | (expected == 0)
        assert_identical(actual[extreme], expected[extreme], text)
        np.testing.assert_allclose(actual, expected, rtol=2e-6, atol=np.finfo(dtype).smallest_subnormal, err_msg=text)


@each_float
def test_special_values_follow_c(device, dtype):
    names = [
        "exp",
        "exp2",
        "expm1",
        "log",
        "log2",
        "log10",
        "log1p",
        "cbrt",
        "sin",
        "cos",
        "tan",
        "sinh",
        "cosh",
        "tanh",
    ]
    references = {f"{name}(x)": getattr(np, name) for name in names}
    references |= {f"a{name}(x)": getattr(np, f"arc{name}") for name in names[8:]}
    references |= {f"{name}(x)": np.vectorize(getattr(math, name)) for name in ("erf", "erfc")}
    references |= {"sincos(x, &part)": np.sin, "sincos(x, &part), part": np.cos, "exp10(x)": lambda x: 10**x}
    values = special_floats(dtype)
    check_special_values(device, references, values)
    pairs = {"pow(x, y)": np.power, "atan2(x, y)": np.arctan2, "hypot(x, y)": np.hypot}
    check_special_values(device, pairs, *grid(values, values))


@each_float
def test_integer_powers_and_roots_of_special_values(device, dtype):
    x, n = grid(special_floats(dtype), np.arange(-3, 4, dtype=np.int32))

    def root(x, n):
        magnitude = abs(x) ** (1 / n)
        return np.where(n % 2, np.copysign(magnitude, x), np.where((x < 0) | (n == 0), np.nan, magnitude))

    check_special_values(device, {"pown(x, y)": np.power, "rootn(x, y)": root}, x, n)


@each_float
def test_half_turn_functions_are_exact_at_zeros_and_poles(device, dtype):
    x = np.array([0, -0.0, 1, -1, 2, 0.5, 1.5, -0.5, 2.0**60, np.inf], dtype)
    sine, cosine, tangent = evaluate(device, ["sinpi(x)", "cospi(x)", "tanpi(x)"], dtype, x)
    assert_identical(sine, np.array([0, -0.0, 0, -0.0, 0, 1, -1, -1, 0, np.nan]))
    assert_identical(cosine, np.array([1, 1, -1, -1, 1, 0, 0, 0, 1, np.nan]))
    assert_identical(tangent, np.array([0, -0.0, -0.0, 0, 0, np.inf, -np.inf, -np.inf, 0, np.nan]))


@each_float
def test_gamma_functions_at_poles_and_between_them(device, dtype):
    x = np.array([0, -0.0, -3, -np.inf, np.inf, np.nan, 1, 2, 6, -0.5, -1.5, -300.5, 1e20], dtype)
    gamma, logarithm, sign = evaluate(device, ["tgamma(x)", "lgamma(x)", "lgamma_r(x, &n), n"], dtype, x)
    assert_identical(gamma[:9], np.array([np.inf, -np.inf, np.nan, np.nan, np.inf, np.nan, 1, 1, 120]))
    assert_identical(logarithm[:6], np.array([np.inf] * 5 + [np.nan]))
    np.testing.assert_allclose(logarithm[6:], list(map(math.lgamma, x[6:])), rtol=32 * np.finfo(dtype).eps)
    assert sign[6:].tolist() == [1, 1, 1, -1, 1, -1, 1]


@each_float
def test_powers_that_are_floats_come_out_exact(device, dtype):
    base, exponent = grid(np.arange(2, 11, dtype=dtype), np.arange(8, dtype=dtype))
    powers, digits = evaluate(device, ["pow(x, y)", "log10(exp10(y))"], dtype, base, exponent)
    assert powers.tolist() == [int(b) ** int(e) for b, e in zip(base, exponent, strict=True)]
    assert digits.tolist() == exponent.tolist()


def ieee_remainder(x, y):
    return math.remainder(x, y) if math.isfinite(x) and y != 0 else math.nan


@each_float
def test_exact_functions_match_numpy_bit_for_bit(device, dtype):
    rng, special = np.random.default_rng(0), special_floats(dtype)
    x, y = (
        np.concatenate([axis, *any_size(rng, dtype, 2000), (rng.integers(-999, 999, 2000) * scale).astype(dtype)])
        for axis, scale in zip(grid(special, special), (0.7, 0.05), strict=True)
    )
    n = np.arange(len(x)) % 601 - 300
    expected = {
        **{f"{name}(x)": getattr(np, name)(x) for name in ("fabs", "floor", "ceil", "trunc", "rint")},
        **{f"{name}(x, y)": getattr(np, name)(x, y) for name in ("fmod", "copysign", "nextafter")},
        "remainder(x, y)": np.vectorize(ieee_remainder)(x, y).astype(dtype),
        "ldexp(x, (int)(i % 601) - 300)": np.ldexp(x, n),
        "frexp(x, &n)": np.frexp(x)[0],
        "frexp(x, &n), n": np.frexp(x)[1],
        "modf(x, &part)": np.modf(x)[0],
        "modf(x, &part), part": np.modf(x)[1],
        "logb(x)": np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log(abs(x))),
        "fdim(x, y)": np.where(x <= y, 0, x - y),
    }
    for text, actual in zip(expected, evaluate(device, expected, dtype, x, y), strict=True):
        assert_identical(actual, expected[text], text)


def test_small_functions_give_their_defined_values(device):
    cases = {
        "round(x)": 3, "fract(-x, &part)": 0.5, "fract(-1e-20f, &part)": 1 - 2**-24, "ilogb(x)": 1,
        "remquo(-9.0f, x, &n)": 1, "remquo(-9.0f, x, &n), n": -4, "fma(x, x, 1.0f)": 7.25, "mad(x, x, 1.0f)": 7.25,
        "fmin(x, NAN)": 2.5, "fmax(x, 3.0f)": 3, "minmag(-x, 3.0f)": -2.5, "maxmag(-x, 1.0f)": -2.5,
        "clamp(x, 0.0f, 1.0f)": 1, "mix(1.0f, 3.0f, x)": 6, "step(3.0f, x)": 0, "smoothstep(0.0f, 5.0f, x)": 0.5,
        "sign(-x)": -1, "isnan(nan(7u))": 1, "degrees(x)": math.degrees(2.5), "radians(x)": math.radians(2.5),
        "native_exp(x)": math.exp(2.5), "half_powr(x, 2.0f)": 6.25, "native_recip(x)": 0.4, "half_divide(5.0f, x)": 2,
    }  # fmt: skip
    actual = evaluate(device, cases, np.float32, np.float32([2.5]))[:, 0]
    assert dict(zip(cases, actual, strict=True)) == pytest.approx(cases, rel=3e-7)
    assert actual[2] < 1
