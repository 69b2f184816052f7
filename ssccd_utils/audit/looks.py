"""Changes of a whole picture, and numbers that say whether a picture already looks changed."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageFilter
from scipy import ndimage

from .._core.validation import Array
from .spectra import bands, filtered, matching

ZOOM, RIM, BLUR, QUALITY = 0.5, 0.1, 1 / 150, 12  # three shares of the side, and JPEG's quality
TILE = 16  # pixels; a multiple of JPEG's blocks
Pictures = list[Image.Image]


def _box(picture: Image.Image, margin: float) -> tuple[int, int, int, int]:
    x, y = (max(1, round(margin * side)) for side in picture.size)
    return x, y, picture.width - x, picture.height - y


def _zoom(picture: Image.Image) -> Image.Image:
    return picture.resize(picture.size, Image.Resampling.LANCZOS, _box(picture, (1 - ZOOM) / 2))


def _blur(picture: Image.Image) -> Image.Image:
    return picture.filter(ImageFilter.GaussianBlur(max(0.7, BLUR * min(picture.size))))


def _sharpen(picture: Image.Image) -> Image.Image:
    return picture.filter(ImageFilter.UnsharpMask(max(0.7, BLUR * min(picture.size)), 250, 0))


def _compress(picture: Image.Image) -> Image.Image:
    picture.save(buffer := io.BytesIO(), "JPEG", quality=QUALITY)
    return Image.open(buffer)


def _with_rim(picture: Image.Image, lender: Image.Image) -> Image.Image:
    framed = lender.copy()
    framed.paste(picture.crop(box := _box(picture, RIM)), box)
    return framed


def _rim(picture: Image.Image) -> Array:
    """The rim's means and spreads, its shares of black and white, and the hues above and below."""
    (left, top, right, bottom), outside = _box(picture, RIM), np.ones(picture.size[::-1], bool)
    outside[top:bottom, left:right] = False
    pixels = np.asarray(picture)[outside]
    flat = np.mean(pixels.max(axis=1) < 8), np.mean(pixels.min(axis=1) > 247)
    strips = _planes(picture).reshape(5, 10, -1)[:, [0, -1]].mean(axis=2)
    return np.r_[pixels.mean(axis=0), pixels.std(axis=0), flat, strips.ravel()]


def _with_colours(pictures: Pictures, lenders: Pictures) -> Pictures:
    """One linear map of all pictures' colours, onto the lenders' mean and covariance."""
    own, lent = (
        np.concatenate([np.asarray(p.resize((32, 32), 0), float).reshape(-1, 3) for p in some])
        for some in (pictures, lenders)
    )
    linear = matching(np.cov(own.T) + np.eye(3), np.cov(lent.T))
    return [_picture((np.asarray(p) - own.mean(0)) @ linear + lent.mean(0)) for p in pictures]


def _with_filter(picture: Image.Image, lender: Image.Image) -> Image.Image:
    return _picture(filtered(picture, lender))


def _picture(pixels: Array) -> Image.Image:
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


def _tiles(pixels: Array) -> Array:
    """Pixels (H, W, C) as squares (down, across, C, TILE, TILE), padded where they do not fit."""
    padded = np.pad(pixels, [(0, -side % TILE) for side in pixels.shape[:2]] + [(0, 0)], "wrap")
    return sliding_window_view(padded, (TILE, TILE), axis=(0, 1))[::TILE, ::TILE]


def _with_grain(picture: Image.Image, lender: Image.Image) -> Image.Image:
    """Halve the finest detail, and add the lender's, shuffled so that its outlines are lost."""
    own, lent = (
        x - ndimage.gaussian_filter(x, (1, 1, 0)) for x in np.array([picture, lender], float)
    )
    tiles = _tiles(lent)
    shuffled = np.random.default_rng(0).permutation(tiles.reshape(-1, 3, TILE, TILE))
    grain = shuffled.reshape(tiles.shape).transpose(0, 3, 1, 4, 2)
    grain = grain.reshape(TILE * len(tiles), -1, 3)[: picture.height, : picture.width]
    return _picture(np.asarray(picture) - own / 2 + grain)


def _grain(picture: Image.Image) -> Array:
    """Four signs of a fine texture in the median square, which a single mark does not change.

    They are the finest detail by itself and against coarser detail, steps that line up, and flat
    places between steps. Each is taken across and down.
    """
    grey, found = np.asarray(picture.convert("L"), np.float32)[..., None], []
    for own in (grey, grey.swapaxes(0, 1)):
        smooth = ndimage.uniform_filter(own, (5, 5, 1))
        steps, bends, slopes = (
            _tiles(np.abs(np.diff(x, order, 1))) for x, order in ((own, 1), (own, 2), (smooth, 1))
        )
        size, fine, coarse = (x.mean(axis=(3, 4)) for x in (steps, bends, slopes))
        lined = np.abs(np.diff(steps.mean(axis=3))).mean(axis=3) / (size + 1)
        signs = fine, fine / (coarse + 1), lined, np.mean(steps == 0, axis=(3, 4)) * size
        found += [np.median(sign, axis=(0, 1)) for sign in signs]
    return np.concatenate(found)


def _planes(picture: Image.Image) -> Array:
    """Brightness and four axes of hue, for the pixels of a small copy, row by row."""
    small = np.asarray(picture.resize((50, 50)).convert("YCbCr"), float)
    bright, blue, red = small.reshape(-1, 3).T
    return np.array([bright, blue, red, blue + red, blue - red])


def _colours(picture: Image.Image) -> Array:
    """The means and spreads of brightness and hue, and the hues of the shadows."""
    planes = _planes(picture)
    shadows = planes[:, planes[0] <= np.quantile(planes[0], 0.1)]
    return np.r_[planes.mean(axis=1), planes.std(axis=1), shadows.mean(axis=1)]


def _softness(picture: Image.Image) -> Array:
    """How little of the picture's detail is of the finest kind, across and down."""
    grey = np.asarray(picture.convert("L"), float)
    coarse, fine = (
        np.array([np.abs(np.diff(grey[::step, ::step], 2, axis)).mean() + 0.01 for axis in (0, 1)])
        for step in (4, 1)
    )
    return coarse / fine


def _blockiness(picture: Image.Image) -> Array:
    """The shares of the edges that lie between blocks of four pixels, and of eight."""
    steps = np.abs(np.diff(np.asarray(picture.convert("L"), float))).sum(axis=0)
    return np.array([steps[side - 1 :: side].sum() / (steps.sum() + 1) for side in (4, 8)])


def _both_ways(describe: Callable[[Image.Image], Array]) -> Callable[[Image.Image], Array]:
    return lambda picture: np.outer([1, -1], describe(picture)).ravel()


def _in_pairs(change: Callable[..., Image.Image]) -> Callable[[Pictures, Pictures], Pictures]:
    return lambda pictures, lenders: list(map(change, pictures, lenders))


# Each change, and numbers that are large for a picture that already looks so. No plain number tells
# a close-up. For the next three, they also catch kinds that are unlike ours.
CHANGES: dict[str, tuple[Callable[..., Any], Callable[[Image.Image], Array]]] = {
    "zoom": (_zoom, lambda picture: np.zeros(1)),
    "sharpness": (_blur, _softness),
    "sharpening": (_sharpen, lambda picture: -_softness(picture)),
    "compression": (_compress, _blockiness),
    "grain": (_in_pairs(_with_grain), _grain),
    "filter": (_in_pairs(_with_filter), _both_ways(bands)),
    "rim": (_in_pairs(_with_rim), _both_ways(_rim)),
    "colour": (_with_colours, _both_ways(_colours)),
}
LENT = ("grain", "filter", "rim", "colour")  # which take several pictures, and a lender for each
