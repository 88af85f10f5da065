"""Run kernels of darktable, silx and CLBlast, and compare every array with what Intel's CPU runtime gives."""

import copy
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from compatibility.code_bases import CODE_BASES, ROOT
from numpy import float32 as f32
from numpy import int32 as i32

import polyarch as poly

WIDTH, HEIGHT = 48, 32
SIZE, PLANE = (i32(WIDTH), i32(HEIGHT)), (WIDTH, HEIGHT)
# The precision of Intel's `native_` functions differs from CPU to CPU, so its answer comes from the full ones.
FULL_PRECISION = " ".join(f"-Dnative_{name}={name}" for name in ("cos", "exp", "log", "powr", "rsqrt", "sin", "sqrt"))
rng = np.random.default_rng(0)


class Case(NamedTuple):
    file: str
    arguments: list
    global_size: tuple
    local_size: tuple | None = None
    options: str = ""


def random(*shape):
    return rng.random(shape, f32)


def image(*channels):
    return poly.Image(random(HEIGHT, WIDTH, *channels))


def floats(*values):
    return list(map(f32, values))


def ints(*values):
    return list(map(i32, values))


def vector(*values, dtype=f32):
    """By value, which a tuple stands for here."""
    return (np.array(values, dtype),)


def filtering(file, *arguments, channels=(4,), **launch):
    return Case(f"darktable:{file}", [image(*channels), image(4), *SIZE, *arguments], PLANE, **launch)


CASES = {
    "colorcorrection": filtering("basic", *floats(1.2, 0.1, 2, -0.2, 3)),
    "colorzones": filtering("basic", i32(2), *(poly.Image(random(256, 256)) for _ in range(3))),
    "clip_rotate_bilinear": filtering(
        "basic", *SIZE, vector(0, 0, dtype=i32), vector(0, 0), *floats(1, 1), i32(0), vector(24, 16), vector(0, 0),
        vector(0.8, -0.6, 0.6, 0.8), vector(0, 0, 0, 0), vector(0, 0), vector(0, 0, 0, 0), vector(0, 0),
    ),
    "splittoning": filtering("extended", *floats(0.1, 0.5, 0.1, 0.6, 0.7, 0.4)),
    "vignette": filtering(
        "extended", vector(0.04, 0.06), vector(1, 1), vector(2, 0.5), *floats(0.3, 0.5, -0.4, 0.2, 0.01), i32(1)
    ),
    "sharpen_hblur": Case(
        "darktable:sharpen",
        [image(4), image(4), random(7), i32(3), *SIZE, i32(16), poly.LocalMemory(4 * 22)], PLANE, (16, 1),
    ),
    "eaw_decompose": Case(
        "darktable:atrous", [image(4), image(4), image(4), *SIZE, i32(1), f32(2), random(25)], PLANE
    ),
    "gaussian_column_4c": Case(
        "darktable:gaussian",
        [random(HEIGHT, WIDTH, 4), random(HEIGHT, WIDTH, 4), *map(np.uint32, PLANE),
         *floats(0.2, 0.1, 0.2, 0.1, -0.5, 0.1, 0.5, 0.5), vector(1, 1, 1, 1), vector(0, 0, 0, 0)],
        (WIDTH,),
    ),
    "convol_2D_XY": Case(
        "silx:convolution",
        [random(HEIGHT, WIDTH), random(HEIGHT, WIDTH), random(5, 5), *ints(5, 5), *SIZE, i32(1)], PLANE,
    ),
    "convol_2D_XY_tex": Case(
        "silx:convolution_textures",
        [image(), random(HEIGHT, WIDTH), poly.Image(random(5, 5)), *ints(5, 5), *SIZE, i32(1)],
        PLANE,
    ),
    "medfilt2d": Case(
        "silx:medfilt",
        [random(HEIGHT, WIDTH), random(HEIGHT, WIDTH), poly.LocalMemory(8 * 32), *ints(3, 3, HEIGHT, WIDTH)],
        (8, WIDTH), (8, 1),
    ),
    "bsort_all": Case("silx:bitonic", [random(1024), poly.LocalMemory(2048)], (128,), (64,)),
    "Xaxpy": Case(
        "clblast:xaxpy_32", [i32(999), f32(1.5), random(2000), *ints(1, 2), random(999), *ints(0, 1)], (256,), (64,)
    ),
    "Xdot": Case(
        "clblast:xdot_6464",
        [i32(999), rng.random(1998), *ints(0, 1), rng.random(1998), *ints(0, 1), rng.random(256), i32(1)],
        (64 * 128,), (64,),
    ),
    "Xgemm": Case(
        "clblast:xgemm_32",
        [*ints(64, 64, 32), *floats(1.5, 0.5), random(32, 64), random(32, 64), random(64, 64), *ints(0, 0)],
        (16, 16), (8, 8), "-DMWG=32 -DNWG=32 -DKWG=16 -DVWM=4 -DVWN=2 -DSA=1 -DSB=1 -DKWI=2",
    ),
    "XgemmDirectNN": Case(
        "clblast:xgemm_32",
        [*ints(21, 19, 27), *floats(1.5, 0.5), random(27, 21), *ints(0, 21), random(27, 19), *ints(0, 19),
         random(19, 21), *ints(0, 21, 0, 0, 0)],
        (24, 24), (8, 8),
    ),
}  # fmt: skip


@cache
def intel_queue():
    cl = pytest.importorskip("pyopencl")
    try:
        devices = [
            each for platform in cl.get_platforms() if "Intel" in platform.name for each in platform.get_devices()
        ]
    except cl.Error:  # the loader reports that there is no platform as an error
        devices = []
    if not (processors := [each for each in devices if each.type & cl.device_type.CPU]):
        pytest.skip("needs Intel's CPU runtime for OpenCL")
    context = cl.Context(processors[:1])
    return cl, context, cl.CommandQueue(context)


def run_on_intel(text, options, name, case, arguments):
    cl, context, queue = intel_queue()
    flags, passed = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, []
    for each in arguments:
        if isinstance(each, poly.Image):
            order = cl.channel_order.RGBA if each.array.ndim == 3 else cl.channel_order.R
            format = cl.ImageFormat(order, cl.channel_type.FLOAT)
            passed.append(cl.create_image(context, flags, format, each.array.shape[1::-1], hostbuf=each.array))
        elif isinstance(each, np.ndarray):
            passed.append(cl.Buffer(context, flags, hostbuf=each))
        else:
            passed.append(cl.LocalMemory(each.nbytes) if isinstance(each, poly.LocalMemory) else unwrapped(each))
    cl.Kernel(cl.Program(context, text).build(options), name)(queue, case.global_size, case.local_size, *passed)
    for each, memory in zip(arguments, passed, strict=True):
        if isinstance(each, poly.Image):
            cl.enqueue_copy(queue, each.array, memory, origin=(0, 0), region=memory.shape)
        elif isinstance(each, np.ndarray):
            cl.enqueue_copy(queue, each, memory)


def unwrapped(argument):
    return argument[0] if isinstance(argument, tuple) else argument


def arrays_in(arguments):
    return [getattr(each, "array", each) for each in arguments if isinstance(each, poly.Image | np.ndarray)]


@pytest.mark.filterwarnings("ignore:Non-empty compiler output")
@pytest.mark.parametrize("name", CASES)
def test_a_kernel_matches_intels_runtime(device, name):
    case = CASES[name]
    code_base, _, file = case.file.partition(":")
    if not (ROOT / code_base).is_dir():
        pytest.skip(f"needs {code_base}: run fetch.sh, and set POLYARCH_CODE_BASES")
    text, options = CODE_BASES[code_base]()[file]
    ours, theirs, options = copy.deepcopy(case.arguments), copy.deepcopy(case.arguments), f"{options} {case.options}"
    run_on_intel(text, f"{options} {FULL_PRECISION}", name, case, theirs)
    kernel = poly.Program.from_source(text).build([device], options)[name]
    kernel(*map(unwrapped, ours), global_size=case.global_size, local_size=case.local_size, device=device)
    assert not all(map(np.array_equal, arrays_in(theirs), arrays_in(case.arguments))), "the kernel did nothing"
    for actual, expected in zip(arrays_in(ours), arrays_in(theirs), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-5)
