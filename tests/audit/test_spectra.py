"""Lending a spectrum, against filters that are known."""

import numpy as np
import pytest
import scipy.linalg
from PIL import Image
from scipy import ndimage

from ssccd_utils.audit.spectra import bands, filtered, matching


def texture(seed, shape=(256, 256)):
    """Grey noise, with a little noise of its own in each channel."""
    rng = np.random.default_rng(seed)
    return 128 + 20 * rng.normal(size=(*shape, 1)) + 3 * rng.normal(size=(*shape, 3))


def picture(pixels):
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize("seed", range(5))
def test_matching_is_the_positive_map_between_two_covariances(seed):
    parts = np.random.default_rng(seed).normal(size=(2, 2, 4, 3, 5))
    own, lent = (x @ x.conj().swapaxes(1, 2) for x in parts[0] + 1j * parts[1])
    for found, a, b in zip(matching(own, lent), own, lent, strict=True):
        assert found @ a @ found.conj().T == pytest.approx(b)
        assert found == pytest.approx(np.linalg.solve(a, scipy.linalg.sqrtm(a @ b)))


FILTERS = {
    "smear": lambda x: ndimage.correlate1d(x, [0.2, 0.6, 0.2], axis=1),
    "halo": lambda x: 1.5 * x - 0.5 * ndimage.gaussian_filter(x, (1, 1, 0)),
    "contrast": lambda x: 128 + 1.5 * (x - 128),
}


@pytest.mark.parametrize("change", FILTERS.values(), ids=FILTERS)
def test_a_filter_is_recovered_from_another_picture(change):
    own = texture(0)
    found = filtered(picture(own), picture(change(texture(1))))
    assert np.std(found - change(own)) < 0.35 * np.std(own - change(own))


def test_a_shift_between_the_channels_is_lent_in_its_own_direction():
    own, lent = (ndimage.gaussian_filter(3 * texture(n) - 256, (2, 2, 0)) for n in (0, 1))
    lent[..., 0], lent[..., 2] = np.roll(lent[..., 0], 1, 1), np.roll(lent[..., 2], -1, 1)
    red, _, blue = filtered(picture(own), picture(lent)).transpose(2, 0, 1)
    assert min(range(-4, 5), key=lambda n: np.std(red - np.roll(blue, n, 1))) == 2


@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (33, 70), (64, 20)])
@pytest.mark.parametrize("flat", [False, True])
def test_a_picture_that_lends_to_itself_stays_as_it_is(shape, flat):
    own = picture(texture(0, shape) * (not flat))
    assert filtered(own, own) == pytest.approx(np.asarray(own), abs=0.01)
    assert np.isfinite(bands(own)).all()


def test_bands_measure_power_and_overlook_a_mark():
    own = texture(0).round().clip(65, 190)
    doubled = bands(picture(2 * own - 128)) - bands(picture(own))
    assert doubled == pytest.approx(np.log(4) * np.r_[[1] * 4, [0] * 10, [1] * 4], abs=0.03)
    marked = own.copy()
    marked[40:70, 40:70] = 255, 0, 0
    assert bands(picture(marked)) == pytest.approx(bands(picture(own)), abs=0.1)
