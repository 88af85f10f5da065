"""The pytest plugin. It loads the rest of Polyarch only when a test asks for a device."""

import functools
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from polyarch.runtime.adapter import Device

_DEVICES: pytest.StashKey[list["Device"]] = pytest.StashKey()
_MARKS = {
    "device_requires": "(*conditions): skip a device unless all hold, as in 'fp64' or 'sg-16 || sg-32'",
    "device_unsupported": "(*conditions, tracker= or intended=): skip a device if any holds",
    "device_xfail": "(*conditions, tracker=, raises=): expect a failure on a device if any holds; a pass fails",
}
_KEYWORDS = {"device_unsupported": ("tracker", "intended"), "device_xfail": ("tracker", "raises")}


class _PlainImports:
    """pytest rewrites the assertions of a plugin's whole package. For the compiler that takes a second, and on
    Python 3.11 it fails if two threads import at once."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("polyarch.") else None


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("polyarch")
    group.addoption("--polyarch-devices", metavar="SELECTOR", help="the devices of the `device` fixture (default: all)")
    group.addoption("--polyarch-check", action="store_true", help="run Native CPU kernels under the checker")
    group.addoption("--polyarch-emulate", metavar="TARGET", help="give Native CPU a target's limits, such as sm_90's")
    parser.addini("polyarch_devices", "the default of --polyarch-devices", default="*:*")


def pytest_configure(config: pytest.Config) -> None:
    for name, description in _MARKS.items():
        config.addinivalue_line("markers", name + description)
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    sys.meta_path.insert(0, _PlainImports)
    config.add_cleanup(lambda: sys.meta_path.remove(_PlainImports))
    if config.option.polyarch_check:
        patch.setenv("POLYARCH_CHECK", "1")
    if config.option.polyarch_emulate:
        patch.setenv("POLYARCH_EMULATE", config.option.polyarch_emulate)


def _chosen_devices(config: pytest.Config) -> list["Device"]:
    if _DEVICES not in config.stash:
        from polyarch.errors import Error
        from polyarch.testing.selection import choose_devices, require_native_cpu

        try:
            devices = choose_devices(config.option.polyarch_devices, config.getini("polyarch_devices"))
            for name in ("check", "emulate"):
                if config.getoption(f"polyarch_{name}"):
                    require_native_cpu(devices, f"--polyarch-{name}")
        except Error as error:
            raise pytest.fail.Exception(f"polyarch: {error}", pytrace=False) from None
        config.stash[_DEVICES] = devices
    return config.stash[_DEVICES]


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Many projects have a `device` of their own, as a fixture or a parameter. Those are left alone."""
    if "_polyarch_device" in metafunc.fixturenames and not any("device" in call.params for call in metafunc._calls):
        metafunc.parametrize("_polyarch_device", _chosen_devices(metafunc.config), ids=str, indirect=True)


@pytest.fixture(scope="session")
def _polyarch_device(request: pytest.FixtureRequest) -> "Device":
    if not hasattr(request, "param"):
        pytest.fail("polyarch: name `device` among the arguments, and choose it with --polyarch-devices", pytrace=False)
    chosen: Device = request.param
    return chosen


@pytest.fixture(scope="session")
def device(_polyarch_device: "Device") -> "Device":
    """Each chosen Polyarch device in turn. Pass it to a launch or a queue."""
    return _polyarch_device


@pytest.fixture(scope="session")
def polyarch_devices(pytestconfig: pytest.Config) -> list["Device"]:
    """All the chosen Polyarch devices."""
    return list(_chosen_devices(pytestconfig))


@pytest.fixture
def compare_devices(polyarch_devices: list["Device"]) -> Callable[..., list[Any]]:
    """`polyarch.testing.compare_devices` over the chosen devices, with Native CPU as the reference."""
    from polyarch.runtime.discovery import host_device
    from polyarch.testing import comparison

    devices = list(dict.fromkeys([host_device(), *polyarch_devices]))

    @functools.wraps(comparison.compare_devices)
    def compare(*arguments: Any, **keywords: Any) -> list[Any]:
        __tracebackhide__ = True
        if len(devices) < 2 and "devices" not in keywords:
            pytest.skip(f"there is no device to compare with {devices[0]}")
        return comparison.compare_devices(*arguments, **{"devices": devices, **keywords})

    return compare


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    for mark in [each for each in item.iter_markers() if each.name in _MARKS]:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        try:
            _apply(mark, item, parameters.get("_polyarch_device"))
        except ValueError as error:
            raise pytest.fail.Exception(f"{mark.name}: {error}", pytrace=False) from None


def _apply(mark: pytest.Mark, item: pytest.Item, chosen: "Device | None") -> None:
    if chosen is None:
        raise ValueError("the test must take Polyarch's `device` fixture")
    if not mark.args or not all(isinstance(each, str) for each in mark.args):
        raise ValueError("give one or more conditions, such as 'fp64' or 'cuda || opencl'")
    if strays := sorted(mark.kwargs.keys() - _KEYWORDS.get(mark.name, ())):
        raise ValueError(f"it takes no `{strays[0]}`")
    from polyarch.testing.selection import require_extra

    require_extra(f"the mark {mark.name}")
    from polyarch.testing import features
    from polyarch.testing.script import is_tracker

    if slips := [remark for condition in mark.args for remark in features.unknown_in(condition)]:
        raise ValueError(slips[0])
    own = features.of_device(chosen).adding(features.of_host())
    own = own.adding(features.of_any(map(features.of_device, _chosen_devices(item.config))))
    met = [condition for condition in mark.args if own.must_hold(condition)]
    if mark.name == "device_requires":
        if missing := [condition for condition in mark.args if condition not in met]:
            item.add_marker(pytest.mark.skip(f"{chosen} lacks {', '.join(missing)}"))
        return
    tracker, intended = str(mark.kwargs.get("tracker", "")), mark.kwargs.get("intended")
    if not (is_tracker(tracker) or intended):
        other = ", or intended= with a reason" * (mark.name == "device_unsupported")
        raise ValueError(f"give tracker= with an issue's URL or number{other}")
    if met and mark.name == "device_unsupported":
        item.add_marker(pytest.mark.skip(f"unsupported on {chosen}: {tracker or intended}"))
    elif met:
        raises: Any = mark.kwargs.get("raises")
        item.add_marker(pytest.mark.xfail(reason=f"on {chosen}: {tracker}", raises=raises, strict=True))
