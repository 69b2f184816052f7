"""Changes of a whole picture, and numbers that say whether a picture already looks changed."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFilter

from .._core.validation import Array

ZOOM, RIM, BLUR, QUALITY = 0.5, 0.1, 1 / 150, 12  # three shares of the side, and JPEG's quality


def _box(picture: Image.Image, margin: float) -> tuple[int, int, int, int]:
    x, y = (max(1, round(margin * side)) for side in picture.size)
    return x, y, picture.width - x, picture.height - y


def _zoom(picture: Image.Image) -> Image.Image:
    return picture.resize(picture.size, Image.Resampling.LANCZOS, _box(picture, (1 - ZOOM) / 2))


def _blur(picture: Image.Image) -> Image.Image:
    return picture.filter(ImageFilter.GaussianBlur(max(0.7, BLUR * min(picture.size))))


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


def _with_colours(picture: Image.Image, lender: Image.Image) -> Image.Image:
    """Brightness and the two axes of hue get the lender's means and spreads."""
    own, lent = (np.asarray(p.convert("YCbCr"), np.float32) for p in (picture, lender))
    scale = np.minimum(lent.std(axis=(0, 1)) / own.std(axis=(0, 1)).clip(1), 2)
    planes = (own - own.mean(axis=(0, 1))) * scale + lent.mean(axis=(0, 1))
    data = planes.round().clip(0, 255).astype(np.uint8).tobytes()
    return Image.frombytes("YCbCr", picture.size, data).convert("RGB")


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


# Each change, and numbers that are large for a picture that already looks so. No plain number tells
# a close-up. For the other two, they catch kinds of blur and compression that are unlike ours.
CHANGES: dict[str, tuple[Callable[..., Image.Image], Callable[[Image.Image], Array]]] = {
    "zoom": (_zoom, lambda picture: np.zeros(1)),
    "sharpness": (_blur, _softness),
    "compression": (_compress, _blockiness),
    "rim": (_with_rim, _both_ways(_rim)),
    "colour": (_with_colours, _both_ways(_colours)),
}
