"""The pytest plugin, as a user's project sees it."""

import os
import re
import subprocess
import sys
import textwrap
import tomllib

CPU, PART = "native_cpu:0", "native_cpu:0.0/1"


def outcomes(folder, text, *flags):
    """Each test's outcome, by its id, and the output."""
    (folder / "test_user.py").write_text(textwrap.dedent(text))
    environment = {name: value for name, value in os.environ.items() if name != "POLYARCH_TEST_DEVICES"}
    environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "pytest", "-p", "polyarch.testing.plugin", "-v", "-ra", "--strict-markers", *flags]
    output = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout
    return dict(re.findall(r"^test_user\.py::test_(\S+) ([A-Z]+)", output, re.MULTILINE)), output


def test_pytest_does_not_rewrite_the_compiler(tmp_path):
    (tmp_path / "conftest.py").write_text("import pytest; pytest.register_assert_rewrite('polyarch.ir')")
    text = """
        def test_import():
            import polyarch.ir.model

            assert type(polyarch.ir.model.__loader__).__name__ == "SourceFileLoader"
    """
    assert outcomes(tmp_path, text)[0] == {"import": "PASSED"}


def test_a_project_that_does_not_use_it_loads_nothing_and_keeps_its_own_devices(tmp_path):
    text = """
        import sys, pytest

        def pytest_generate_tests(metafunc):
            if metafunc.function.__name__ == "test_generated":
                metafunc.parametrize("device", ["tpu"])

        def test_generated(device):
            assert device == "tpu"

        @pytest.mark.parametrize("device", ["mps"])
        def test_parameter(device):
            assert device == "mps"

        class TestOwnFixture:
            @pytest.fixture
            def device(self):
                return "phone"

            def test_fixture(self, device):
                assert device == "phone"

        def test_modules():
            loaded = {name for name in sys.modules if name.startswith(("polyarch.", "numpy", "lit."))}
            assert loaded == {"polyarch.version", "polyarch.testing", "polyarch.testing.plugin"}
    """
    results, output = outcomes(tmp_path, text)
    assert results == dict.fromkeys(("generated[tpu]", "parameter[mps]", "modules"), "PASSED")
    assert " 4 passed" in output


def test_the_fixtures_and_marks(tmp_path):
    text = """
        import numpy as np, pytest, polyarch as poly

        @poly.kernel
        def double(x: poly.Array[poly.int32]):
            x[poly.global_id(0)] *= 2

        @pytest.fixture(scope="module")
        def queue(device):
            return poly.Queue(device)

        def test_each(device, queue, polyarch_devices):
            assert queue.device is device and device in polyarch_devices

        def test_compared(compare_devices):
            assert list(compare_devices(double, np.int32([4]), global_size=1)[0]) == [8]

        @pytest.mark.device_requires("fp64", "sg-16 || cuda")
        def test_able(device): pass

        @pytest.mark.device_requires("cpu", "gpu")
        def test_unable(device): assert False

        @pytest.mark.device_unsupported("cuda", "cpu", intended="it needs a GPU")
        def test_unsupported(device): assert False

        @pytest.mark.device_xfail("native_cpu", tracker="#4")
        def test_known(device): assert str(device) == "native_cpu:0"

        @pytest.mark.device_xfail("cuda", tracker="#4")
        def test_known_elsewhere(device): assert False

        @pytest.mark.device_xfail("cpu", tracker="#4", raises=poly.KernelError)
        def test_other_error(device): assert False

        @pytest.mark.device_xfail("cuda")
        def test_untracked(device): pass

        @pytest.mark.device_requires("fp46")
        def test_misspelt(device): pass

        @pytest.mark.device_requires("fp64")
        def test_no_device(): pass
    """
    results, output = outcomes(tmp_path, text, "--polyarch-devices", f"{CPU};{PART}")
    alike = {
        "PASSED": "each able",
        "SKIPPED": "unable unsupported",
        "FAILED": "known_elsewhere other_error",
        "ERROR": "untracked misspelt",
    }
    expected = {f"{name}[{each}]": code for code in alike for name in alike[code].split() for each in (CPU, PART)}
    others = {"compared": "PASSED", "no_device": "ERROR", f"known[{CPU}]": "FAILED", f"known[{PART}]": "XFAIL"}
    assert results == expected | others
    for message in (
        "XPASS(strict)",
        "give tracker=",
        "'fp46' is not a feature",
        f"{CPU} lacks gpu",
        "`device` fixture",
    ):
        assert message in output


def test_checking_and_emulation(tmp_path):
    text = """
        import numpy as np, pytest, polyarch as poly

        @poly.kernel
        def race(x: poly.Array[poly.int32]):
            x[0] = poly.global_id(0)

        @pytest.mark.device_requires("check")
        def test_race(device):
            assert device.sub_group_sizes == (64,)
            with pytest.raises(poly.KernelError, match="data race"):
                race(np.int32([0]), global_size=2, device=device)

        def test_alone(compare_devices):
            compare_devices(race, np.int32([0]), global_size=1)
    """
    (tmp_path / "pytest.ini").write_text(f"[pytest]\npolyarch_devices = {CPU}")
    results, _ = outcomes(tmp_path, text, "--polyarch-check", "--polyarch-emulate=gfx90a")
    assert results == {f"race[{CPU}]": "PASSED", "alone": "SKIPPED"}


def test_a_device_that_is_absent_is_an_error(tmp_path):
    results, output = outcomes(tmp_path, "def test_any(device): pass", "--polyarch-devices", f"{CPU};hip:*")
    assert not results
    assert "no device matches 'hip:*'" in output and "1 error" in output


def test_an_installation_registers_it(pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]
    (module,) = project["entry-points"]["pytest11"].values()
    assert pytestconfig.pluginmanager.get_plugin(module).device
