"""The changes that a class lends, against exact values."""

import numpy as np
import pytest
from PIL import Image

from ssccd_utils.audit.looks import CHANGES


def noise(seed, count=4, size=(32, 32)):
    pixels = np.random.default_rng(seed).integers(60, 180, (count, *size, 3), np.uint8)
    return [Image.fromarray(one) for one in pixels]


@pytest.mark.parametrize(
    "matrix",
    [np.diag([0.4, 0.6, 0.9]), np.full((3, 3), 1 / 3), np.eye(3) * 0.6 + 0.1, np.zeros((3, 3))],
)
def test_lending_colours_recovers_the_map_that_made_them(matrix):
    pictures = noise(0)
    made = (np.array(pictures) @ matrix + [20, 0, 10]).round().astype(np.uint8)
    lenders = [Image.fromarray(one) for one in made[::-1]]
    assert np.abs(np.array(CHANGES["colour"][0](pictures, lenders), float) - made).max() <= 1


@pytest.mark.parametrize("size", [(64, 64), (37, 70), (9, 9)])
def test_lending_grain_keeps_the_size_and_a_flat_lender_has_none(size):
    flat = Image.new("RGB", size[::-1], (100, 120, 140))
    (same,), (grainy,) = (CHANGES["grain"][0]([flat], [x]) for x in (flat, *noise(1, 1, size)))
    assert np.array_equal(same, flat) and grainy.size == flat.size
    assert np.mean(grainy, axis=(0, 1)) == pytest.approx([100, 120, 140], abs=6)
    assert np.std(grainy, axis=(0, 1)).min() > 25  # the lender's is 35


def test_grain_leaves_the_lenders_outlines_and_does_not_measure_a_mark():
    flat = Image.new("RGB", (128, 128), "grey")
    marked = flat.copy()
    marked.paste(noise(2, 1)[0], (16, 16))
    change, describe = CHANGES["grain"]
    assert np.array_equal(describe(marked), describe(flat))
    moved = np.abs(np.array(change([flat], [marked])[0], float) - flat)
    assert moved[16:48, 16:48].sum() < 0.5 * moved.sum()
