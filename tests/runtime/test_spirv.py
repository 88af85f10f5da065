"""SPIR-V from another compiler: here, LLVM's own back end."""

import random

import numpy as np
import pytest
from llvmlite import binding

import polyarch as poly
from polyarch.ir.llvm import Machine
from polyarch.runtime.spirv import SpirvModule
from polyarch.targets.options import parse_options
from polyarch.targets.table import SPIRV

IR = """
target triple = "spirv64v1.2-unknown-unknown"
declare spir_func i64 @_Z13get_global_idj(i32)
declare spir_func i32 @_Z20__spirv_SpecConstantii(i32, i32)
define spir_kernel void @scale(ptr addrspace(1) %x, float %factor, ptr addrspace(3) %spare) {
  %i = call spir_func i64 @_Z13get_global_idj(i32 0)
  %term = call spir_func i32 @_Z20__spirv_SpecConstantii(i32 7, i32 100)
  %place = getelementptr float, ptr addrspace(1) %x, i64 %i
  %old = load float, ptr addrspace(1) %place
  store volatile float %old, ptr addrspace(3) %spare
  %product = fmul float %old, %factor
  %real = sitofp i32 %term to float
  %sum = fadd float %product, %real
  store float %sum, ptr addrspace(1) %place
  ret void
}
"""


@pytest.fixture(scope="module")
def code():
    return Machine("spirv64v1.2-unknown-unknown", optimization=0).object_code(binding.parse_assembly(IR))


def test_parameters_are_read_from_the_module(code, tmp_path):
    (tmp_path / "k.spv").write_bytes(code)
    found = [
        (each.name, each.space, each.dtype) for each in poly.Program.from_file(tmp_path / "k.spv")["scale"].parameters
    ]
    assert found == [("x", "global", "float32"), ("factor", None, "float32"), ("spare", "local", "float32")]


def test_a_constant_is_written_as_for_any_other_program(code):
    def patched(text):
        return SpirvModule(code, "k").image(parse_options(SPIRV, [f"-constant=7={text}"])).code

    assert patched("true") == patched("0x1") == patched("1") != patched("false")
    for text in ("1.5", "[1]", str(1 << 32)):
        with pytest.raises(poly.OptionError, match="cannot hold"):
            patched(text)


def test_it_runs_with_its_constants_on_opencl(code):
    for device in poly.devices("opencl:*") or pytest.skip("there is no OpenCL device"):
        program, x = poly.Program.from_spirv(code), np.ones(6, np.float32)
        program["scale"](x, 2.0, poly.LocalMemory(4), global_size=2, global_offset=1, device=device)
        program.build([device], constants={"7": -5})["scale"](x, 1.0, poly.LocalMemory(4), global_size=2, device=device)
        assert x.tolist() == [-4, 97, 102, 1, 1, 1]
        with pytest.raises(poly.LaunchError, match="local_size that divides"):
            program["scale"](x, 1.0, poly.LocalMemory(4), global_size=5, local_size=2, device=device)
        with pytest.raises(poly.OptionError, match="no specialisation constant '8'"):
            program.build([device], constants={"8": 1})
        with pytest.raises(poly.OptionError, match="'-DX' would have no effect"):
            program.build([device], "-DX")


def test_a_device_that_takes_no_spirv_says_so(code):
    with pytest.raises(poly.DeviceError, match="use an OpenCL or Level Zero device"):
        poly.Program.from_spirv(code).build(["native_cpu:0"])


def test_damage_is_read_or_refused(code):
    rng, refused = random.Random(1), 0
    for _ in range(2000):
        damaged = bytearray(code[: rng.choice([len(code), rng.randrange(1, len(code))])])
        damaged[rng.randrange(len(damaged))] ^= 1 << rng.randrange(8)
        try:
            poly.Program.from_spirv(damaged)
        except poly.FormatError:
            refused += 1
    assert refused > 500
