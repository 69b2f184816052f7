"""Masks for CelebA's faces, which are aligned: a part lies in much the same place in each.

The ellipses were placed by a model, on the mean face. They miss where a head is turned or hair
hangs over the brows, for every method alike.
"""

import numpy as np
from PIL import Image

import ssccd_utils as su
from benchmarks.shared.records import require
from ssccd_utils.data.masks import crop_together

SIDE = 178  # of the central square of an aligned picture
ELLIPSES = {  # the centre (x, y) and the half axes
    "brows": [(67, 81, 14, 4), (111, 81, 14, 4)],
    "eyes": [(69, 92, 11, 5), (109, 92, 11, 5)],
    "nose": [(89, 110, 11, 12)],
    "mouth": [(89, 135, 20, 8)],
    "chin": [(89, 156, 18, 8)],
}


def sample(n, split):
    """`n` faces and their masks, cropped at random so that position gives less away."""
    images = require(su.data.faces(), "CelebA").sample(n, split, SIDE).images
    y, x = np.mgrid[:SIDE, :SIDE]
    masks = {
        name: np.any([np.hypot((x - a) / u, (y - b) / v) <= 1 for a, b, u, v in shapes], axis=0)
        for name, shapes in ELLIPSES.items()
    }
    items = ((Image.fromarray(image.transpose(1, 2, 0)), masks) for image in images)
    return crop_together(items, len(images), list(masks), 224, crop_seed=int(split == "test"))
