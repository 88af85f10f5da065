"""aarch64 objects, run under qemu-user."""

import numpy as np
import pytest
from workloads.cases import CASES, SMALL, SOURCE

import polyarch as poly


@pytest.fixture(scope="module")
def workloads():
    return poly.Program.from_file(SOURCE)


@pytest.mark.parametrize("name", CASES)
def test_a_workload_gives_the_right_answer(qemu, workloads, name):
    case = CASES[name](np.random.default_rng(0), *SMALL[name])
    workloads[name](*case.args, global_size=case.global_size, local_size=case.local_size, device=qemu)
    assert case.error(case.args[case.output]) <= case.tolerance


@pytest.mark.parametrize("group", [32, 128])
def test_trees_give_the_right_answer_as_one_gang(qemu, group):
    program = poly.Program.from_file(SOURCE).build([qemu], f"-group-size={group}")
    x = np.random.default_rng(0).integers(-99, 99, (3, group), np.int32)
    sums, scans = np.zeros(3, np.float32), np.zeros_like(x)
    for name, arguments in {"reduce_tree": (x.astype(np.float32), sums), "scan_group": (x, scans)}.items():
        assert program[name].launcher(qemu, False, arguments).special.signature.exact_group == (group, 1, 1)
        program[name](*arguments, global_size=x.size, local_size=group, device=qemu)
    assert (sums == x.sum(1)).all()
    assert (scans == x.cumsum(1)).all()


def test_a_python_kernel_reports_a_bad_index(qemu):
    @poly.kernel
    def shift(x: poly.Array[poly.float64], y: poly.Array[poly.float64]):
        i = poly.global_id(0)
        y[i] = x[i + 1] % 4

    x, y = np.arange(-20.0, 20.0), np.zeros(40)
    shift(x, y, global_size=39, device=qemu)
    assert (y[:39] == x[1:] % 4).all()
    with pytest.raises(poly.KernelError, match="40"):
        shift(x, y, global_size=40, device=qemu)
