"""The twelve workloads, at small sizes, from one fat binary."""

import numpy as np
import pytest
from compare import report
from workloads.cases import CASES, SMALL, SOURCE

import polyarch as poly
from polyarch.cli.main import main
from polyarch.runtime.adapters.native_cpu import CpuDevice
from polyarch.targets.table import cpu_levels

# These leave part of a group at the edge.
RAGGED = {
    "saxpy": (5003,),
    "black_scholes": (3001,),
    "nbody": (300,),
    "matmul_naive": (50,),
    "convolve": (75, 37),
    "spmv": (1001,),
}
HOST = poly.device("native_cpu:0").target
LOWER_LEVELS = [CpuDevice(level.level, level) for level in cpu_levels() if level.level < HOST.level]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("workloads") / "workloads.fat"
    targets = {"native_cpu", "sm_90", *(each.target.name for each in poly.devices())}
    assert main(["build", str(SOURCE), "-t", ",".join(targets), "-o", str(path)]) == 0
    return poly.load(path)


@pytest.mark.parametrize("processor", poly.devices() + LOWER_LEVELS, ids=lambda each: each.target.name)
@pytest.mark.parametrize("name", CASES)
def test_a_workload_gives_the_right_answer(program, name, processor):
    case = CASES[name](np.random.default_rng(0), *(SMALL | RAGGED)[name])
    program[name](*case.args, global_size=case.global_size, local_size=case.local_size, device=processor)
    assert program.builds[processor].image.target == processor.target
    assert case.error(case.args[case.output]) <= case.tolerance


@pytest.mark.parametrize("processor", [poly.device("native_cpu:0"), *LOWER_LEVELS], ids=lambda each: each.target.name)
@pytest.mark.parametrize("name", ["matmul_tiled", "reduce_tree", "scan_group", "histogram", "transpose"])
def test_an_entry_for_the_group_size_gives_the_same_bits(program, name, processor, monkeypatch):
    monkeypatch.setenv("POLYARCH_SPECIALIZE", "always")
    outputs = []
    for each in program, poly.Program.from_file(SOURCE):
        case = CASES[name](np.random.default_rng(0), *SMALL[name])
        each[name](*case.args, global_size=case.global_size, local_size=case.local_size, device=processor)
        outputs.append(case.args[case.output].tobytes())
    assert outputs[0] == outputs[1]


def test_the_comparison_is_with_the_better_peer_that_is_right():
    results = {"Polyarch": {"a": 1.0, "b": 1.0}, "One": {"a": 2.0, "b": None}, "Other": {"a": 3.0, "b": 8.0}}
    lines = report(results, ["a", "b"])
    assert [line.split()[-1] for line in lines[1:3]] == ["2.00x", "8.00x"]
    assert "WRONG" in lines[2]
    assert lines[-1].endswith("geometric mean of 2: 4.00x")
