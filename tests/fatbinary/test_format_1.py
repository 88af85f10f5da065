"""Files written by the first release. Never rebuild them: every later release must open and run them as they are."""

from pathlib import Path

import numpy as np
import pytest

import polyarch as poly
from polyarch.project.settings import read_project
from polyarch.runtime.arguments import dtype_of

FOLDER = Path(__file__).with_name("format_1")


def check(program, device, factor):
    x = np.arange(8, dtype=np.int32)
    program["reverse"](x, poly.LocalMemory(16), 1, global_size=8, local_size=4, device=device)
    assert x.tolist() == [factor * each + 1 for each in (3, 2, 1, 0, 7, 6, 5, 4)]
    squares, out = np.float32([1, 0, 4, 0, 9]), np.zeros(2, np.float32)
    for given, index in ((squares, [4, 2]), (squares[::2], [-1, 1])):
        program["pick"](given, np.int32(index), out, global_size=2, device=device)
        assert out.tolist() == [3, 2]
    with pytest.raises(poly.KernelError, match=r"pick\.py:9: index 7 is out of bounds"):
        program["pick"](squares, np.int32([0, 7]), out, global_size=2, device=device)


def test_its_native_images_run(device):
    program = poly.load(FOLDER / "kernels.fat").build([device])
    is_rebuilt = all(image not in program.images for image in program.builds[device].images)
    check(program, device, 3 if is_rebuilt else 2)
    assert not is_rebuilt or device.target.family != "cpu" or device.target.series != "x86_64"


def test_its_portable_image_builds_and_runs(device):
    check(poly.load(FOLDER / "kernels.fat").build([device], "-O2"), device, 3)


def test_the_settings_give_the_options_that_it_was_built_with():
    project = read_project(FOLDER / "settings.toml")
    recorded = {image.target: image.options.split() for image in poly.load(FOLDER / "kernels.fat").images}
    assert {target: project.words_for(target) for target in project.targets} == recorded
    assert len(recorded) == 4


def test_a_struct_is_read_from_its_description():
    inner = '{"names": ["c"], "formats": [["float32", []]], "offsets": [0], "itemsize": 4}'
    text = f'{{"names": ["a", "b"], "formats": [["uint8", [2, 3]], [{inner}, []]], "offsets": [0, 8], "itemsize": 12}}'
    assert dtype_of(text) == np.dtype([("a", "u1", (2, 3)), ("b", [("c", "f4")])], align=True)
