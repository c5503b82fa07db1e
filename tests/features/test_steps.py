"""The steps' contract, which every declared step keeps, and each step's numbers."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sweep
from sweep.datasets.preprocess import preprocess_image
from sweep.datasets.settings import Preprocess
from sweep.features import STEPS, Layout, Misfit
from tests import plain_features

REQUIRED = {"resize": {"height": 9, "width": 31}}
each_step = pytest.mark.parametrize("name", STEPS)


def images(height=23, width=18):
    """8-bit noise, floats that overshoot, flat patches, and an image that is all but black."""
    rng = np.random.default_rng(height)
    stack = rng.integers(256, size=(4, height, width)) / 255
    stack[1] = 1.14 * rng.random((height, width))
    stack[2, : height // 2], stack[2, height // 2 :, : width // 3] = 200 / 255, 0
    stack[3] = 0
    stack[3, height // 2, width // 2] = 1 / 255
    stack.flags.writeable = False
    return stack


@pytest.mark.parametrize(
    ("name", "params", "shape"),
    [
        *((name, REQUIRED.get(name, {}), (23, 18)) for name in STEPS),
        ("tan_triggs", {}, (70, 45)),
        ("tan_triggs", {}, (3, 1100)),
        ("tan_triggs", {"gamma": 1, "sigma0": 0, "sigma1": 0.8, "alpha": 1, "tau": 0.5}, (9, 7)),
        ("tan_triggs", {"gamma": 0.5, "sigma0": 7, "sigma1": 1.3, "alpha": 2}, (5, 4)),
        ("lbp", {"radius": 1, "grid": 3, "root": False}, (40, 77)),
        ("lbp", {"radius": 5, "grid": 1}, (11, 30)),
        ("lbp", {"radius": 3, "grid": 7}, (13, 13)),
        ("gabor", {"scales": 2, "orientations": 3, "stride": 1}, (6, 11)),
    ],
)
def test_a_step_agrees_with_its_equations_and_its_declaration(name, params, shape):
    step, stack = STEPS[name], images(*shape)
    found = step.apply(stack, **params)
    expected = [getattr(plain_features, name)(image, **params) for image in stack]
    exact = name in ("lbp", "equalize", "resize")
    np.testing.assert_allclose(found, expected, rtol=0, atol=0 if exact else 1e-12)
    layout = step.gives(Layout(shape, signed=False), **params)
    assert layout == (found.shape[1:], found.min() < 0)
    assert found.dtype == np.float64
    assert 0 < step.seconds(Layout(shape, signed=False), **params) < 0.01


@each_step
def test_a_result_does_not_depend_on_the_stack(name):
    step, stack, params = STEPS[name], images(), REQUIRED.get(name, {})
    whole = step.apply(stack, **params)
    alone = [step.apply(image[None].copy(), **params)[0] for image in stack]
    np.testing.assert_array_equal(alone, whole)
    np.testing.assert_array_equal(step.apply(np.asfortranarray(stack)[::-1], **params), whole[::-1])
    assert step.apply(stack[:0], **params).shape == (0, *whole.shape[1:])


@each_step
@pytest.mark.parametrize("level", [0, 0.3, 1, -2])
def test_a_constant_image_gives_finite_values_and_no_noise(name, level):
    found = STEPS[name].apply(np.full((1, 23, 18), level), **REQUIRED.get(name, {}))
    assert np.isfinite(found).all()
    assert name not in ("tan_triggs", "standardize") or not found.any()


def test_tan_triggs_survives_undershoot_and_a_vanishing_mean():
    step, stack = STEPS["tan_triggs"], images(300, 300)[3:]
    np.testing.assert_array_equal(step.apply(np.where(stack, stack, -0.01)), step.apply(stack))
    found = step.apply(stack, alpha=0.01, sigma0=0, sigma1=0.3)
    assert np.isfinite(found).all()
    assert found.max() == 10


@pytest.mark.parametrize(("scale", "shift"), [(10, 0), (1e-6, 0), (100, 150)])
def test_equalize_keeps_the_order_of_values_on_another_scale(scale, shift):
    found = STEPS["equalize"].apply(scale * np.array([[[-1, -0.5], [0.9, -0.5]]]) + shift)
    assert found.tolist() == [[[0.25, 0.75], [1, 0.75]]]


@pytest.mark.parametrize("name", ["resize", "equalize", "standardize"])
def test_a_step_equals_the_preprocessing_of_its_name(name):
    settings = Preprocess(**{"size": (9, 31)} if name == "resize" else {name: True})
    stack = images()
    for image, found in zip(stack, STEPS[name].apply(stack, **REQUIRED.get(name, {})), strict=True):
        codes, offset, divisor = preprocess_image(image, None, settings)
        np.testing.assert_allclose(found, (codes - offset) / divisor, rtol=0, atol=1e-14)


@pytest.mark.parametrize("name", ["standardize", "unit_length"])
def test_some_steps_take_vectors(name):
    stack = images()
    flat = STEPS[name].apply(stack.reshape(4, -1))
    np.testing.assert_array_equal(flat, STEPS[name].apply(stack).reshape(4, -1))
    assert STEPS[name].gives(Layout((5,), signed=True)) == ((5,), True)


@pytest.mark.parametrize(
    ("name", "layout", "params", "reason"),
    [
        ("lbp", Layout((59,), False), {}, "lbp needs images, not vectors"),
        ("lbp", Layout((11, 50), False), {}, "at least 12 x 12, not 11 x 50"),
        ("tan_triggs", Layout((9, 9), True), {}, "cannot raise negative pixels"),
        ("tan_triggs", Layout((9, 9), False), {"sigma0": 2}, "sigma0 and sigma1 blur alike"),
        ("gabor", Layout((9, 2000), False), {}, "at most 1,024 pixels a side"),
        ("gabor", Layout((500, 500), False), {"stride": 1}, "10,000,000 values a face"),
    ],
)
def test_a_misfit_says_why(name, layout, params, reason):
    with pytest.raises(Misfit, match=reason):
        STEPS[name].gives(layout, **params)


def test_equal_settings_give_equal_json():
    written = json.dumps(STEPS["lbp"].completed({"root": np.True_, "grid": 4.0}))
    assert written == '{"radius": 2, "grid": 4, "root": true}'
    step = STEPS["tan_triggs"]
    assert json.dumps(step.completed({"tau": np.int8(10)})) == json.dumps(step.defaults)
    assert pickle.loads(pickle.dumps(step)) == step


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("lbp", {"raduis": 1}, "no parameter 'raduis'. Did you mean 'radius'"),
        ("equalize", {"levels": 1}, "It has none"),
        ("resize", {"height": 8}, "resize needs width, a whole number from 1 to 10,000"),
        ("lbp", {"grid": 2.5}, "grid of lbp must be a whole number from 1 to 100, not 2.5"),
        ("lbp", {"grid": True}, "whole number"),
        ("lbp", {"grid": "4"}, "not '4'"),
        ("lbp", {"root": 1}, "true or false"),
        ("tan_triggs", {"gamma": 0}, "a number from 0.001 to 10"),
        ("tan_triggs", {"tau": float("nan")}, "not nan"),
    ],
)
def test_a_bad_parameter_is_explained(name, params, message):
    with pytest.raises(ValueError, match=message):
        STEPS[name].completed(params)


NEW_STEP = """
from sweep.features._step import Step
STEP = Step("flip", "Flip", lambda image: image[::-1], lambda layout: layout, lambda layout: 1)
"""
USE_OF_STEPS = """
import sys, numpy as np
from sweep.features import STEPS, Layout

for name, step in STEPS.items():
    params = dict.fromkeys(step.parameters.keys() - step.defaults.keys(), 8)
    step.gives(Layout((16, 16), False), **params), step.seconds(Layout((16, 16), False), **params)
assert not {"numba", "scipy", "sklearn", "PIL"} & set(sys.modules)
assert STEPS["flip"].apply(np.array([[[1], [2]]])).tolist() == [[[2], [1]]]
import sweep.features.kernels.lighting, sweep.features.kernels.patterns
assert "sklearn" not in sys.modules
"""


def test_a_new_file_is_a_new_step_and_planning_imports_nothing_slow(tmp_path):
    shutil.copytree(Path(sweep.__file__).parent, tmp_path / "sweep")
    (tmp_path / "sweep/features/flip.py").write_text(NEW_STEP)
    subprocess.run([sys.executable, "-c", USE_OF_STEPS], cwd=tmp_path, check=True)
